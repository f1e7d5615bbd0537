"""Push only the difference that a perturbation makes through layers, max pools, sums and ReLUs.

A *stage* is one such operation with the ReLU that follows it. Its change is a box of places. For a layer that reads it,
the change is *listed*: only the entries that are not zero. For a pool or a sum, it is *kept* whole.
A dense layer is a convolution over its whole input, so one loop serves all layers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.vectors import add_rows, list_nonzeros

LAYER, POOL, SUM = range(3)
STAGE = np.dtype(
    [
        *((name, np.int64) for name in ("kind", "source", "other")),  # Only a sum has two different sources.
        *((name, np.int64) for name in ("height", "width", "sy", "sx", "top", "left")),  # Its window on them.
        *((name, np.int64) for name in ("rows", "columns", "units", "pitch")),  # The pitch is units in whole lanes.
        *((name, np.int64) for name in ("weights", "base", "exit", "kept")),  # Where it starts in each array, or -1.
        *((name, np.float32) for name in ("slope", "factor", "other_factor")),
        ("listed", np.bool_),
    ],
    align=True,
)
ZERO, LOWEST = np.float32(0), np.finfo(np.float32).min


class Room(NamedTuple):
    """Entry i of a stage's list says that `keys[i]` (column * units + unit) moved by `deltas[i]`."""

    keys: np.ndarray
    deltas: np.ndarray
    starts: np.ndarray  # Where each place of the box begins in the list, row by row.
    boxes: np.ndarray  # First row, row past the last, and the same for columns.
    kept: np.ndarray  # Whole changes, place by place, after one place to work in.


def room_for(stages: np.ndarray) -> Callable[[], Room]:
    """A function that makes a room. Each call of a kernel needs its own."""
    places, count = stages["rows"] * stages["columns"], len(stages)
    lists, starts = (count, (places * stages["units"]).max() + 1), (count, places.max() + 1)
    kept = stages["pitch"].max() + (places * stages["pitch"])[stages["kept"] >= 0].sum()
    return lambda: Room(
        np.empty(lists, np.int32),
        np.empty(lists, np.float32),
        np.empty(starts, np.int64),
        np.empty((count, 4), np.int64),
        np.empty(kept, np.float32),
    )


@kernel
def push(
    stages: np.ndarray,
    weights: np.ndarray,
    room: Room,
    base: np.ndarray,
    change: np.ndarray,
    origins: np.ndarray,
    corners: np.ndarray,
    masks: np.ndarray,
    out: np.ndarray,
    changed: np.ndarray,
) -> None:
    """Blend each state with each mask, and add what that does to the exits to `out`."""
    for n in range(len(base)):
        for p in range(len(masks)):
            top, left = origins[n, 0] + corners[p, 0], origins[n, 1] + corners[p, 1]
            if _perturb(change[n], stages[0].units, masks[p], top, left, room):
                changed[n, p] = _through_all(stages, weights, room, base[n], out[n, p])


