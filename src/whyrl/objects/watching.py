"""Find the things on each screen, and what lies behind them."""

from dataclasses import dataclass

import numpy as np

from whyrl.atari.screens import UNKNOWN
from whyrl.core.preprocessing import Preprocessing
from whyrl.kernels.jit import helper, kernel
from whyrl.objects.patches import BOX, HASH, Row, find_patches, flanks, look_of, neighbours, root, unite
from whyrl.objects.readouts import ANY_INK
from whyrl.objects.survey import CROWD, ITEM, MOVING, READOUT, SCENERY, Survey
from whyrl.objects.tracking import Tracker

THING = np.dtype(
    [
        ("track", np.int64),  # The same for one object on every screen.
        ("shape", np.int64),
        *BOX,
        ("area", np.int32),
        ("start", np.int32),  # Its paints are `area` in a row, from here.
        ("main", np.int32),  # The area of its largest patch, which gives it its colour.
        ("colour", np.uint8),
        ("role", np.uint8),
    ],
    align=True,
)
PAINT = np.dtype([("row", np.int16), ("column", np.int16), ("colour", np.uint8)], align=True)  # What hides a pixel.
SPRITE_WIDTH, SPRITE_GAP = 16, 6  # The console's sprites are 8 or 16 wide, and copies of one start 16 or more apart.
CROWD_CELL = 42  # A crowd is taken a square of this side at a time.


