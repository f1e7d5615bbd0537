"""The CPU path down through a layer: visit only the units that hold something.

One kernel serves convolutions and dense layers, and four ways of sharing out a unit's r. GRADIENT
gives each input r w, EPSILON r w a / z, Z_PLUS its share of the positive w a (eq. 6), and ARGMAX
gives all of r to the largest w a (eq. 8).

The positive products are a+ w+ and a- w-, so z+ works on two *halves*, or on one if no input is negative.
"""

from typing import NamedTuple

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.vectors import LANES, SPAN, add_rows, copy_lanes, find_product, largest_product, lowest, nonzeros

GRADIENT, EPSILON, Z_PLUS, ARGMAX = range(4)
ZERO = np.float32(0)
CACHED = 2**15  # Weights that z+ reads twice before it goes on to others.


class Layout(NamedTuple):
    """A layer on flat, padded states. A window is `height` lines of `line` inputs, which start `pitch` apart."""

    weights: np.ndarray  # `(halves, units, window in whole spans)`
    bias: np.ndarray
    corners: np.ndarray  # Where each output's window starts.
    height: int
    line: int
    pitch: int


class Room(NamedTuple):
    totals: np.ndarray  # `(streams, halves, inputs)`: what each input has got so far.
    seen: np.ndarray  # `(halves, window)`: the inputs of one place.
    holders: np.ndarray  # The units that hold anything there,
    divisors: np.ndarray  # and what each one's relevance is divided by,
    largest: np.ndarray  # or its largest product and that one's span.
    rows: np.ndarray  # A list for `add_rows`.
    scales: np.ndarray


@kernel
def send_down(
    layer: Layout,
    mode: int,
    epsilon: float,
    a: np.ndarray,
    z: np.ndarray,
    r: np.ndarray,
    out: np.ndarray,
    lost: np.ndarray,
) -> None:
    """From `r` `(streams, N, places, units)` to `out` `(streams, N, inputs)`. Only EPSILON reads the outputs `z`."""
    halves, units, size = layer.weights.shape
    room = Room(
        np.zeros((len(r), halves, a.shape[1]), np.float32),
        np.zeros((halves, size), np.float32),
        np.empty(units + 1, np.int32),
        np.ones(units, np.float32),
        np.empty((units, 2), np.int32),
        np.empty(units + 1, np.int32),
        np.empty(units + 1, np.float32),
    )
    for n in range(len(a)):
        lost[n] = _one_state(layer, mode, np.float32(epsilon), n, a[n], z, r, out, room)