@kernel
def push_listed(
    stages: np.ndarray,
    weights: np.ndarray,
    room: Room,
    base: np.ndarray,
    states: np.ndarray,
    bounds: np.ndarray,
    places: np.ndarray,
    amounts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The same for changes that are already lists, of rising places."""
    for i in range(len(states)):
        first, last = bounds[i], bounds[i + 1]
        if first < last:
            _copy(places[first:last], amounts[first:last], stages[0].columns, stages[0].units, room)
            _through_all(stages, weights, room, base[states[i]], out[i])


@helper
def _copy(places: np.ndarray, amounts: np.ndarray, columns: int, channels: int, room: Room) -> None:
    """Make a list the input's change."""
    line, low, high = columns * channels, columns * channels, 0
    y0 = y = places[0] // line
    for e in range(len(places)):
        while places[e] >= (y + 1) * line:
            y += 1
        key = places[e] - y * line
        room.keys[0, e], room.deltas[0, e] = key, amounts[e]
        low, high = min(low, key), max(high, key)
    x0, x1 = low // channels, high // channels + 1
    _set_box(room, 0, y0, y + 1, x0, x1)
    count = place = 0
    for row in range(y0, y + 1):
        for x in range(x0, x1):
            room.starts[0, place] = count
            place += 1
            while count < len(places) and places[count] < row * line + (x + 1) * channels:
                count += 1
    room.starts[0, place] = count


@helper
def _perturb(change: np.ndarray, channels: int, mask: np.ndarray, top: int, left: int, room: Room) -> int:
    """List the input's change, and return its length."""
    rows, columns = change.shape[0], change.shape[1] // channels
    y0, y1, x0, x1 = max(top, 0), min(top + mask.shape[0], rows), max(left, 0), min(left + mask.shape[1], columns)
    _set_box(room, 0, y0, y1, x0, x1)
    count = place = 0
    keys, deltas, starts = room.keys[0], room.deltas[0], room.starts[0]
    for y in range(y0, y1):
        weights, line, at = mask[y - top, x0 - left :], change[y], x0 * channels
        for x in range(x1 - x0):
            starts[np.uint64(place + x)] = count
            for _ in range(channels):
                delta = weights[x] * line[np.uint64(at)]
                keys[np.uint64(count)], deltas[np.uint64(count)] = at, delta
                count += delta != 0
                at += 1
        place += max(x1 - x0, 0)
    starts[place] = count
    return count


@kernel
def _through_all(stages: np.ndarray, weights: np.ndarray, room: Room, base: np.ndarray, out: np.ndarray) -> bool:
    """Whether the input's change reached an exit."""
    reached = False
    for s in range(1, len(stages)):
        reached |= _through(stages, s, weights, room, base, out) and stages[s].exit >= 0
    return reached


@helper
def _through(stages: np.ndarray, s: int, weights: np.ndarray, room: Room, base: np.ndarray, out: np.ndarray) -> bool:
    """Work out stage `s`'s change from its sources', and return whether there may be one."""
    stage = stages[s]
    source, other = stages[stage.source], stages[stage.other]
    row0, row1, col0, col1 = _reach(stage, room)
    units, slope, count, place = stage.units, stage.slope, 0, 0
    keys, deltas, starts = room.keys[s], room.deltas[s], room.starts[s]
    for row in range(row0, row1):
        for column in range(col0, col1):
            sums = room.kept[stage.kept + place * stage.pitch :] if stage.kept >= 0 else room.kept
            starts[place] = count
            place += 1
            for k in range(stage.pitch):
                sums[k] = 0
            at = (row * stage.columns + column) * units
            before = base[stage.base + at :]
            if stage.kind == SUM:
                _add_kept(sums, stage.factor, source, stage.source, row, column, room)
                _add_kept(sums, stage.other_factor, other, stage.other, row, column, room)
            elif stage.kind == POOL:
                _pool(sums, before, stage, source, row, column, room, base)
            elif not _convolve(sums, stage, source.units, row, column, room, weights):
                continue
            if slope != 1:
                for k in range(units):
                    old, new = before[k], before[k] + sums[k]
                    sums[k] = (max(new, ZERO) - max(old, ZERO)) + slope * (min(new, ZERO) - min(old, ZERO))
            count = list_nonzeros(sums, units, column * units, keys, deltas, count) if stage.listed else 1
            if stage.exit >= 0:
                after = out[stage.exit + at :]
                for k in range(units):
                    after[k] += sums[k]
    starts[place] = count
    _set_box(room, s, row0, row1 if count else row0, col0, col1)
    return count > 0


@helper
def _reach(stage: Any, room: Room) -> tuple[int, int, int, int]:
    """The box of a stage's places whose windows meet its sources' changes."""
    a, b = room.boxes[stage.source], room.boxes[stage.other]
    if a[0] >= a[1]:
        a = b
    if b[0] >= b[1]:
        b = a
    if a[0] >= a[1]:
        return 0, 0, 0, 0
    y0, y1, x0, x1 = min(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3])
    return (
        max(0, (y0 + stage.top - stage.height) // stage.sy + 1),
        min(stage.rows, (y1 - 1 + stage.top) // stage.sy + 1),
        max(0, (x0 + stage.left - stage.width) // stage.sx + 1),
        min(stage.columns, (x1 - 1 + stage.left) // stage.sx + 1),
    )


@helper
def _convolve(
    sums: np.ndarray, stage: Any, channels: int, row: int, column: int, room: Room, weights: np.ndarray
) -> bool:
    """Add the weights of each listed entry in one place's window, and return whether there was any."""
    box, starts, pitch = room.boxes[stage.source], room.starts[stage.source], stage.pitch
    y0, y1, x0, x1 = box[0], box[1], box[2], box[3]
    top, left, touched = row * stage.sy - stage.top, column * stage.sx - stage.left, False
    for y in range(max(top, y0), min(top + stage.height, y1)):
        line = (y - y0) * (x1 - x0) - x0
        low, high = starts[line + max(left, x0)], starts[line + min(left + stage.width, x1)]
        if low < high:
            first = stage.weights + ((y - top) * stage.width - left) * channels * pitch
            add_rows(sums, pitch, weights, first, pitch, room.keys[stage.source], room.deltas[stage.source], low, high)
            touched = True
    return touched


@helper
def _pool(
    sums: np.ndarray, before: np.ndarray, stage: Any, source: Any, row: int, column: int, room: Room, base: np.ndarray
) -> None:
    """The largest changed value in one place's window, less the one that was largest before."""
    units, top, left = stage.units, row * stage.sy - stage.top, column * stage.sx - stage.left
    for k in range(units):
        sums[k] = LOWEST
    for y in range(max(top, 0), min(top + stage.height, source.rows)):
        for x in range(max(left, 0), min(left + stage.width, source.columns)):
            old, at = base[source.base + (y * source.columns + x) * units :], _kept_at(source, stage.source, y, x, room)
            moved, share = room.kept[at:] if at >= 0 else old, np.float32(at >= 0)
            for k in range(units):
                sums[k] = max(sums[k], max(old[k], ZERO) + source.slope * min(old[k], ZERO) + share * moved[k])
    for k in range(units):
        sums[k] -= before[k]


@helper
def _add_kept(sums: np.ndarray, factor: float, source: Any, s: int, row: int, column: int, room: Room) -> None:
    at = _kept_at(source, s, row, column, room)
    if factor != 0 and at >= 0:
        moved = room.kept[at:]
        for k in range(source.units):
            sums[k] += factor * moved[k]


@helper
def _kept_at(stage: Any, s: int, row: int, column: int, room: Room) -> int:
    """Where the change of one place of stage `s` is kept, or -1 if it lies outside the box."""
    box = room.boxes[s]
    if box[0] <= row < box[1] and box[2] <= column < box[3]:
        return stage.kept + ((row - box[0]) * (box[3] - box[2]) + column - box[2]) * stage.pitch
    return -1


@helper
def _set_box(room: Room, s: int, y0: int, y1: int, x0: int, x1: int) -> None:
    box = room.boxes[s]
    box[0], box[1], box[2], box[3] = y0, y1, x0, x1
