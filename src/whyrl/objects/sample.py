"""Some frames from across a film, with their figures sorted by look and place.

A *look* is a patch's shape and colour, and a *placement* is a look in one place.
"""

import numpy as np

from whyrl.atari.screens import COLOURS, UNKNOWN, greys
from whyrl.kernels.jit import kernel
from whyrl.objects.footage import Footage
from whyrl.objects.patches import look_of
from whyrl.objects.tables import joined

FRAMES = 96
WHILE = 16  # Frames in which what moves at all has left its place.
OFTEN = 3  # Frames in which a placement is seen, if it is no passing one.


class Sample:
    """It has two `splits` and one picture `shown` for each frame, and arrays of three more lengths.

    For each figure: `figures`, `screen`, `look`.
    For each placement: `placed`, `placed_look`, `repeats`, `often`, `shifts_across`.
    For each look: `looks`, `stays`.
    """

    def __init__(self, footage: Footage) -> None:
        numbers = np.unique(np.linspace(0, len(footage) - 1, FRAMES).round().astype(int)).tolist()
        self.splits = [split for number in numbers for split in footage.splits(number)]
        screens = np.stack([split.screen for split in self.splits])
        self.shown = _brighter(screens, greys(footage.film.palette))  # What flickers is in it too.

        figures = [patches.compress(patches["figure"]) for *_, patches in self.splits]
        self.figures = joined(figures)
        self.screen = np.repeat(np.arange(len(figures)), [len(own) for own in figures])
        self.looks, self.look = np.unique(look_of(self.figures["shape"], self.figures["colour"]), return_inverse=True)

        places = (self.look << 20) + (self.figures["top"].astype(np.int64) << 10) + self.figures["left"]
        _, examples, placement = np.unique(places, return_index=True, return_inverse=True)
        self.placed, self.placed_look = self.figures.take(examples), self.look[examples]  # By look, then from the top.
        self.repeats = np.bincount(np.unique(placement * FRAMES + self.screen // 2) // FRAMES)
        self.often = self.repeats >= OFTEN
        self.shifts_across, shifts_down = _shifted(self.placed, self.placed_look)
        keeps_its_places = (self._share(self.often) >= 0.8) & (self._share(self.shifts_across | shifts_down) < 0.1)
        self.stays = keeps_its_places | self._still(footage, numbers)

    def _still(self, footage: Footage, numbers: list[int]) -> np.ndarray:
        """The looks that are still there a while later, in a colour that nearly always is.

        Bricks and the walls of a maze have ever new looks and places, but they do not move.
        """
        lasting = []
        for n, number in enumerate(numbers):
            then = number + WHILE if number + WHILE < len(footage) else max(0, number - WHILE)
            for _, runs, patches in self.splits[2 * n : 2 * n + 2]:
                lasting.append(_lasting(runs, patches, footage.frame(then).screens)[patches["figure"]])

        def shares(groups: np.ndarray) -> np.ndarray:
            return np.bincount(groups, np.concatenate(lasting)) / np.bincount(groups, self.figures["area"]).clip(1)

        in_still_colour = shares(self.figures["colour"])[self.placed["colour"]] >= 0.8
        return np.asarray((self.total(in_still_colour) > 0) & (shares(self.look) >= 0.7))

    def total(self, of_placements: np.ndarray) -> np.ndarray:
        """Summed for each look."""
        return np.bincount(self.placed_look, of_placements, len(self.looks))

    def cover(self, patches: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """For each pixel, how many patches have their box over it, or how many groups of successive ones."""
        return _cover(patches, np.arange(len(patches)) if groups is None else groups, *self.shown.shape[1:])

    def _share(self, marked: np.ndarray) -> np.ndarray:
        """For each look, the share of its sightings whose placement is marked."""
        return np.asarray(self.total(marked * self.repeats) / self.total(self.repeats))


def _brighter(screens: np.ndarray, shades: np.ndarray) -> np.ndarray:
    """For each pair of screens, each pixel's brighter colour."""
    first, shown = screens[::2].ravel(), screens[1::2].copy()
    differing = np.flatnonzero(first != shown.ravel())
    brighter = differing[shades[first[differing]] > shades[shown.ravel()[differing]]]
    shown.ravel()[brighter] = first[brighter]
    return shown


def centres(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (patches["top"] + patches["bottom"]) // 2, (patches["left"] + patches["right"]) // 2


def commonest(screens: np.ndarray) -> np.ndarray:
    """Each pixel's commonest colour other than UNKNOWN."""
    best, varies = screens[0].copy(), screens.min(0) != screens.max(0)
    best[varies] = _commonest(screens.reshape(len(screens), -1), np.flatnonzero(varies))
    return best


@kernel
def _commonest(screens: np.ndarray, places: np.ndarray) -> np.ndarray:
    best, counts = np.full(len(places), UNKNOWN, np.uint8), np.zeros(COLOURS, np.int32)
    for p in range(len(places)):
        counts[:], most = 0, 0
        for colour in screens[:, places[p]]:
            counts[colour] += 1
            if counts[colour] > most and colour != UNKNOWN:
                most, best[p] = int(counts[colour]), colour
    return best


@kernel
def _lasting(runs: np.ndarray, patches: np.ndarray, screens: np.ndarray) -> np.ndarray:
    """For each figure, how many of its pixels have its colour on either of another frame's screens."""
    counts = np.zeros(len(patches), np.int32)
    for run in runs:
        patch = patches[run.patch]
        if patch.figure:
            for x in range(run.left, run.right):
                counts[run.patch] += screens[0, run.row, x] == patch.colour or screens[1, run.row, x] == patch.colour
    return counts


@kernel
def _shifted(placed: np.ndarray, look: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which placements overlap another of the same look: one to the side, and one straight above or below."""
    across, down = np.zeros(len(placed), np.bool_), np.zeros(len(placed), np.bool_)
    for i in range(len(placed)):
        for j in range(i + 1, len(placed)):
            a, b = placed[i], placed[j]
            if look[j] != look[i] or b.top >= a.bottom:
                break
            if a.left == b.left:
                down[i] = down[j] = True
            elif abs(a.left - b.left) < a.right - a.left:
                across[i] = across[j] = True
    return across, down


@kernel
def _cover(patches: np.ndarray, groups: np.ndarray, rows: int, columns: int) -> np.ndarray:
    counts, last = np.zeros((rows, columns), np.int32), np.full((rows, columns), -1)
    for p in range(len(patches)):
        for y in range(patches[p].top, patches[p].bottom):
            for x in range(patches[p].left, patches[p].right):
                counts[y, x] += last[y, x] != groups[p]
                last[y, x] = groups[p]
    return counts
