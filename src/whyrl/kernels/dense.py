"""A large dense layer on the CPU. After a ReLU most inputs are zero, and their weights are never read."""

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.kernels.vectors import add_rows, list_nonzeros

BLOCK = 2**16  # Weights that serve the whole batch while they are in cache.


@kernel
def add_product(x: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out += x @ matrix`."""
    inputs, width = matrix.shape
    size = max(1, BLOCK // width)
    rows, scales = np.empty(size, np.int32), np.empty(size, np.float32)
    for first in range(0, inputs, size):
        for n in range(len(x)):
            count = list_nonzeros(x[n, first:], min(size, inputs - first), 0, rows, scales, 0)
            add_rows(out[n], width, matrix, first * width, width, rows, scales, 0, count)
