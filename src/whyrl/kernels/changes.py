"""Push only the difference that a perturbation makes through layers and ReLUs.

A layer's change is a box of places, and within it a list of only the entries that are not zero.
A dense layer is a convolution over its whole input, so one loop serves all layers.
"""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.vectors import add_rows, list_nonzeros

FIELDS = "source height width sy sx top left rows columns units pitch weights base exit"
STAGE = np.dtype([*((name, np.int64) for name in FIELDS.split()), ("slope", np.float32)], align=True)
ZERO = np.float32(0)


@kernel
def push(
    stages: np.ndarray,
    weights: np.ndarray,
    base: np.ndarray,
    change: np.ndarray,
    origins: np.ndarray,
    corners: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
    changed: np.ndarray,
) -> None:
    """Blend each state with each mask, and add what that does to the exits to `out`."""
    keys, deltas, starts, boxes, sums = _room(stages)
    for n in range(len(base)):
        for p in range(len(masks)):
            top, left = origins[n, 0] + corners[p, 0], origins[n, 1] + corners[p, 1]
            if _perturb(change, stages[0].units, n, masks, p, top, left, keys, deltas, starts, boxes):
                for s in range(1, len(stages)):
                    if _through(stages, s, weights, base, n, keys, deltas, starts, boxes, sums, out, p):
                        changed[n, p] |= stages[s].exit >= 0


@kernel
def push_listed(
    stages: np.ndarray,
    weights: np.ndarray,
    base: np.ndarray,
    states: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    amounts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The same for changes that are already lists, of rising places. `out` is `(1, changes, ...)`."""
    keys, deltas, starts, boxes, sums = _room(stages)
    for i in range(len(states)):
        first, last = bounds[i], bounds[i + 1]
        if first < last:
            _copy(
                places[first:last], amounts[first:last], stages[0].columns, stages[0].units, keys, deltas, starts, boxes
            )
            for s in range(1, len(stages)):
                _through(stages, s, weights, base[states[i] :], 0, keys, deltas, starts, boxes, sums, out, i)


@kernel
def _room(stages: np.ndarray) -> tuple[np.ndarray, ...]:
    """Entry i of a stage's list says that `keys[i]` (column * units + unit) moved by `deltas[i]`.

    `starts` has where each place of the box begins in the list, row by row.
    """
    places = entries = pitch = 0
    for stage in stages:
        places = max(places, stage.rows * stage.columns)
        entries = max(entries, stage.rows * stage.columns * stage.units)
        pitch = max(pitch, stage.pitch)
    keys, deltas = np.empty((len(stages), entries + 1), np.int32), np.empty((len(stages), entries + 1), np.float32)
    starts, boxes = np.empty((len(stages), places + 1), np.int64), np.empty((len(stages), 4), np.int64)
    sums = np.empty(pitch, np.float32)
    return keys, deltas, starts, boxes, sums


@helper
def _copy(
    places: np.ndarray,
    amounts: np.ndarray,
    columns: int,
    channels: int,
    keys: np.ndarray,
    deltas: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
) -> None:
    """Make a list the input's change."""
    line, low, high = columns * channels, columns * channels, 0
    y0 = y = places[0] // line
    for e in range(len(places)):
        while places[e] >= (y + 1) * line:
            y += 1
        key = places[e] - y * line
        keys[0, e], deltas[0, e], low, high = key, amounts[e], min(low, key), max(high, key)
    x0, x1 = low // channels, high // channels + 1
    boxes[0, 0], boxes[0, 1], boxes[0, 2], boxes[0, 3] = y0, y + 1, x0, x1
    count = place = 0
    for row in range(y0, y + 1):
        for x in range(x0, x1):
            starts[0, place] = count
            place += 1
            while count < len(places) and places[count] < row * line + (x + 1) * channels:
                count += 1
    starts[0, place] = count


@helper
def _perturb(
    change: np.ndarray,
    channels: int,
    n: int,
    masks: np.ndarray,
    p: int,
    top: int,
    left: int,
    keys: np.ndarray,
    deltas: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
) -> int:
    """List the input's change, and return its length."""
    rows, columns = change.shape[1], change.shape[2] // channels
    y0, y1, x0, x1 = max(top, 0), min(top + masks.shape[1], rows), max(left, 0), min(left + masks.shape[2], columns)
    boxes[0, 0], boxes[0, 1], boxes[0, 2], boxes[0, 3] = y0, y1, x0, x1
    count = place = 0
    own_keys, own_deltas, own_starts = keys[0], deltas[0], starts[0]
    for y in range(y0, y1):
        weights, line, at = masks[p, y - top, x0 - left :], change[n, y], x0 * channels
        for x in range(x1 - x0):
            own_starts[np.uint64(place + x)] = count
            for _ in range(channels):
                delta = weights[x] * line[np.uint64(at)]
                own_keys[np.uint64(count)], own_deltas[np.uint64(count)] = at, delta
                count += delta != 0
                at += 1
        place += max(x1 - x0, 0)
    starts[0, place] = count
    return count


@helper
def _through(
    stages: np.ndarray,
    s: int,
    weights: np.ndarray,
    base: np.ndarray,
    n: int,
    keys: np.ndarray,
    deltas: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
    p: int,
) -> int:
    """List stage `s`'s change from its source's, and return its length."""
    stage, source = stages[s], stages[s].source
    y0, y1, x0, x1 = boxes[source, 0], boxes[source, 1], boxes[source, 2], boxes[source, 3]
    boxes[s, 0] = boxes[s, 1] = 0
    if y0 >= y1:
        return 0
    row0, row1 = (
        max(0, (y0 + stage.top - stage.height) // stage.sy + 1),
        min(stage.rows, (y1 - 1 + stage.top) // stage.sy + 1),
    )
    col0 = max(0, (x0 + stage.left - stage.width) // stage.sx + 1)
    col1 = min(stage.columns, (x1 - 1 + stage.left) // stage.sx + 1)
    units, pitch, slope, channels = stage.units, stage.pitch, stage.slope, stages[source].units
    own_keys, own_deltas, count, place = keys[s], deltas[s], 0, 0
    for row in range(row0, row1):
        for column in range(col0, col1):
            starts[s, place] = count
            place += 1
            for k in range(pitch):
                sums[k] = 0
            top, left, touched = row * stage.sy - stage.top, column * stage.sx - stage.left, 0
            for y in range(max(top, y0), min(top + stage.height, y1)):
                line = (y - y0) * (x1 - x0) - x0
                low, high = starts[source, line + max(left, x0)], starts[source, line + min(left + stage.width, x1)]
                if low < high:
                    first = stage.weights + ((y - top) * stage.width - left) * channels * pitch
                    add_rows(sums, pitch, weights, first, pitch, keys[source], deltas[source], low, high)
                    touched = 1
            if not touched:
                continue
            at = (row * stage.columns + column) * units
            before = base[n, stage.base + at :]
            for k in range(units):
                old, new = before[k], before[k] + sums[k]
                sums[k] = (max(new, ZERO) - max(old, ZERO)) + slope * (min(new, ZERO) - min(old, ZERO))
            count = list_nonzeros(sums, units, column * units, own_keys, own_deltas, count)
            if stage.exit >= 0:
                after = out[n, p, stage.exit + at :]
                for k in range(units):
                    after[k] += sums[k]
    starts[s, place] = count
    if count:
        boxes[s, 0], boxes[s, 1], boxes[s, 2], boxes[s, 3] = row0, row1, col0, col1
    return count
