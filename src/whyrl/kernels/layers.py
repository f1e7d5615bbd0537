"""Layers on the CPU. After a ReLU most inputs are zero, and their weights are never read.

A layer's input is *listed*: entry i says that `keys[i]` (column * channels + channel) holds `values[i]`, and `starts`
says where each place's entries begin, row by row. A *box* is a first row, the row past the last, and the same for
columns.
"""

from typing import Any

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.vectors import LANES, add_rows, list_nonzeros

BLOCK = 2**16  # Weights that serve the whole batch while they are in cache.
Box = tuple[int, int, int, int]


@kernel
def count_inputs(x: np.ndarray) -> tuple[int, int]:
    """How many are not zero, and how many differ from the next."""
    nonzeros = changes = np.int32(0)
    for k in range(len(x) - 1):
        nonzeros, changes = np.int32(nonzeros + (x[k] != 0)), np.int32(changes + (x[k] != x[k + 1]))
    return int(nonzeros + (x[-1] != 0)), int(changes)


@kernel
def multiply(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`x @ matrix + bias`."""
    out = np.empty((len(x), len(bias)), np.float32)
    _repeat(bias, out.reshape(-1))
    inputs, width = matrix.shape
    size = max(1, BLOCK // width)
    rows, scales = np.empty(size + LANES, np.int32), np.empty(size + LANES, np.float32)
    for first in range(0, inputs, size):
        for n in range(len(x)):
            count = list_nonzeros(x[n], first, min(first + size, inputs), 0, rows, scales, 0)
            add_rows(out[n], 0, width, matrix, 0, width, rows, scales, 0, count)
    return out


@kernel
def convolve(
    x: np.ndarray, earlier: np.ndarray, weights: np.ndarray, biases: np.ndarray, window: Any, outputs: int
) -> np.ndarray:
    """`x` is `(N, rows, columns * channels)`, the result `(N, outputs, columns, units)`, and `biases` one row of it.

    Each input first loses `earlier` times the one before it in its row.
    """
    (_, rows, length), (_, stride, _, pitch) = x.shape, weights.shape
    channels, sy = stride // window.sx, window.sy
    keys, values = np.empty(sy * length + LANES, np.int32), np.empty(sy * length + LANES, np.float32)
    starts, lines = np.empty(length // channels + 1, np.int64), np.empty((sy, length), np.float32)
    out = np.empty((len(x), outputs, len(biases) // pitch, pitch), np.float32)
    target, sums = (0, out.shape[1], 0, out.shape[2]), out.reshape(len(out), -1)
    for n in range(len(x)):
        _repeat(biases, sums[n])
        for y in range(-(window.top % sy), rows, sy):  # The rows of one stride share a list, which is then longer.
            first, last = max(-y, 0), min(rows - y, sy)
            band = x[n, y + first : y + last]
            if len(earlier):
                _differences(band, earlier, lines)
                band = lines[: len(band)]
            _list_band(band, first, channels, window, keys, values, starts)
            source = y, y + 1, 0, len(starts) - 1
            spread(sums[n], target, pitch, window, weights, 0, channels, keys, values, starts, source)
    return out


@helper
def _repeat(row: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, len(out), len(row)):
        line = out[at:]
        for k in range(len(row)):
            line[k] = row[k]


@helper
def _differences(band: np.ndarray, earlier: np.ndarray, lines: np.ndarray) -> None:
    for y in range(len(band)):
        inputs, line = band[y], lines[y]
        line[0] = inputs[0]
        for k in range(len(line) - 1):
            line[k + 1] = inputs[k + 1] - earlier[k + 1] * inputs[k]


@helper
def _list_band(
    band: np.ndarray, skipped: int, channels: int, window: Any, keys: np.ndarray, values: np.ndarray, starts: np.ndarray
) -> None:
    """List some rows as if they were one, stride by stride. A lower row's keys point further into the weights."""
    columns, count = len(starts) - 1, 0
    for left in range(-(window.left % window.sx), columns, window.sx):
        first, last = max(left, 0), min(left + window.sx, columns)
        starts[np.uint64(first)] = count
        for y in range(len(band)):
            shift = (skipped + y) * window.sx * channels
            count = list_nonzeros(band[y], first * channels, last * channels, shift, keys, values, count)
    starts[columns] = count


@helper
def spread(
    sums: np.ndarray,
    target: Box,
    pitch: int,
    window: Any,
    weights: np.ndarray,
    start: int,
    channels: int,
    keys: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    source: Box,
) -> None:
    """Add each listed input's weights to `sums`, which holds the places of `target`.

    The inputs within one stride of a row, a *block*, all reach the same *run* of places in an output row. Their weights
    for the whole run lie side by side, from `start` on, so the sums are wide and the lists short.
    """
    (y0, y1, x0, x1), (row0, row1, col0, col1), sx = source, target, window.sx
    run, block0 = (window.width + sx - 1) // sx, (x0 + window.left) // sx
    size = run * pitch
    for y in range(y0, y1):
        upper, lower = reached(y, y + 1, window.height, window.sy, window.top, row1)
        line = (y - y0) * (x1 - x0) - x0
        for row in range(upper, lower):
            begin = start + (y + window.top - row * window.sy) * sx * channels * size
            at = ((row - row0) * (col1 - col0) - col0) * pitch
            left, block, high = block0 * sx - window.left, block0 + 1, starts[np.uint64(line + x0)]
            while left < x1:
                low, high = high, starts[np.uint64(line + min(left + sx, x1))]
                if low < high:
                    first, last = max(block - run, col0), min(block, col1)
                    own, width = begin + (first - block + run) * pitch - left * channels * size, (last - first) * pitch
                    add_rows(sums, at + first * pitch, width, weights, own, size, keys, values, low, high)
                left, block = left + sx, block + 1


@helper
def reached(first: int, last: int, size: int, stride: int, padding: int, outputs: int) -> tuple[int, int]:
    """Along one axis, the outputs whose windows meet the inputs from `first` up to `last`."""
    return max(0, (first + padding - size) // stride + 1), min(outputs, (last - 1 + padding) // stride + 1)
