"""What an episode shows about a game: which looks move, which stay, and what is usual in each place."""

from typing import NamedTuple

import numpy as np

from whyrl.atari.screens import COLOURS, UNKNOWN
from whyrl.kernels.jit import kernel
from whyrl.objects.footage import Footage
from whyrl.objects.masks import pieces
from whyrl.objects.patches import Split, neighbours
from whyrl.objects.readouts import ANY_INK, SCENE_CHANGE, backdrops_of, inks_of
from whyrl.objects.sample import Sample, centres, commonest

# Roles. An item stays until it vanishes, and a crowd is many items of one look, such as pellets.
MOVING, SCENERY, ITEM, CROWD, READOUT, BACKDROP = range(6)
FIXED = (READOUT, BACKDROP)  # These are never gone, and are hidden with their usual look.
CROWD_SIZE = 16
SCORE_ROWS = 24  # What lies this near the top and stays is no item, though it may vanish.


class Survey(NamedTuple):
    """A *zone* is a readout or a backdrop."""

    looks: np.ndarray  # Sorted.
    roles: np.ndarray  # For each look.
    joins: np.ndarray  # For each look: is it usually part of a sprite of several colours?
    colour_joins: np.ndarray  # The same for each colour, for looks that were not seen.
    apart: np.ndarray  # For each two colours: are they those of different sprites?
    usual: np.ndarray  # The screen without sprites, or UNKNOWN.
    zones: np.ndarray  # For each pixel, the number of its zone from 1, or 0.
    boxes: np.ndarray  # For each zone: top, left, bottom, right, and its role.
    inks: np.ndarray  # For each pixel, the colour of the figures that belong to its readout.
    palette: np.ndarray


def survey(footage: Footage) -> Survey:
    sample = Sample(footage)
    inks = inks_of(sample)
    ink = inks[centres(sample.figures)]
    free = (ink != ANY_INK) & (ink != sample.figures["colour"])
    roles = _roles(sample, free)
    role = np.where(free, roles[sample.look], SCENERY)  # For each figure.

    of_patches = _roles_of_patches(sample, role)
    bare = _without_sprites(sample, of_patches)
    touches = np.concatenate(
        [_touching(split, own == MOVING) for split, own in zip(sample.splits, of_patches, strict=True)]
    )
    usual, readouts = commonest(bare), inks != UNKNOWN
    zones, boxes = _numbered({READOUT: readouts, BACKDROP: backdrops_of(bare, usual, readouts)})
    joins, colour_joins = _joining(sample, role == MOVING, touches)
    apart = _seen_together(sample, role == MOVING) & ~colour_joins & ~colour_joins[:, None]
    usual = _with_typical_zones(usual, bare, zones)
    return Survey(sample.looks, roles, joins, colour_joins, apart, usual, zones, boxes, inks, footage.film.palette)


def _roles_of_patches(sample: Sample, of_figures: np.ndarray) -> list[np.ndarray]:
    """For each screen. A patch that is no figure is scenery."""
    is_figure = [split.patches["figure"] for split in sample.splits]
    roles = np.full(sum(map(len, is_figure)), SCENERY)
    roles[np.concatenate(is_figure)] = of_figures
    return np.split(roles, np.cumsum([*map(len, is_figure)])[:-1])


def _without_sprites(sample: Sample, roles: list[np.ndarray]) -> np.ndarray:
    """Each frame with UNKNOWN in their place. What a sprite covers on one screen may show on the other."""
    bare = sample.shown.copy()
    for number, frame in enumerate(bare):
        first, second = (_blotted(*sample.splits[n][:2], roles[n] != SCENERY) for n in (2 * number, 2 * number + 1))
        np.copyto(frame, np.minimum(first, second), where=np.maximum(first, second) == UNKNOWN)
    return bare


