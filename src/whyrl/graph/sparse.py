"""Run a layer through the kernels that skip its zero inputs, where that is quicker than PyTorch.

Both classes are called on a batch, and return None to leave it to PyTorch.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph.cells import Window, flat_cells
from whyrl.kernels.layers import convolve, count_inputs, multiply
from whyrl.kernels.vectors import aligned, whole_lanes

SPARSE_FROM = 2**17  # Weights in a dense layer.
BREAK_EVEN = 0.45  # The share of inputs that are not zero at which our kernel is as quick as PyTorch's convolution,
SETTING_UP = 2**22  # which first takes as long as this many products to lay its weights out.
NARROWEST = 48  # Sums that one input reaches in a row. Fewer take as long.
ALIKE = 8  # How far the sizes of two channels' weights may differ, if one channel is to be taken from the other.
NOTHING = np.zeros(0, np.float32)


def by_input(kernel: Tensor, window: Window) -> np.ndarray:
    """A layer's weights for `spread`: `(rows, inputs within a stride, places that each reaches, units)`."""
    whole_strides = F.pad(kernel, (0, 0, 0, -window.width % window.sx, 0, -window.height % window.sy))
    return aligned(whole_strides.unflatten(2, (-1, window.sx)).flatten(3).flip(2).permute(1, 3, 2, 0))


class SparseDense:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self.matrix, self.bias = aligned(weight.T), aligned(bias)
        self.units = len(bias)

    def __call__(self, x: np.ndarray) -> np.ndarray | None:
        inputs = flat_cells(x)
        if len(inputs) > 8 and count_inputs(inputs[-1])[0] > inputs.shape[1] / 3:
            return None
        return np.ascontiguousarray(multiply(inputs, self.matrix, self.bias)[:, : self.units])


@dataclass
class SparseConv:
    """Frames in a stack differ little, so a `first` layer may take each channel less the one before it.

    A difference then counts for all later channels too, and gets the sum of their weights. That rounds like any other
    sum, provided that the channels' weights are alike in size, and that none is a zero which must give exactly zero.
    """

    kernel: Tensor
    bias: Tensor
    window: Window
    shape: tuple[int, int, int]  # The output's rows, columns and units.
    first: bool

    def __post_init__(self) -> None:
        (rows, columns, units), sizes = self.shape, self.kernel.abs().sum((0, 1, 2))
        self.pitch, self.biases = whole_lanes(units), np.tile(aligned(self.bias), columns)
        self.may_be_frames = self.first and bool(self.kernel.all() and sizes.max() <= ALIKE * sizes.min())
        run = -(-self.window.width // self.window.sx) * self.pitch
        self.products = rows * columns * self.kernel.numel()
        self.own_products = self.products * self.pitch / units * max(1, NARROWEST / run) / BREAK_EVEN

    def __call__(self, x: np.ndarray) -> np.ndarray | None:
        count, channels, rows, columns = x.shape
        inputs = flat_cells(x)
        listed, changes = count_inputs(inputs[-1])
        differences = changes + listed // channels  # A first channel stays as it is.
        as_frames = self.may_be_frames and differences < listed
        ours = count * self.own_products * (differences if as_frames else listed) / inputs.shape[1]
        if ours > SETTING_UP + count * self.products / torch.get_num_threads():
            return None
        weights = self._of_differences if as_frames else self._plain
        earlier = _later(columns, channels) if as_frames else NOTHING
        out = convolve(inputs.reshape(count, rows, -1), earlier, weights, self.biases, self.window, self.shape[0])
        return np.ascontiguousarray(out[..., : self.shape[2]]).transpose(0, 3, 1, 2)

    @cached_property
    def _plain(self) -> np.ndarray:
        return by_input(self.kernel, self.window)

    @cached_property
    def _of_differences(self) -> np.ndarray:
        return by_input(self.kernel.flip(3).cumsum(3).flip(3), self.window)


@lru_cache(maxsize=16)
def _later(columns: int, channels: int) -> np.ndarray:
    """Along a row of the input, 0 at each first channel and 1 at the others."""
    return np.tile(np.arange(channels) > 0, columns).astype(np.float32)
