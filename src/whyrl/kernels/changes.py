"""Push only the difference that a perturbation makes through layers, max pools, sums and ReLUs.

A *stage* is one such operation with the ReLU that follows it. Its change is a box of places. For a layer that reads it,
the change is *listed*, as in `kernels.layers`. For a pool or a sum, it is *kept* whole.
A dense layer is a convolution over its whole input, so one loop serves all layers.
"""

from typing import Any, NamedTuple

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.kernels.layers import Box, reached, spread
from whyrl.kernels.vectors import LANES, keep_larger, list_nonzeros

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
    """Each stage's list and box."""

    keys: np.ndarray
    deltas: np.ndarray
    starts: np.ndarray
    boxes: np.ndarray
    kept: np.ndarray  # Whole changes, place by place. Those that only a layer reads share the start.
    line: np.ndarray  # One row of a pool's source.


@kernel
def _room_for(stages: np.ndarray) -> Room:
    entries = places = kept = line = 0
    for stage in stages:
        own = stage.rows * stage.columns
        entries, places = max(entries, own * stage.units), max(places, own)
        kept, line = max(kept, stage.kept + own * stage.pitch), max(line, stage.columns * stage.pitch)
    return Room(
        np.empty((len(stages), entries + LANES), np.int32),
        np.empty((len(stages), entries + LANES), np.float32),
        np.empty((len(stages), places + 1), np.int64),
        np.empty((len(stages), 4), np.int64),
        np.empty(kept, np.float32),
        np.empty(line, np.float32),
    )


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
    room = _room_for(stages)
    for n in range(len(base)):
        for p in range(len(masks)):
            top, left = origins[n, 0] + corners[p, 0], origins[n, 1] + corners[p, 1]
            if _perturb(change[n], stages[0].units, masks[p], top, left, room):
                changed[n, p] = _through_all(stages, weights, room, base[n], out[n, p])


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
    """The same for changes that are already lists, of rising places."""
    room = _room_for(stages)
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
    arrived = False
    for s in range(1, len(stages)):
        stage, box = stages[s], _reach(stages[s], room)
        source, sums = stages[stage.source], room.kept[stage.kept :]
        _set_box(room, s, box[0], box[1], box[2], box[3])
        if box[0] >= box[1] or box[2] >= box[3]:
            _set_box(room, s, 0, 0, 0, 0)
            continue
        start = LOWEST if stage.kind == POOL else ZERO
        for k in range((box[1] - box[0]) * (box[3] - box[2]) * stage.pitch):
            sums[k] = start
        if stage.kind == LAYER:
            keys, deltas, starts = room.keys[stage.source], room.deltas[stage.source], room.starts[stage.source]
            changed = _box(room, stage.source)
            spread(sums, box, stage.pitch, stage, weights, stage.weights, source.units, keys, deltas, starts, changed)
        elif stage.kind == POOL:
            _pool(sums, box, stage, source, room, base)
        else:
            _add_kept(sums, box, stage.factor, source, _box(room, stage.source), room)
            _add_kept(sums, box, stage.other_factor, stages[stage.other], _box(room, stage.other), room)
        _settle(sums, box, stage, base, out)
        if stage.listed and not _list(sums, box, stage, room.keys[s], room.deltas[s], room.starts[s]):
            _set_box(room, s, 0, 0, 0, 0)
        elif stage.exit >= 0:
            arrived = True
    return arrived


@helper
def _reach(stage: Any, room: Room) -> Box:
    """The box of a stage's places whose windows meet its sources' changes."""
    a, b = _box(room, stage.source), _box(room, stage.other)
    if a[0] >= a[1]:
        a = b
    if b[0] >= b[1]:
        b = a
    if a[0] >= a[1]:
        return 0, 0, 0, 0
    row0, row1 = reached(min(a[0], b[0]), max(a[1], b[1]), stage.height, stage.sy, stage.top, stage.rows)
    col0, col1 = reached(min(a[2], b[2]), max(a[3], b[3]), stage.width, stage.sx, stage.left, stage.columns)
    return row0, row1, col0, col1