def _numbered(masks: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """`Survey.zones` and `Survey.boxes`, from the places of each role."""
    zones = np.zeros(masks[READOUT].shape, np.int32)
    boxes: list[tuple[int, ...]] = []
    for role, mask in masks.items():
        labels, own = pieces(mask)
        zones[mask] = labels[mask] + len(boxes)
        boxes += [(*box, role) for box in own]
    return zones, np.array(boxes, np.int64).reshape(-1, 5)


def _roles(sample: Sample, free: np.ndarray) -> np.ndarray:
    """A look that stays is an item if it is seen to vanish, or is drawn like a sprite, as a key or a fruit is.

    In a colour that mostly moves, it is only a mover's pose for that place: a paddle cut off by the wall, say.
    """
    placed, colours, areas = sample.placed, sample.figures["colour"], sample.figures["area"] * free
    moving = np.bincount(colours, areas * ~sample.stays[sample.look], COLOURS)
    lively = moving > 0.3 * np.bincount(colours, areas, COLOURS)
    height, width = placed["bottom"] - placed["top"], placed["right"] - placed["left"]
    drawn = (width <= 8) & (height <= 24) & (placed["area"] >= 16) & (placed["area"] < 0.9 * height * width)
    item = sample.total((drawn | _vanishing(sample)) & (placed["top"] >= SCORE_ROWS)) > 0
    pose = sample.total(lively[placed["colour"]]) > 0
    many = sample.total(sample.often) >= CROWD_SIZE
    return np.select([~sample.stays, ~item, pose, many], [MOVING, SCENERY, MOVING, CROWD], ITEM).astype(np.uint8)


def _vanishing(sample: Sample) -> np.ndarray:
    """The placements that give way to bare ground while the scene remains."""
    placed, shown = sample.placed, sample.shown
    colour = shown[:, placed["top"], placed["anchor"]]
    there, bare = colour == placed["colour"], colour == placed["ground"]
    same_scene = np.count_nonzero(shown[:-1] != shown[1:], (1, 2)) < SCENE_CHANGE * shown[0].size
    was_there, vanishes = np.zeros((2, len(placed)), bool)
    for n in range(len(shown) - 2):  # Whatever takes it may cover it for a while.
        was_there = (was_there | there[n]) & same_scene[n]
        vanishes |= was_there & bare[n + 1] & bare[n + 2]
    return np.asarray(vanishes & sample.often)


def _with_typical_zones(usual: np.ndarray, bare: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """Each pixel's commonest colour would garble digits, so a zone gets its most typical real look."""
    usual, places = usual.copy(), np.flatnonzero(zones)
    numbers, looks = zones.ravel()[places], bare.reshape(len(bare), -1)[:, places]
    for number in np.unique(numbers):
        own, where = looks[:, numbers == number], places[numbers == number]
        typical = own[(own != usual.flat[where]).sum(1).argmin()]
        usual.flat[where] = np.where(typical == UNKNOWN, usual.flat[where], typical)
    return usual


def _touching(split: Split, moving: np.ndarray) -> np.ndarray:
    """For each moving patch, whether it touches a moving one of another colour."""
    first, second, _ = neighbours(split.runs.compress(moving[split.runs["patch"]]), 1).T
    colours, touches = split.patches["colour"], np.zeros(len(moving), bool)
    unlike = colours.take(first) != colours.take(second)
    touches[first[unlike]] = touches[second[unlike]] = True
    return np.asarray(touches[moving])


def _joining(sample: Sample, moving: np.ndarray, touches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two sprites touch now and then, and the colours of one sprite nearly always."""
    patches, look = sample.figures.compress(moving), sample.look[moving]
    colours, areas = patches["colour"], patches["area"]
    by_colour = np.bincount(colours, touches * areas, COLOURS) > 0.6 * np.bincount(colours, areas, COLOURS)
    counts = np.bincount(look, minlength=len(sample.looks))
    guess = np.zeros(len(sample.looks), bool)
    guess[sample.look] = by_colour[sample.figures["colour"]]
    by_look = np.bincount(look, touches, len(sample.looks)) > 0.9 * counts
    return guess | (by_look & (counts >= 24)), by_colour


def _seen_together(sample: Sample, moving: np.ndarray) -> np.ndarray:
    """Two colours are two ghosts, say, and not one that flashes, if they share some frames, and if each is seen on
    one screen with a twin: the same shape in another colour."""
    figures, screen = sample.figures.compress(moving), sample.screen[moving]
    order = np.lexsort((figures["shape"], screen))
    colours, has_twin = figures["colour"][order].astype(int), np.zeros(COLOURS, bool)
    twins = (np.diff(screen[order]) == 0) & (np.diff(figures["shape"][order]) == 0) & (np.diff(colours) != 0)
    has_twin[colours[:-1][twins]] = has_twin[colours[1:][twins]] = True
    seen = np.zeros((len(sample.shown), COLOURS), np.float32)
    seen[screen // 2, figures["colour"]] = has_twin[figures["colour"]]
    frames = seen.sum(0)
    return np.asarray(seen.T @ seen > np.maximum(frames, frames[:, None]) / 8)


@kernel
def _blotted(screen: np.ndarray, runs: np.ndarray, covered: np.ndarray) -> np.ndarray:
    blotted = screen.copy()
    for run in runs:
        if covered[run.patch]:
            blotted[run.row, run.left : run.right] = UNKNOWN
    return blotted
