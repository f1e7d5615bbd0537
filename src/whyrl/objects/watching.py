"""Find the things on each screen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from whyrl.core.preprocessing import Preprocessing
from whyrl.kernels.jit import kernel
from whyrl.objects.painting import PAINT, paint_out, paint_zones
from whyrl.objects.patches import HASH, Split, look_of, neighbours, root, unite
from whyrl.objects.readouts import ANY_INK
from whyrl.objects.survey import CROWD, ITEM, MOVING, SCENERY, Survey
from whyrl.objects.tables import first_rows
from whyrl.objects.things import THING, extend
from whyrl.objects.tracking import Tracker

SPRITE_WIDTH, SPRITE_GAP = 8, 6  # The console's sprites are 8 or 16 wide, and copies of one start 16 or more apart.
CROWD_CELL = 42  # A crowd is taken a square of this side at a time.


class Sighting(NamedTuple):
    """Of one screen."""

    screen: np.ndarray
    things: np.ndarray  # Those that move come first.
    paints: np.ndarray


class Watcher:
    """Takes a game's frames in order. It remembers what each pixel showed before something moved over it."""

    def __init__(self, survey: Survey, preprocessing: Preprocessing) -> None:
        self.survey, self._preprocessing = survey, preprocessing
        self._behind, self._tracker, self._time = survey.usual.copy(), Tracker(survey.apart), 0

    def see(self, splits: Iterable[Split]) -> list[Sighting]:
        """`splits` are a frame's two screens."""
        sightings = [_find_things(split, self.survey, self._behind) for split in splits]
        for slot, (_, things, _) in enumerate(sightings):
            movers = things[: np.count_nonzero(things["role"] == MOVING)]
            self._tracker.follow(movers, self._time + slot * self._preprocessing.gap)
        self._time += max(2, self._preprocessing.skip)
        return sightings

    def cut(self) -> None:
        """The next frame does not follow the last."""
        self._behind = self.survey.usual.copy()
        self._tracker.forget()


def _find_things(split: Split, survey: Survey, behind: np.ndarray) -> Sighting:
    """`behind` is brought up to date."""
    screen, runs, patches = split
    roles, joins = _roles(runs, patches, survey, behind)
    moving, foreground = roles == MOVING, roles != SCENERY
    pairs = neighbours(runs.compress(moving[runs["patch"]]), SPRITE_GAP)
    members = np.concatenate([moving.nonzero()[0], (roles >= ITEM).nonzero()[0]])
    owners, things = np.full(len(patches), -1), np.zeros(len(members) + len(survey.boxes), THING)
    found = _group(patches, roles, members, _joined(patches, pairs, joins), owners, things)
    paints, remembered = np.empty(2 * screen.size, PAINT), behind.copy()
    behind[:] = screen
    count = paint_out(screen, runs, patches, moving, foreground, owners, things[:found], remembered, behind, paints)
    zones, count = paint_zones(screen, survey, behind, things[found:], paints, count)
    return Sighting(screen, first_rows(things, found + zones), first_rows(paints, count))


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
def _joined(patches: np.ndarray, pairs: np.ndarray, joins: np.ndarray) -> np.ndarray:
    """For `root`: the sets of neighbouring patches that form one sprite."""
    parents = np.arange(len(patches))
    for n in range(len(pairs)):
        i, j, gap = pairs[n, 0], pairs[n, 1], pairs[n, 2]
        a, b = patches[i], patches[j]
        width = max(a.right, b.right) - min(a.left, b.left)
        if a.colour == b.colour:
            level = max(a.top, b.top) < min(a.bottom, b.bottom)
            together = gap <= 1 or width <= SPRITE_WIDTH * (2 if level else 1)
        else:
            together = gap <= 1 and joins[i] and joins[j]
        if together:
            unite(parents, i, j)
    return parents


@kernel
def _group(
    patches: np.ndarray,
    roles: np.ndarray,
    members: np.ndarray,
    parents: np.ndarray,
    owners: np.ndarray,
    things: np.ndarray,
) -> int:
    """Fill in the things and which one each patch belongs to, and return their number."""
    count = 0
    for p in members:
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
        extend(thing, patch.top, patch.left, patch.bottom, patch.right, patch.area)
        thing.track, thing.role, thing.shape = track, roles[p], thing.shape * HASH + patch.shape
        if patch.area > thing.main:
            thing.main, thing.colour = patch.area, patch.colour
    return count
