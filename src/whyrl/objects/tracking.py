"""Follow moving things from screen to screen, also while they flicker or change colour."""

import math

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.objects.tables import BOX, Row

TRACK = np.dtype(
    [
        *((name, np.int64) for name in ("number", "seen", "area", "colour")),
        *BOX,
        *((name, np.float32) for name in ("down", "across")),  # Pixels for each of the emulator's screens.
    ]
)
PATIENCE = 16  # Screens for which a thing may be out of sight.
NEVER = 1e9


class Tracker:
    """`apart` says for each two colours whether a thing of one never turns the other."""

    def __init__(self, apart: np.ndarray) -> None:
        self._apart = apart
        self._tracks, self._count, self._time = np.zeros(0, TRACK), 0, 0

    def follow(self, things: np.ndarray, time: int) -> None:
        """Set the `track` of each thing. `time` counts the emulator's screens."""
        oldest = min(time - PATIENCE, self._time - 1)
        after = np.zeros(len(self._tracks) + len(things), TRACK)
        costs = _costs(self._tracks, things, self._apart, time).ravel()
        possible = (costs < NEVER).nonzero()[0]
        pairs = possible[costs[possible].argsort(kind="stable")]
        size, self._count = _follow(self._tracks, things, pairs, after, time, oldest, self._count)
        self._tracks = after[:size]
        self._time = time

    def forget(self) -> None:
        self._tracks = self._tracks[:0]


@kernel
def _costs(tracks: np.ndarray, things: np.ndarray, apart: np.ndarray, time: int) -> np.ndarray:
    costs = np.empty((len(things), len(tracks)), np.float32)
    for i in range(len(things)):
        for j in range(len(tracks)):
            costs[i, j] = _cost(tracks[j], things[i], apart, time)
    return costs


@kernel
def _follow(
    tracks: np.ndarray, things: np.ndarray, pairs: np.ndarray, after: np.ndarray, time: int, oldest: int, count: int
) -> tuple[int, int]:
    """Fill in the tracks `after`. Returns their number, and how many there have ever been.

    The `pairs` of thing and track match in order. A leftover that overlaps a track of its colour was cut off from it.
    """
    owners, taken = np.full(len(things), -1), np.zeros(len(tracks), np.bool_)
    for pair in pairs:
        i, j = divmod(pair, len(tracks))
        if owners[i] < 0 and not taken[j]:
            owners[i], taken[j] = j, True
    size = 0
    for i in range(len(things)):
        thing, track = things[i], after[size]
        if owners[i] >= 0:
            old = tracks[owners[i]]
            down, across = _step(old, thing)
            track.number, track.down, track.across = old.number, down / (time - old.seen), across / (time - old.seen)
        else:
            whole = _cut_from(tracks, taken, thing)
            if whole >= 0:
                thing.track = tracks[whole].number
                continue
            track.number, count = count, count + 1
        thing.track, track.seen, track.area, track.colour = track.number, time, thing.area, thing.colour
        track.top, track.left, track.bottom, track.right = thing.top, thing.left, thing.bottom, thing.right
        size += 1
    for j in range(len(tracks)):
        if not taken[j] and tracks[j].seen >= oldest:
            after[size] = tracks[j]
            size += 1
    return size, count


@helper
def _step(track: Row, thing: Row) -> tuple[float, float]:
    down = (thing.top + thing.bottom - track.top - track.bottom) / 2
    return down, (thing.left + thing.right - track.left - track.right) / 2


@helper
def _cost(track: Row, thing: Row, apart: np.ndarray, time: int) -> float:
    """How unlike its track a thing is, in pixels."""
    elapsed, (down, across) = time - track.seen, _step(track, thing)
    moved, size = math.hypot(down, across), max(thing.bottom - thing.top, thing.right - thing.left)
    if moved > min(6 + 6 * elapsed, 30) + min(size, 16):
        return NEVER
    astray = min(moved + 1, math.hypot(down - track.down * elapsed, across - track.across * elapsed))
    growth = max(thing.area, track.area) / min(thing.area, track.area)
    if thing.colour == track.colour:
        if growth > 5 and not _overlap(track, thing) and thing.left != track.left:
            return NEVER
        return astray + 3 * min(growth, 4) + elapsed / 2
    if apart[track.colour, thing.colour] or growth > 1.6 or astray > 4 + min(elapsed, 4):
        return NEVER
    return astray + 3 * growth + elapsed / 2 + 20


@helper
def _overlap(a: Row, b: Row) -> bool:
    return max(a.top, b.top) < min(a.bottom, b.bottom) and max(a.left, b.left) < min(a.right, b.right)


@helper
def _cut_from(tracks: np.ndarray, taken: np.ndarray, thing: Row) -> int:
    for j in range(len(tracks)):
        track = tracks[j]
        if taken[j] and track.colour == thing.colour and 3 * thing.area < track.area and _overlap(track, thing):
            return j
    return -1
