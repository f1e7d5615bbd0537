"""Layers on the CPU. After a ReLU most inputs are zero, and their weights are never read."""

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


@kernel
def convolve(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray, window: tuple[int, ...], out: np.ndarray) -> None:
    """`x` and `out` are `(N, rows, columns, channels)`, and `matrix` has a row for each input of the window."""
    height, width, sy, sx, above, beside = window
    (_, rows, columns, channels), pitch = x.shape, matrix.shape[1]
    keys, values = np.empty(x[0].size, np.int32), np.empty(x[0].size, np.float32)
    starts = np.empty((rows, columns + 1), np.int64)  # Where each place's inputs begin in that list.
    for n in range(len(x)):
        count = 0
        for y in range(rows):
            for column in range(columns):
                starts[y, column] = count
                count = list_nonzeros(x[n, y, column], channels, column * channels, keys, values, count)
            starts[y, columns] = count
        for row, column in np.ndindex(out.shape[1:3]):
            sums, top, left = out[n, row, column], row * sy - above, column * sx - beside
            for k in range(pitch):
                sums[k] = bias[k]
            first, last = min(max(left, 0), columns), max(min(left + width, columns), 0)
            for y in range(max(top, 0), min(top + height, rows)):
                start = ((y - top) * width - left) * channels * pitch
                add_rows(sums, pitch, matrix, start, pitch, keys, values, starts[y, first], starts[y, last])
