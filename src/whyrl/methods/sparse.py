"""The CPU path down through a layer: visit only the units that hold something.

One kernel serves convolutions and dense layers, and four ways of sharing out a unit's r:
GRADIENT gives each input r w, PRODUCT r w a, Z_PLUS its share of the positive w a (eq. 6), and
ARGMAX all of r to the largest w a (eq. 8).
"""

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.jit import helper, kernel

GRADIENT, PRODUCT, Z_PLUS, ARGMAX = range(4)
ZERO = np.float32(0)


def runs_on(tensor: Tensor) -> bool:
    """Other devices use the same rules on tensors."""
    return tensor.is_cpu


def send_down(layer: ops.Layer, x: Tensor, r: Tensor, mode: int, sum_channels: bool) -> tuple[Tensor, np.ndarray]:
    """From `r` `(streams, N, *layer.shape)` to the inputs `x`. Also returns each state's unassigned part."""
    stride, (left, right, top, bottom) = layer.geometry
    a, (streams, n), (rows, columns, channels) = ops.to_cells(x).numpy(), r.shape[:2], ops.cells(x.shape[1:])
    if left or right or top or bottom:
        padded = np.zeros((n, top + rows + bottom, left + columns + right, channels), np.float32)
        padded[:, top : top + rows, left : left + columns] = a
        a = padded
    held = r.numpy().transpose(0, 1, 3, 4, 2) if r.ndim == 5 else r.numpy()[:, :, None, None]
    sum_channels = sum_channels and x.ndim == 4
    out, lost = np.empty((streams, *a.shape[:3], 1 if sum_channels else channels), np.float32), np.zeros(n)
    _send_down(np.ascontiguousarray(a), layer.kernel.numpy(), *stride, np.ascontiguousarray(held), mode, out, lost)
    out = out[:, :, top : top + rows, left : left + columns]
    return torch.from_numpy(out.transpose(0, 1, 4, 2, 3) if x.ndim == 4 else out.reshape(streams, *x.shape)), lost


@kernel
def _send_down(
    a: np.ndarray, kernels: np.ndarray, sy: int, sx: int, r: np.ndarray, mode: int, out: np.ndarray, lost: np.ndarray
) -> None:
    states, rows, columns, channels = a.shape
    units, height, width, _ = kernels.shape
    streams, size, line = len(r), height * width * channels, width * channels
    weights, inputs = kernels.reshape(units, size), a.reshape(states, -1)
    held = r.reshape(streams, states, -1, units)
    window, z = np.empty(size, np.float32), np.empty(size, np.float32)
    bits, holders = z.view(np.int32), np.empty(units + 1, np.int64)
    shares, totals = np.zeros((streams, size), np.float32), np.empty((streams, rows * columns * channels), np.float32)
    for n in range(states):
        totals[:] = 0
        for place in range(held.shape[2]):
            count = _holders(held, n, place, holders)
            if count == 0:
                continue
            corner = (place // r.shape[3] * sy * columns + place % r.shape[3] * sx) * channels
            if mode != GRADIENT:
                _read_window(inputs, n, corner, columns * channels, line, window)
            for h in range(count):
                k = holders[h]
                if mode == ARGMAX:
                    j = _winner(weights, k, window, z, bits)
                    for s in range(streams):
                        if j < 0:
                            lost[n] += held[s, n, place, k]
                        else:
                            totals[s, corner + j // line * columns * channels + j % line] += held[s, n, place, k]
                else:
                    total = _positive_products(weights, k, window, z) if mode == Z_PLUS else np.float32(1)
                    for s in range(streams):
                        if total < 1e-30:
                            lost[n] += held[s, n, place, k]
                        elif held[s, n, place, k] != 0:
                            _add_scaled(shares, s, z if mode == Z_PLUS else weights[k], held[s, n, place, k] / total)
            if mode != ARGMAX:
                _flush(shares, window, mode == PRODUCT, totals, corner, columns * channels, line)
        for s in range(streams):
            _sum_channels(totals[s], out[s, n].reshape(-1))


@helper
def _holders(held: np.ndarray, n: int, place: int, holders: np.ndarray) -> int:
    """List the units at one place that hold anything in either stream."""
    first, last = held[0, n, place], held[-1, n, place]
    total = ZERO
    for k in range(len(first)):
        total += abs(first[k]) + abs(last[k])
    count = 0
    for k in range(len(first) if total != 0 else 0):
        holders[np.uint64(count)] = k
        count += (first[k] != 0) | (last[k] != 0)
    return count


@helper
def _read_window(inputs: np.ndarray, n: int, corner: int, pitch: int, line: int, window: np.ndarray) -> None:
    for y in range(len(window) // line):
        source, target = inputs[n, corner + y * pitch :], window[y * line :]
        for j in range(line):
            target[j] = source[j]


@helper
def _positive_products(weights: np.ndarray, k: int, window: np.ndarray, z: np.ndarray) -> np.float32:
    w, total = weights[k], ZERO
    for j in range(len(z)):
        z[j] = max(w[j] * window[j], ZERO)
        total += z[j]
    return total


@helper
def _winner(weights: np.ndarray, k: int, window: np.ndarray, z: np.ndarray, bits: np.ndarray) -> int:
    """The first largest product, or -1 if none is positive. Positive floats order like their bits."""
    w, best, first = weights[k], np.int32(0), np.int32(len(z))
    for j in range(len(z)):
        z[j] = w[j] * window[j]
    for j in range(len(z)):
        best = max(best, bits[j])
    for j in range(len(z)):
        first = min(first, np.int32(np.int32(j) if bits[j] == best else np.int32(len(z))))
    return int(first) if best > 0 else -1


@helper
def _add_scaled(shares: np.ndarray, s: int, row: np.ndarray, factor: np.float32) -> None:
    target = shares[s]
    for j in range(len(row)):
        target[j] += factor * row[j]


@helper
def _flush(
    shares: np.ndarray, window: np.ndarray, times_input: bool, totals: np.ndarray, corner: int, pitch: int, line: int
) -> None:
    """Move one window's shares to their places in the input."""
    for s in range(len(shares)):
        for y in range(len(window) // line):
            source, a, target = shares[s, y * line :], window[y * line :], totals[s, corner + y * pitch :]
            for j in range(line):
                target[j] += source[j] * a[j] if times_input else source[j]
                source[j] = 0


@helper
def _sum_channels(totals: np.ndarray, out: np.ndarray) -> None:
    channels = len(totals) // len(out)
    if channels == 1:
        for i in range(len(out)):
            out[i] = totals[i]
    elif channels == 4:  # A stride known in advance lets the loop vectorise.
        for i in range(len(out)):
            out[i] = totals[4 * i] + totals[4 * i + 1] + totals[4 * i + 2] + totals[4 * i + 3]
    else:
        for i in range(len(out)):
            total = ZERO
            for c in range(channels):
                total += totals[np.uint64(channels * i + c)]
            out[i] = total