@helper
def _one_state(
    layer: Layout,
    mode: int,
    epsilon: np.float32,
    n: int,
    a: np.ndarray,
    z: np.ndarray,
    r: np.ndarray,
    out: np.ndarray,
    room: Room,
) -> float:
    halves = 2 if len(layer.weights) == 2 and _any_negative(a) else 1
    lost, group = 0.0, max(4, CACHED // layer.weights.shape[2])
    for place, corner in enumerate(layer.corners):
        held = r[:, n, place]
        count = _holders(r[0, n, place], r[-1, n, place], room.holders)
        if count and mode >= Z_PLUS:
            _read_window(layer, a, corner, room.seen[:halves])
        if mode == ARGMAX:
            lost += _to_winners(layer, corner, held, room.holders[:count], room)
            continue
        for start in range(0, count, group):
            holders = room.holders[start : min(start + group, count)]
            if mode == EPSILON:
                lost += _by_outputs(z[n, place], layer.bias, epsilon, held, holders, room.divisors)
            elif mode == Z_PLUS:
                lost += _by_positive_products(layer.weights, room.seen[:halves], held, holders, room.divisors)
            _by_weights(layer, corner, halves, held, holders, room)
    for s in range(len(r)):
        if halves == 2:
            _join_halves(room.totals[s], a)
        if mode in (EPSILON, Z_PLUS):
            _hand_over(room.totals[s, 0], a, out[s, n])
        else:
            _hand_over(room.totals[s, 0], None, out[s, n])
    return lost


@helper
def _any_negative(a: np.ndarray) -> bool:
    negatives = np.int32(0)
    for i in range(len(a)):
        negatives = np.int32(negatives + (a[i] < 0))
    return bool(negatives)


@helper
def _holders(first: np.ndarray, last: np.ndarray, holders: np.ndarray) -> int:
    """List the units at one place that hold anything in either stream."""
    count = 0
    for at in range(0, len(first), SPAN):
        found = nonzeros(first, at, len(first)) | nonzeros(last, at, len(first))
        while found:
            holders[np.uint64(count)], found = at + lowest(found), found & (found - 1)
            count += 1
    return count


@helper
def _read_window(layer: Layout, a: np.ndarray, corner: int, seen: np.ndarray) -> None:
    first, last = seen[0], seen[-1]
    for y in range(layer.height):
        for k in range(0, layer.line, LANES):
            copy_lanes(first, y * layer.line + k, a, corner + y * layer.pitch + k)
    if len(seen) == 2:
        for k in range(len(first)):
            first[k], last[k] = max(first[k], ZERO), min(first[k], ZERO)


@helper
def _amount(held: np.ndarray, unit: int) -> float:
    """What one unit holds in all streams."""
    return held[0, unit] + held[1, unit] if len(held) == 2 else held[0, unit]


@helper
def _to_winners(layer: Layout, corner: int, held: np.ndarray, holders: np.ndarray, room: Room) -> float:
    """Eq. 8. Returns what found no positive product. Two short loops keep the processor busier than one long one."""
    lost, weights, seen, largest = 0.0, layer.weights[0], room.seen[0], room.largest
    for i, unit in enumerate(holders):
        largest[i, 0], largest[i, 1] = largest_product(weights[np.uint64(unit)], seen, len(seen))
    for i, unit in enumerate(holders):
        if largest[i, 0] <= 0:
            lost += _amount(held, unit)
            continue
        winner = find_product(weights[np.uint64(unit)], seen, largest[i, 0], largest[i, 1])
        y = np.uint32(winner) // np.uint32(layer.line)
        for s in range(len(held)):
            room.totals[s, 0, np.uint64(corner + y * (layer.pitch - layer.line) + winner)] += held[s, np.uint64(unit)]
    return lost


@helper
def _by_outputs(
    z: np.ndarray, bias: np.ndarray, epsilon: np.float32, held: np.ndarray, holders: np.ndarray, divisors: np.ndarray
) -> float:
    """Set the epsilon rule's divisors. Returns the share of the bias and the stabiliser."""
    lost = 0.0
    for i, unit in enumerate(holders):
        stabiliser = np.copysign(epsilon, z[unit])
        divisors[i] = z[unit] + stabiliser
        lost += _amount(held, unit) / divisors[i] * (bias[unit] + stabiliser)
    return lost


@helper
def _by_positive_products(
    weights: np.ndarray, seen: np.ndarray, held: np.ndarray, holders: np.ndarray, divisors: np.ndarray
) -> float:
    """Set the divisors of eq. 6. Returns what found no positive product."""
    lost = 0.0
    for i, unit in enumerate(holders):
        total = ZERO
        for h in range(len(seen)):
            w, a = weights[h, unit], seen[h]
            for j in range(len(w)):
                total += w[j] * a[j]
        divisors[i] = total
        if total < 1e-30:
            divisors[i] = np.inf
            lost += _amount(held, unit)
    return lost


@helper
def _by_weights(layer: Layout, corner: int, halves: int, held: np.ndarray, holders: np.ndarray, room: Room) -> None:
    """Give each input of the window its weights, times each unit's relevance over its divisor."""
    line, size, rows, scales = layer.line, layer.weights.shape[2], room.rows, room.scales
    for s in range(len(held)):
        used = 0
        for i, unit in enumerate(holders):
            amount = held[s, np.uint64(unit)]
            rows[np.uint64(used)], scales[np.uint64(used)] = unit, amount / room.divisors[i]
            used += amount != 0
        for h in range(halves if used else 0):
            totals, weights = room.totals[s, h], layer.weights[h]
            for y in range(layer.height):
                add_rows(totals, corner + y * layer.pitch, line, weights, y * line, size, rows, scales, 0, used)


@helper
def _join_halves(totals: np.ndarray, a: np.ndarray) -> None:
    first, last = totals[0], totals[1]
    for i in range(len(a)):
        first[i], last[i] = last[i] if a[i] < 0 else first[i], 0


@helper
def _hand_over(totals: np.ndarray, factors: np.ndarray | None, out: np.ndarray) -> None:
    """Move the totals to `out`, which may have one number for all channels."""
    channels = len(totals) // len(out)
    if channels == 1:
        for i in range(len(out)):
            out[i] = _taken(totals, factors, i)
    elif channels == 4:  # A stride known in advance lets the loop vectorise.
        for i in range(len(out)):
            first, second = _taken(totals, factors, 4 * i), _taken(totals, factors, 4 * i + 1)
            out[i] = first + second + _taken(totals, factors, 4 * i + 2) + _taken(totals, factors, 4 * i + 3)
    else:
        for i in range(len(out)):
            total = ZERO
            for c in range(channels):
                total += _taken(totals, factors, channels * i + c)
            out[i] = total


@helper
def _taken(totals: np.ndarray, factors: np.ndarray | None, i: int) -> np.float32:
    total, totals[np.uint64(i)] = totals[np.uint64(i)], 0
    return total if factors is None else total * factors[np.uint64(i)]
