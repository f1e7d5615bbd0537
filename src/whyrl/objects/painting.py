"""What each thing's pixels would show without it."""

import numpy as np

from whyrl.atari.screens import UNKNOWN
from whyrl.kernels.jit import helper, kernel
from whyrl.objects.patches import flanks
from whyrl.objects.readouts import SCENE_CHANGE
from whyrl.objects.survey import BACKDROP, Survey
from whyrl.objects.tables import Row
from whyrl.objects.things import extend

PAINT = np.dtype([("row", np.int16), ("column", np.int16), ("colour", np.uint8)], align=True)  # What hides a pixel.


@kernel
def paint_out(
    screen: np.ndarray,
    runs: np.ndarray,
    patches: np.ndarray,
    moving: np.ndarray,
    foreground: np.ndarray,
    owners: np.ndarray,
    things: np.ndarray,
    remembered: np.ndarray,
    behind: np.ndarray,
    paints: np.ndarray,
) -> int:
    """Fill in `paints`, take the movers out of `behind`, and return the number of paints.

    Behind a mover is what was last seen there, unless the pixels beside it have changed since: then the scene has
    scrolled or changed colour. Failing that, and behind an item, is the scenery beside it in the row.
    """
    ends, count = np.empty(len(things), np.int64), 0
    for t in range(len(things)):
        things[t].start = ends[t] = count
        count += things[t].area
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
                hidden = _beside(screen, things[owner], y, x, left, right) if before >= 0 else colour
            paint = paints[ends[owner]]
            paint.row, paint.column, paint.colour = y, x, hidden
            ends[owner] += 1
            if moving[run.patch]:
                behind[y, x] = hidden
    return count


@helper
def _beside(screen: np.ndarray, thing: Row, y: int, x: int, left: int, right: int) -> int:
    """The colour at column `left` or `right`: the one that also lies above or below the thing, or else the nearer."""
    near, far = screen[y, left], screen[y, right]
    if abs(x - left) > abs(x - right):
        near, far = far, near
    above, below = screen[max(thing.top - 1, 0), x], screen[min(thing.bottom, len(screen) - 1), x]
    return far if far in (above, below) and near not in (above, below) else near


@helper
def _facing(flank: Row, run: Row) -> int:
    """The column of `flank` that is nearest to `run`."""
    return flank.left if flank.left > run.left else flank.right - 1


@kernel
def paint_zones(
    screen: np.ndarray, survey: Survey, behind: np.ndarray, things: np.ndarray, paints: np.ndarray, count: int
) -> tuple[int, int]:
    """Fill in the zones that differ from their usual look. Returns their number, and the new number of paints.

    Another scene's backdrops are not known. A readout outlasts scenes, unless most of its row differs.
    """
    found, covered = 0, np.zeros(screen.shape, np.bool_)
    for p in range(count):
        covered[paints[p].row, paints[p].column] = True
    differences, total = np.empty(len(screen), np.int64), 0
    for y in range(len(screen)):
        differences[y] = _differences(behind[y], survey.usual[y])
        total += differences[y]
    for number in range(len(survey.boxes)):
        thing, start, (top, left, bottom, right, role) = things[found], count, survey.boxes[number]
        if role == BACKDROP and total > 2 * SCENE_CHANGE * screen.size:
            continue
        for y in range(top, bottom):
            if role != BACKDROP and 2 * differences[y] > screen.shape[1]:
                continue
            for x in range(left, right):
                usual, own = survey.usual[y, x], survey.zones[y, x] == number + 1 and not covered[y, x]
                if own and usual != screen[y, x] and usual != UNKNOWN:
                    paints[count].row, paints[count].column, paints[count].colour = y, x, usual
                    thing.colour = screen[y, x]
                    count += 1
        if count > start:
            extend(thing, top, left, bottom, right, count - start)
            thing.track, thing.shape, thing.role, thing.start = -1 - number, number, role, start
            found += 1
    return found, count


@helper
def _differences(a: np.ndarray, b: np.ndarray) -> int:
    count = 0
    for x in range(len(a)):
        count += a[x] != b[x] and b[x] != UNKNOWN
    return count
