"""What an episode shows about a game: which looks move, which stay, and what is usual in each place.

A *look* is a patch's shape and colour, and a *placement* is a look in one place. A *readout* is a place whose content
changes without moving, such as a score.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from whyrl.atari.screens import COLOURS, UNKNOWN, Film, greys
from whyrl.kernels.jit import kernel
from whyrl.objects.patches import find_patches, look_of, neighbours

MOVING, SCENERY, ITEM, CROWD = range(4)  # Roles. An item stays until it vanishes; a crowd is many items, like pellets.
ANY_INK = 254
SAMPLES = 96
CROWD_SIZE = 16
SCENE_CHANGE = 0.08  # The share of pixels that differs between two rooms or levels.


class Survey(NamedTuple):
    looks: np.ndarray  # Sorted.
    roles: np.ndarray  # For each look.
    joins: np.ndarray  # For each look: is it usually part of a sprite of several colours?
    colour_joins: np.ndarray  # The same for each colour, for looks that were not seen.
    usual: np.ndarray  # The screen without what moves, or UNKNOWN.
    readouts: np.ndarray  # For each pixel, the number of its readout, or 0.
    boxes: np.ndarray  # For each readout: top, left, bottom, right.
    inks: np.ndarray  # For each pixel, the colour that belongs to its readout, or ANY_INK.
    palette: np.ndarray


@dataclass
class _Sightings:
    """The figures of the sampled screens, and how their looks and placements are numbered."""

    patches: np.ndarray
    screen: np.ndarray

    def __post_init__(self) -> None:
        patches = self.patches
        self.looks, self.look = np.unique(look_of(patches["shape"], patches["colour"]), return_inverse=True)
        places = (self.look << 20) + (patches["top"].astype(np.int64) << 10) + patches["left"]
        _, first, self.placement = np.unique(places, return_index=True, return_inverse=True)
        self.placed, self.placed_look = patches[first], self.look[first]  # Sorted by look, then from the top.
        in_frames = np.unique(self.placement * SAMPLES + self.screen // 2) // SAMPLES
        self.repeats = np.bincount(in_frames, minlength=len(first))

    def share(self, of_placements: np.ndarray) -> np.ndarray:
        """For each look, the share of its sightings whose placement is marked."""
        return np.asarray(self.total(of_placements * self.repeats) / self.total(self.repeats))

    def total(self, of_placements: np.ndarray) -> np.ndarray:
        return np.bincount(self.placed_look, of_placements, len(self.looks))


def survey(film: Film) -> Survey:
    frames = [film[n] for n in np.unique(np.linspace(0, len(film) - 1, SAMPLES).round().astype(int))]
    screens = np.concatenate([frame.screens for frame in frames])
    palette = film.palette
    split = [find_patches(screen) for screen in screens]
    figures = [patches[patches["figure"]] for _, patches in split]
    seen = _Sightings(np.concatenate(figures), np.repeat(np.arange(len(screens)), [len(f) for f in figures]))
    shown = np.stack([_brighter(frame.screens, greys(palette)) for frame in frames])

    across, down = _shifted(seen.placed, seen.placed_look)
    stays = (seen.share(seen.repeats >= 3) >= 0.8) & (seen.share(across | down) < 0.1)
    inks = _inks(seen, stays, across, shown)
    _, readouts, sizes, _ = cv2.connectedComponentsWithStats((inks != UNKNOWN).astype(np.uint8))
    boxes = np.array([(y, x, y + height, x + width) for x, y, width, height, _ in sizes[1:]], np.int64).reshape(-1, 4)
    rows, columns = _centres(seen.patches)
    ink = inks[rows, columns]
    free = (ink != ANY_INK) & (ink != seen.patches["colour"])
    roles = _roles(seen, stays, free, shown)
    moving = free & (roles[seen.look] == MOVING)

    bare, touching, start = screens.copy(), [], 0
    for screen, (runs, patches), own in zip(bare, split, figures, strict=True):
        covered = np.zeros(len(patches), bool)
        covered[patches["figure"]] = moving[start : start + len(own)]
        _blot(screen, runs, covered)
        touching.append(_touching(runs[covered[runs["patch"]]], patches)[covered])
        start += len(own)
    pairs = bare.reshape(len(frames), 2, *shown.shape[1:])
    usual = _usual(np.where(pairs.max(1) == UNKNOWN, pairs.min(1), shown), readouts)
    joins, colour_joins = _joining(seen, moving, np.concatenate(touching))
    return Survey(seen.looks, roles, joins, colour_joins, usual, readouts, boxes, inks, palette)


def _roles(seen: _Sightings, stays: np.ndarray, free: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """A look that stays is an item if somewhere it gives way to bare ground while the scene remains,
    or if it is drawn like a sprite, as a key or a fruit is.

    In a colour that mostly moves, it is only a mover's pose for that place: a paddle cut off by the wall, say.
    """
    placed, colours, areas = seen.placed, seen.patches["colour"], seen.patches["area"] * free
    lively = np.bincount(colours, areas * ~stays[seen.look], COLOURS) > 0.3 * np.bincount(colours, areas, COLOURS)
    pose = seen.total(lively[placed["colour"]]) > 0
    colour = shown[:, placed["top"], placed["anchor"]]
    there, bare = colour == placed["colour"], colour == placed["ground"]
    same_scene = (shown[:-2] != shown[1:-1]).mean((1, 2)) < SCENE_CHANGE
    goes = (there[:-2] & bare[1:-1] & bare[2:] & same_scene[:, None]).any(0)
    vanishes = seen.total(goes & (seen.repeats >= 3)) > 0
    height, width = placed["bottom"] - placed["top"], placed["right"] - placed["left"]
    drawn = (width <= 8) & (height <= 24) & (placed["area"] >= 16) & (placed["area"] < 0.8 * height * width)
    vanishes |= seen.total(drawn) > 0
    many = seen.total(seen.repeats >= 3) >= CROWD_SIZE
    return np.select([~stays, ~vanishes, pose, many], [MOVING, SCENERY, MOVING, CROWD], ITEM).astype(np.uint8)


def _inks(seen: _Sightings, stays: np.ndarray, across: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The console draws a score in rows of its own, so whatever changes in rows where nothing travels is a readout.

    Among the sprites, a readout is a place where several looks that stay take turns.
    """
    placed, size = seen.placed, shown.shape[1:]
    occupied = _cover(seen.patches, seen.screen // 2, *size) / len(shown)
    roams = (seen.total(np.ones(len(placed))) >= 4)[seen.placed_look] & (occupied[_centres(placed)] < 0.5)
    travels = ~stays[seen.placed_look] & (roams | (across & (placed["area"] >= 12)))
    played = _grown(_cover(placed[travels], np.arange(travels.sum()), *size).max(1, keepdims=True) > 0, 2, 0)[:, 0]

    differs = shown != _commonest(shown)
    changing = (differs & (differs.mean(2, keepdims=True) < 0.5)).any(0)
    outside = ~(np.maximum.accumulate(played) & np.maximum.accumulate(played[::-1])[::-1])[:, None]
    written = (changing | (outside & (occupied >= 0.5))) & ~played[:, None]
    _, zones = cv2.connectedComponents((_grown(written, 1, 4) & ~played[:, None]).astype(np.uint8))
    kept = np.unique(zones[(occupied >= 0.8) | outside])
    inks = np.where(np.isin(zones, kept[kept > 0]), ANY_INK, UNKNOWN).astype(np.uint8)

    lasting = placed[stays[seen.placed_look] & (seen.repeats >= 3) & played[placed["top"]]]
    for colour in np.unique(lasting["colour"]):
        own = lasting[lasting["colour"] == colour]
        turns = _cover(own, np.arange(len(own)), *size)
        if turns.max() >= 2:
            count, zones, sizes, _ = cv2.connectedComponentsWithStats(_grown(turns > 0, 1, 2).astype(np.uint8))
            zones = zones.astype(np.int64)
            kept = (np.bincount(zones[turns >= 2], minlength=count) >= 32) & (sizes[:, cv2.CC_STAT_HEIGHT] <= 24)
            inks[kept[zones] & (inks == UNKNOWN)] = colour
    return inks


def _usual(bare: np.ndarray, readouts: np.ndarray) -> np.ndarray:
    """Each pixel's commonest colour. That would garble digits, so a readout gets its most typical real look."""
    usual = _commonest(bare)
    places = np.flatnonzero(readouts)
    numbers, looks = readouts.ravel()[places], bare.reshape(len(bare), -1)[:, places]
    for number in np.unique(numbers):
        own, where = looks[:, numbers == number], places[numbers == number]
        typical = own[(own != usual.flat[where]).sum(1).argmin()]
        usual.flat[where] = np.where(typical == UNKNOWN, usual.flat[where], typical)
    return usual


def _touching(runs: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Which patches touch one of another colour."""
    pairs, touches = neighbours(runs, 1)[:, :2], np.zeros(len(patches), bool)
    colours = patches["colour"][pairs]
    touches[pairs[colours[:, 0] != colours[:, 1]]] = True
    return touches


def _joining(seen: _Sightings, moving: np.ndarray, touches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two sprites touch now and then, and the colours of one sprite nearly always."""
    patches, look = seen.patches[moving], seen.look[moving]
    colours, areas = patches["colour"], patches["area"]
    by_colour = np.bincount(colours, touches * areas, COLOURS) > 0.6 * np.bincount(colours, areas, COLOURS)
    counts = np.bincount(look, minlength=len(seen.looks))
    guess = np.zeros(len(seen.looks), bool)
    guess[seen.look] = by_colour[seen.patches["colour"]]
    by_look = np.bincount(look, touches, len(seen.looks)) > 0.9 * counts
    return guess | (by_look & (counts >= 24)), by_colour


def _brighter(screens: np.ndarray, shades: np.ndarray) -> np.ndarray:
    first, second = (cv2.LUT(screen, shades) for screen in screens)
    return np.where(first > second, screens[0], screens[1])


def _centres(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (patches["top"] + patches["bottom"]) // 2, (patches["left"] + patches["right"]) // 2


def _grown(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * rows + 1, 2 * columns + 1), np.uint8)) > 0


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
    """For each pixel, how many groups have a box over it. A group's patches follow each other."""
    counts, last = np.zeros((rows, columns), np.int32), np.full((rows, columns), -1)
    for p in range(len(patches)):
        for y in range(patches[p].top, patches[p].bottom):
            for x in range(patches[p].left, patches[p].right):
                counts[y, x] += last[y, x] != groups[p]
                last[y, x] = groups[p]
    return counts


@kernel
def _commonest(screens: np.ndarray) -> np.ndarray:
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
def _blot(screen: np.ndarray, runs: np.ndarray, covered: np.ndarray) -> None:
    for run in runs:
        if covered[run.patch]:
            screen[run.row, run.left : run.right] = UNKNOWN