@helper
def _pool(largest: np.ndarray, box: Box, stage: Any, source: Any, room: Room, base: np.ndarray) -> None:
    """The largest value in each place's window, after the change."""
    (row0, row1, col0, col1), (y0, y1, x0, x1), pitch, line = box, _box(room, stage.source), stage.pitch, room.line
    left, right = (
        max(col0 * stage.sx - stage.left, 0),
        min((col1 - 1) * stage.sx - stage.left + stage.width, source.columns),
    )
    top, bottom = (
        max(row0 * stage.sy - stage.top, 0),
        min((row1 - 1) * stage.sy - stage.top + stage.height, source.rows),
    )
    for y in range(top, bottom):
        old, new, slope = base[source.base + (y * source.columns + left) * pitch :], line[left * pitch :], source.slope
        for k in range((right - left) * pitch):
            new[k] = max(old[k], ZERO) + slope * min(old[k], ZERO)
        if y0 <= y < y1:
            moved, new = room.kept[source.kept + (y - y0) * (x1 - x0) * pitch :], line[x0 * pitch :]
            for k in range((x1 - x0) * pitch):
                new[k] += moved[k]
        upper, lower = reached(y, y + 1, stage.height, stage.sy, stage.top, row1)
        for row in range(max(upper, row0), lower):
            for column in range(col0, col1):
                at, first = ((row - row0) * (col1 - col0) + column - col0) * pitch, column * stage.sx - stage.left
                for k in range(0, pitch, LANES):
                    for x in range(max(first, 0), min(first + stage.width, right)):
                        keep_larger(largest, at + k, line, x * pitch + k)


@helper
def _add_kept(sums: np.ndarray, box: Box, factor: float, source: Any, changed: Box, room: Room) -> None:
    (row0, _, col0, col1), (y0, y1, x0, x1), pitch = box, changed, source.pitch
    for y in range(y0, y1 if factor else y0):
        moved = room.kept[source.kept + (y - y0) * (x1 - x0) * pitch :]
        line = sums[((y - row0) * (col1 - col0) + x0 - col0) * pitch :]
        for k in range((x1 - x0) * pitch):
            line[k] += factor * moved[k]


@helper
def _settle(sums: np.ndarray, box: Box, stage: Any, base: np.ndarray, out: np.ndarray) -> None:
    """From what a stage has gathered to its change after the ReLU, which an exit adds to `out`."""
    (row0, row1, col0, col1), slope = box, stage.slope
    length = (col1 - col0) * stage.pitch
    for row in range(row0, row1):
        at = (row * stage.columns + col0) * stage.pitch
        line, before = sums[(row - row0) * length :], base[stage.base + at :]
        if stage.kind == POOL:
            for k in range(length):
                line[k] -= before[k]
        if slope != 1:
            for k in range(length):
                old, new = before[k], before[k] + line[k]
                line[k] = (max(new, ZERO) - max(old, ZERO)) + slope * (min(new, ZERO) - min(old, ZERO))
        if stage.exit >= 0:
            after = out[stage.exit + at :]
            for k in range(length):
                after[k] += line[k]


@helper
def _list(sums: np.ndarray, box: Box, stage: Any, keys: np.ndarray, deltas: np.ndarray, starts: np.ndarray) -> int:
    count, place, units, pitch = 0, 0, stage.units, stage.pitch
    for _ in range(box[0], box[1]):
        for column in range(box[2], box[3]):
            starts[np.uint64(place)], at = count, place * pitch
            count = list_nonzeros(sums, at, at + units, column * units - at, keys, deltas, count)
            place += 1
    starts[place] = count
    return count


@helper
def _box(room: Room, s: int) -> Box:
    box = room.boxes[s]
    return box[0], box[1], box[2], box[3]


@helper
def _set_box(room: Room, s: int, y0: int, y1: int, x0: int, x1: int) -> None:
    box = room.boxes[s]
    box[0], box[1], box[2], box[3] = y0, y1, x0, x1
