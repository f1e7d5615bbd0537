"""The CPU path down through a layer: visit only the units that hold something.

One kernel serves convolutions and dense layers, and four ways of sharing out a unit's r. GRADIENT
gives each input r w, EPSILON r w a / z, Z_PLUS its share of the positive w a (eq. 6), and ARGMAX
gives all of r to the largest w a (eq. 8).

The positive products are a+ w+ and a- w-, so z+ works on two halves, or on one if no input is negative.
"""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.vectors import LANES, add_rows, largest_product, lowest, nonzeros

GRADIENT, EPSILON, Z_PLUS, ARGMAX = range(4)
ZERO = np.float32(0)
ONE_ROW, ONE_SCALE = np.zeros(1, np.int32), np.ones(1, np.float32)


@kernel
def send_down(
    a: np.ndarray,
    weights: np.ndarray,
    sy: int,
    sx: int,
    r: np.ndarray,
    mode: int,
    z: np.ndarray,
    bias: np.ndarray,
    epsilon: np.float32,
    out: np.ndarray,
    lost: np.ndarray,
) -> None:
    halves, units, height, line = weights.shape
    streams, states, channels = len(r), len(a), a.shape[3]
    size, pitch, length = height * line, a.shape[2] * channels, a[0].size
    held, flat, whole = (
        r.reshape(streams, states, -1, units),
        weights.reshape(halves, units, size),
        a.reshape(states, -1),
    )
    inputs = np.zeros((halves, length + LANES), np.float32)  # A padded line may run past the end.
    totals = np.empty((streams, halves, length + LANES), np.float32)
    window = np.empty((halves, size), np.float32)
    holders, rows = np.empty(units + 1, np.int32), np.empty(units + 1, np.int32)
    divisors, scales = np.ones(units, np.float32), np.empty(units + 1, np.float32)
    for n in range(states):
        _begin(whole[n], mode == Z_PLUS, inputs, totals)
        for place in range(held.shape[2]):
            count = _holders(held[0, n, place], held[-1, n, place], holders)
            corner = place // r.shape[3] * sy * pitch + place % r.shape[3] * sx * channels
            if count and mode >= Z_PLUS:
                _read_window(inputs, corner, pitch, line, window)
            for i in range(count if mode != GRADIENT else 0):
                k = holders[i]
                amount = held[0, n, place, k] + (held[1, n, place, k] if streams > 1 else ZERO)
                if mode == EPSILON:
                    stabiliser = np.copysign(epsilon, z[n, place, k])
                    divisors[i] = z[n, place, k] + stabiliser
                    lost[n] += amount / divisors[i] * (bias[k] + stabiliser)
                elif mode == Z_PLUS:
                    divisors[i] = _dot(flat, k, window)
                    if divisors[i] < 1e-30:
                        divisors[i] = np.inf
                        lost[n] += amount
                else:
                    j = largest_product(flat[0, k], window[0], size)
                    lost[n] += amount if j < 0 else ZERO
                    for s in range(streams if j >= 0 else 0):
                        totals[s, 0, corner + j // line * pitch + j % line] += held[s, n, place, k]
            for s in range(streams if count and mode != ARGMAX else 0):
                used = _shares(held[s, n, place], holders, count, divisors, rows, scales)
                for h in range(halves if used else 0):
                    for y in range(height):
                        add_rows(
                            totals[s, h, corner + y * pitch :], line, flat[h], y * line, size, rows, scales, 0, used
                        )
        for s in range(streams):
            if mode in (EPSILON, Z_PLUS):
                _times_inputs(totals[s], inputs)
            _sum_channels(totals[s, 0], length, out[s, n].reshape(-1))


@helper
def _begin(state: np.ndarray, split: bool, inputs: np.ndarray, totals: np.ndarray) -> None:
    first, last = inputs[0], inputs[-1]
    for i in range(len(state)):
        first[i] = max(state[i], ZERO) if split else state[i]
    for i in range(len(state) if len(inputs) > 1 else 0):
        last[i] = min(state[i], ZERO)
    for s in range(len(totals)):
        for h in range(len(inputs)):
            row = totals[s, h]
            for i in range(len(row)):
                row[i] = 0


@helper
def _holders(first: np.ndarray, last: np.ndarray, holders: np.ndarray) -> int:
    """List the units at one place that hold anything in either stream."""
    count = 0
    for at in range(0, len(first), 64):
        found = nonzeros(first, at, len(first)) | nonzeros(last, at, len(first))
        while found:
            holders[np.uint64(count)], found = at + lowest(found), found & (found - 1)
            count += 1
    return count


@helper
def _shares(
    held: np.ndarray, holders: np.ndarray, count: int, divisors: np.ndarray, rows: np.ndarray, scales: np.ndarray
) -> int:
    """List the rows of weights that one stream passes down by, with their factors."""
    used = 0
    for i in range(count):
        k = np.uint64(holders[i])
        rows[np.uint64(used)], scales[np.uint64(used)] = k, held[k] / divisors[i]
        used += held[k] != 0
    return used


@helper
def _read_window(inputs: np.ndarray, corner: int, pitch: int, line: int, window: np.ndarray) -> None:
    for h in range(len(window)):
        target = window[h]
        for j in range(len(target)):
            target[j] = 0
        for y in range(len(target) // line):  # A plain copy of so short a line would not vectorise.
            add_rows(target[y * line :], line, inputs[h], corner + y * pitch, 0, ONE_ROW, ONE_SCALE, 0, 1)


@helper
def _dot(weights: np.ndarray, k: int, window: np.ndarray) -> np.float32:
    total = ZERO
    for h in range(len(window)):
        w, a = weights[h, k], window[h]
        for j in range(len(w)):
            total += w[j] * a[j]
    return total


@helper
def _times_inputs(totals: np.ndarray, inputs: np.ndarray) -> None:
    first, last, a_first, a_last = totals[0], totals[-1], inputs[0], inputs[-1]
    for i in range(len(first)):
        first[i] *= a_first[i]
    for i in range(len(first) if len(totals) > 1 else 0):
        first[i] += last[i] * a_last[i]


@helper
def _sum_channels(totals: np.ndarray, length: int, out: np.ndarray) -> None:
    channels = length // len(out)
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
