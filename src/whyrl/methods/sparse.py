"""Hand a layer to the CPU's kernel for the way down, which visits only the units that hold something."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import to_cells
from whyrl.kernels import relevance
from whyrl.kernels.relevance import EPSILON, Z_PLUS
from whyrl.kernels.vectors import aligned

NO_OUTPUTS = np.zeros((0, 0, 0), np.float32)
_prepared: WeakKeyDictionary[ops.Layer, dict[int, np.ndarray]] = WeakKeyDictionary()


def runs_on(tensor: Tensor) -> bool:
    """Other devices use the same rules on tensors."""
    return tensor.is_cpu


def send_down(
    layer: ops.Layer, values: dict[ops.Op, Tensor], r: Tensor, mode: int, sum_channels: bool, epsilon: float = 0
) -> tuple[Tensor, np.ndarray]:
    """From `r` `(streams, N, *layer.shape)` to the layer's input. Also returns each state's unassigned part."""
    x, (stride, (left, right, top, bottom)) = values[layer.inputs[0]].numpy(), layer.geometry
    a = x.transpose(0, 2, 3, 1) if x.ndim == 4 else x.reshape(len(x), 1, 1, -1)
    (n, rows, columns, channels), streams = a.shape, r.shape[0]
    if left or right or top or bottom:
        padded = np.zeros((n, top + rows + bottom, left + columns + right, channels), np.float32)
        padded[:, top : top + rows, left : left + columns] = a
        a = padded
    halves = 0
    if mode == Z_PLUS:
        halves = 1 if layer.after_relu or a.min() >= 0 else 2
    weights = _weights(layer, halves)
    held = r.numpy().transpose(0, 1, 3, 4, 2) if r.ndim == 5 else r.numpy()[:, :, None, None]
    z = to_cells(values[layer]).flatten(1, 2).contiguous().numpy() if mode == EPSILON else NO_OUTPUTS
    out = np.empty((streams, *a.shape[:3], 1 if sum_channels and x.ndim == 4 else channels), np.float32)
    a, held, lost = np.ascontiguousarray(a), np.ascontiguousarray(held), np.zeros(n)
    relevance.send_down(a, weights, *stride, held, mode, z, layer.biases, np.float32(epsilon), out, lost)
    out = out[:, :, top : top + rows, left : left + columns]
    return torch.from_numpy(out.transpose(0, 1, 4, 2, 3) if x.ndim == 4 else out.reshape(streams, *x.shape)), lost


def _weights(layer: ops.Layer, halves: int) -> np.ndarray:
    """`(halves, units, kernel rows, padded line)`: w+ and then w-, or with no halves the weights themselves."""
    known = _prepared.setdefault(layer, {})
    if halves not in known:
        lines = layer.kernel.flatten(2)
        known[halves] = aligned(torch.stack([lines.clamp(min=0), lines.clamp(max=0)][:halves] or [lines]))
    return known[halves]
