"""States as a network's input: float32, scaled, and with images channel-last in memory."""

import numpy as np
import torch
from torch import Tensor

from whyrl.kernels.jit import kernel


def to_network(states: np.ndarray, scale: float) -> Tensor:
    if states.ndim != 4:
        return torch.from_numpy(np.multiply(states, np.float32(scale), dtype=np.float32, order="C"))
    if states.strides[1] < states.strides[3]:  # The channels already lie side by side.
        cells = np.multiply(states.transpose(0, 2, 3, 1), np.float32(scale), dtype=np.float32, order="C")
        return torch.from_numpy(cells).permute(0, 3, 1, 2)
    planes = np.ascontiguousarray(states, np.uint8 if states.dtype == np.uint8 else np.float32)
    return torch.from_numpy(_interleaved(planes, float(scale)).transpose(0, 3, 1, 2))


def channel_last(x: Tensor) -> Tensor:
    """The same inputs, in the memory order that the CPU's convolutions are fastest on."""
    return to_network(x.numpy(), 1.0) if x.is_cpu and x.ndim == 4 else x


@kernel
def _interleaved(planes: np.ndarray, factor: float) -> np.ndarray:
    """PyTorch takes a quarter of a forward pass to do this."""
    (states, channels, rows, columns), scale = planes.shape, np.float32(factor)
    cells, size = np.empty((states, rows, columns, channels), np.float32), rows * columns
    for n in range(states):
        source, target = planes[n].reshape(channels, size), cells[n].reshape(-1)
        if channels == 4:  # A stride known in advance lets the loop vectorise.
            for i in range(size):
                for c in range(4):
                    target[4 * i + c] = source[c, i] * scale
        else:
            for c in range(channels):
                for i in range(size):
                    target[np.uint64(channels * i + c)] = source[c, i] * scale
    return cells