@dataclass
class Watcher:
    """Takes a game's frames in order. It remembers what each pixel showed before something moved over it."""

    survey: Survey
    preprocessing: Preprocessing

    def __post_init__(self) -> None:
        self._behind, self._tracker, self._time = self.survey.usual.copy(), Tracker(), 0

    def see(self, screens: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each of a frame's screens, its things and their paints."""
        found = [_find_things(screen, self.survey, self._behind) for screen in screens]
        for slot, (things, _) in enumerate(found):
            self._tracker.follow(things[: (things["role"] == MOVING).sum()], self._time + slot * self.preprocessing.gap)
        self._time += max(2, self.preprocessing.skip)
        return found

    def cut(self) -> None:
        """The next frame does not follow the last."""
        self._behind = self.survey.usual.copy()
        self._tracker.forget()


@kernel
def _find_things(screen: np.ndarray, survey: Survey, behind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that move come first."""
    runs, patches = find_patches(screen)
    roles, joins = _roles(runs, patches, survey, behind)
    owners, things = _group(runs, patches, roles, joins)
    paints = np.empty(2 * screen.size, PAINT)
    count = _paint_out(screen, runs, patches, roles, owners, things, behind, paints)
    readouts, count = _read(screen, survey, behind, paints, count)
    return np.concatenate((things, readouts)), paints[:count].copy()


@kernel
def _roles(runs: np.ndarray, patches: np.ndarray, survey: Survey, behind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's role, and whether it joins other colours.

    Scenery that a sprite cuts into has a look never seen before, but its pixels were there already.
    """
    new = np.zeros(len(patches), np.bool_)
    for run in runs:
        patch = patches[run.patch]
        if patch.figure and not new[run.patch]:
            for x in range(run.left, run.right):
                new[run.patch] |= behind[run.row, x] != patch.colour
    roles, joins = np.full(len(patches), SCENERY, np.uint8), np.zeros(len(patches), np.bool_)
    for p in range(len(patches)):
        patch = patches[p]
        ink = survey.inks[(patch.top + patch.bottom) // 2, (patch.left + patch.right) // 2]
        if not patch.figure or ink == ANY_INK or ink == patch.colour:
            continue
        look = look_of(patch.shape, patch.colour)
        at = int(np.searchsorted(survey.looks, look))
        role, joins[p] = MOVING, survey.colour_joins[patch.colour]
        if at < len(survey.looks) and survey.looks[at] == look:
            role, joins[p] = survey.roles[at], survey.joins[at]
        if role != MOVING or new[p]:
            roles[p] = role
    return roles, joins


@kernel
def _group(
    runs: np.ndarray, patches: np.ndarray, roles: np.ndarray, joins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which thing each patch belongs to, or -1, and the things."""
    parents, movers = np.arange(len(patches)), np.flatnonzero(roles == MOVING)
    for i, j, gap in neighbours(runs[roles[runs["patch"]] == MOVING], SPRITE_GAP):
        a, b = patches[i], patches[j]
        width = max(a.right, b.right) - min(a.left, b.left)
        if a.colour == b.colour:
            together = gap <= 1 or (width <= SPRITE_WIDTH and max(a.top, b.top) < min(a.bottom, b.bottom))
        else:
            together = gap <= 1 and joins[i] and joins[j]
        if together:
            unite(parents, i, j)
    owners, things, count = np.full(len(patches), -1), np.zeros(len(patches), THING), 0
    for p in np.concatenate((movers, np.flatnonzero(roles >= ITEM))):
        patch, first = patches[p], root(parents, p)
        owners[p], track = (count if first == p else owners[first]), 0
        if roles[p] != MOVING:  # Known by its colour and place.
            cell = CROWD_CELL if roles[p] == CROWD else 1
            track = -((np.int64(patch.colour) << 24) + (cell << 18) + (patch.top // cell << 9) + patch.left // cell)
            for t in range(count):
                if things[t].track == track:
                    owners[p] = t
        count = max(count, owners[p] + 1)
        thing = things[owners[p]]
        _extend(thing, patch.top, patch.left, patch.bottom, patch.right, patch.area)
        thing.track, thing.role, thing.shape = track, roles[p], thing.shape * HASH + patch.shape
        if patch.area > thing.main:
            thing.main, thing.colour = patch.area, patch.colour
    return owners, things[:count]


@helper
def _extend(thing: Row, top: int, left: int, bottom: int, right: int, area: int) -> None:
    if thing.area == 0:
        thing.top, thing.left = top, left
    thing.top, thing.left = min(thing.top, top), min(thing.left, left)
    thing.bottom, thing.right = max(thing.bottom, bottom), max(thing.right, right)
    thing.area += area


@kernel
def _paint_out(
    screen: np.ndarray,
    runs: np.ndarray,
    patches: np.ndarray,
    roles: np.ndarray,
    owners: np.ndarray,
    things: np.ndarray,
    behind: np.ndarray,
    paints: np.ndarray,
) -> int:
    """Fill in `paints`, bring `behind` up to date, and return the number of paints.

    Behind a mover is what was last seen there, unless the pixels beside it have changed since: then the scene has
    scrolled or changed colour. Failing that, and behind an item, is the nearest scenery in the row.
    """
    ends, count = np.empty(len(things), np.int64), 0
    for t in range(len(things)):
        things[t].start = ends[t] = count
        count += things[t].area
    moving, foreground, remembered = roles == MOVING, roles != SCENERY, behind.copy()
    behind[:] = screen
    for i in range(len(runs)):
        run, y = runs[i], runs[i].row
        owner, colour = owners[run.patch], patches[run.patch].colour
        if owner < 0:
            continue
        steady = False
        if moving[run.patch]:
            before, after = flanks(runs, moving, i)
            left, right = _facing(runs[before], run), _facing(runs[after], run)
            steady = before >= 0 and remembered[y, left] == screen[y, left] and remembered[y, right] == screen[y, right]
        before, after = flanks(runs, foreground, i)
        left, right = _facing(runs[before], run), _facing(runs[after], run)
        for x in range(run.left, run.right):
            hidden = remembered[y, x]
            if not steady or hidden in (colour, np.uint8(UNKNOWN)):
                nearest = left if abs(x - left) <= abs(x - right) else right
                hidden = screen[y, nearest] if before >= 0 else colour
            paint = paints[ends[owner]]
            paint.row, paint.column, paint.colour = y, x, hidden
            ends[owner] += 1
            if moving[run.patch]:
                behind[y, x] = hidden
    return count


@helper
def _facing(flank: Row, run: Row) -> int:
    """The column of `flank` that is nearest to `run`."""
    return flank.left if flank.left > run.left else flank.right - 1


@kernel
def _read(
    screen: np.ndarray, survey: Survey, behind: np.ndarray, paints: np.ndarray, count: int
) -> tuple[np.ndarray, int]:
    """The readouts that differ from their usual look. A row that differs for the most part shows another scene."""
    things, found, covered = np.zeros(len(survey.boxes), THING), 0, np.zeros(screen.shape, np.bool_)
    for p in range(count):
        covered[paints[p].row, paints[p].column] = True
    for number in range(len(survey.boxes)):
        thing, (top, left, bottom, right) = things[found], survey.boxes[number]
        start = count
        for y in range(top, bottom):
            if 2 * _differences(behind[y], survey.usual[y]) > screen.shape[1]:
                continue
            for x in range(left, right):
                usual, own = survey.usual[y, x], survey.readouts[y, x] == number + 1 and not covered[y, x]
                if own and usual != screen[y, x] and usual != UNKNOWN:
                    paints[count].row, paints[count].column, paints[count].colour = y, x, usual
                    thing.colour = screen[y, x]
                    count += 1
        if count > start:
            _extend(thing, top, left, bottom, right, count - start)
            thing.track, thing.shape, thing.role, thing.start = -1 - number, number, READOUT, start
            found += 1
    return things[:found], count


@helper
def _differences(a: np.ndarray, b: np.ndarray) -> int:
    count = 0
    for x in range(len(a)):
        count += a[x] != b[x] and b[x] != UNKNOWN
    return count
