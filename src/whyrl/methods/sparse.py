"""Hand a layer to the CPU's kernel for the way down, which visits only the units that hold something."""

from math import ceil
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import cells, flat_cells
from whyrl.kernels import relevance
from whyrl.kernels.relevance import EPSILON, Z_PLUS
from whyrl.kernels.vectors import SPAN, aligned, whole_lanes

NO_OUTPUTS = np.zeros((0, 0, 0), np.float32)
_prepared: WeakKeyDictionary[ops.Layer, dict[bool, "Descent"]] = WeakKeyDictionary()


def runs_on(tensor: Tensor) -> bool:
    """Other devices use the same rules on tensors."""
    return tensor.is_cpu


def send_down(
    layer: ops.Layer, values: dict[ops.Op, Tensor], r: Tensor, mode: int, sum_channels: bool, epsilon: float = 0.0
) -> tuple[Tensor, np.ndarray]:
    """From `r` `(streams, N, *layer.shape)` to the layer's input. Also returns each state's unassigned part."""
    known, by_sign = _prepared.setdefault(layer, {}), mode == Z_PLUS
    if by_sign not in known:
        known[by_sign] = Descent(layer, by_sign)
    x = values[layer.inputs[0]].numpy()
    z = flat_cells(values[layer].numpy()).reshape(len(x), -1, layer.shape[0]) if mode == EPSILON else NO_OUTPUTS
    passed, lost = known[by_sign](x, r.numpy(), mode, z, epsilon, sum_channels and x.ndim == 4)
    return torch.from_numpy(passed), lost


class Descent:
    """One layer, laid out for the kernel: its weights, or `by_sign` their positive and their negative part."""

    def __init__(self, layer: ops.Layer, by_sign: bool) -> None:
        (height, _, sy, sx, top, left), lines = layer.window, layer.kernel.flatten(2)
        (rows, columns, channels), (out_rows, out_columns, _) = cells(layer.inputs[0].shape), cells(layer.shape)
        line = whole_lanes(lines.shape[2])
        self.shape, self.inside = (rows, columns, channels), np.s_[..., top : top + rows, left : left + columns, :]
        bottom, right = (out_rows - 1) * sy + height, (out_columns - 1) * sx + ceil(line / channels)
        self.padded = max(top + rows, bottom), max(left + columns, right), channels
        pitch = self.padded[1] * channels
        corners = np.add.outer(np.arange(out_rows) * sy * pitch, np.arange(out_columns) * sx * channels).ravel()
        flat = F.pad(lines, (0, line - lines.shape[2])).flatten(1)
        signs = [flat.clamp(min=0)] if layer.after_relu else [flat.clamp(min=0), flat.clamp(max=0)]
        weights = aligned(torch.stack(signs if by_sign else [flat]), SPAN)
        self.layout = relevance.Layout(weights, np.array(layer.bias.numpy()), corners, height, line, pitch)

    def __call__(
        self, x: np.ndarray, r: np.ndarray, mode: int, z: np.ndarray, epsilon: float, sum_channels: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        (streams, count, units), a = r.shape[:3], flat_cells(x)
        if self.padded != self.shape:
            padded = np.zeros((count, *self.padded), np.float32)
            padded[self.inside] = a.reshape(count, *self.shape)
            a = padded.reshape(count, -1)
        held = np.ascontiguousarray(r.reshape(streams, count, units, -1).swapaxes(2, 3))
        out = np.empty((streams, count, *self.padded[:2], 1 if sum_channels else self.padded[2]), np.float32)
        lost = np.empty(count)
        relevance.send_down(self.layout, mode, epsilon, a, z, held, out.reshape(streams, count, -1), lost)
        out = out[self.inside]
        return out.transpose(0, 1, 4, 2, 3) if x.ndim == 4 else out.reshape(streams, *x.shape), lost
