"""Some frames from across a film, with their figures sorted by look and place.

A *look* is a patch's shape and colour, and a *placement* is a look in one place.
"""

import cv2
import numpy as np

from whyrl.atari.screens import COLOURS, UNKNOWN, Film, greys
from whyrl.kernels.jit import kernel
from whyrl.objects.patches import find_patches, look_of

FRAMES = 96
OFTEN = 3  # Frames in which a placement is seen, if it is no passing one.


class Sample:
    def __init__(self, film: Film) -> None:
        numbers = np.unique(np.linspace(0, len(film) - 1, FRAMES).round().astype(int))
        self.screens = np.concatenate([film[number].screens for number in numbers])
        first, second = (
            _shaded(self.screens, greys(film.palette)).reshape(-1, 2, *self.screens.shape[1:]).swapaxes(0, 1)
        )
        self.shown = np.where(first > second, self.screens[::2], self.screens[1::2])  # What flickers is in it too.
        self.splits = [find_patches(screen) for screen in self.screens]

        figures = [patches[patches["figure"]] for _, patches in self.splits]
        self.figures = np.concatenate(figures)
        self.screen = np.repeat(np.arange(len(figures)), [len(own) for own in figures])
        self.looks, self.look = np.unique(look_of(self.figures["shape"], self.figures["colour"]), return_inverse=True)

        places = (self.look << 20) + (self.figures["top"].astype(np.int64) << 10) + self.figures["left"]
        _, examples, placement = np.unique(places, return_index=True, return_inverse=True)
        self.placed, self.placed_look = self.figures[examples], self.look[examples]  # By look, then from the top.
        self.repeats = np.bincount(np.unique(placement * FRAMES + self.screen // 2) // FRAMES)
        self.often = self.repeats >= OFTEN
        self.shifts_across, shifts_down = _shifted(self.placed, self.placed_look)
        self.stays = (self._share(self.often) >= 0.8) & (self._share(self.shifts_across | shifts_down) < 0.1)

    def total(self, of_placements: np.ndarray) -> np.ndarray:
        """Summed for each look."""
        return np.bincount(self.placed_look, of_placements, len(self.looks))

    def cover(self, patches: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """For each pixel, how many patches have their box over it, or how many groups of successive ones."""
        return _cover(patches, np.arange(len(patches)) if groups is None else groups, *self.shown.shape[1:])

    def _share(self, marked: np.ndarray) -> np.ndarray:
        """For each look, the share of its sightings whose placement is marked."""
        return np.asarray(self.total(marked * self.repeats) / self.total(self.repeats))


def _shaded(screens: np.ndarray, shades: np.ndarray) -> np.ndarray:
    return cv2.LUT(screens.reshape(len(screens), -1), shades)


def centres(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (patches["top"] + patches["bottom"]) // 2, (patches["left"] + patches["right"]) // 2


@kernel
def commonest(screens: np.ndarray) -> np.ndarray:
    """Each pixel's commonest colour other than UNKNOWN."""
    _, rows, columns = screens.shape
    best = np.full((rows, columns), UNKNOWN, np.uint8)
    for y in range(rows):
        counts, most = np.zeros((columns, COLOURS), np.uint8), np.zeros(columns, np.uint8)
        for n in range(len(screens)):
            for x in range(columns):
                colour = screens[n, y, x]
                counts[x, colour] += 1
                if counts[x, colour] > most[x] and colour != UNKNOWN:
                    most[x], best[y, x] = counts[x, colour], colour
    return best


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
