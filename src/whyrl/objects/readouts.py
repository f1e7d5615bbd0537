"""Find the places whose content changes without moving.

A *readout* is one outside the play, such as a score. A *backdrop* is one within it, such as a wall of bricks.
"""

import numpy as np

from whyrl.atari.screens import UNKNOWN
from whyrl.objects.masks import grown, pieces
from whyrl.objects.sample import Sample, centres, commonest

ANY_INK = 254  # All that is drawn in such a readout belongs to it.
TALLEST, TALLEST_DIGITS = 40, 24
TOP_MARGIN, BOTTOM_MARGIN = 34, 52  # Rows in which games put their panels.
LASTING = 6  # Frames of a sample. In fewer, a change is only something that a sprite cut into.
SCENE_CHANGE = 0.08  # The share of pixels that differs between two rooms or levels.


def inks_of(sample: Sample) -> np.ndarray:
    """For each pixel, the colour of the figures that belong to its readout, or UNKNOWN outside all readouts."""
    occupied = sample.cover(sample.figures, sample.screen // 2) / len(sample.shown)
    travellers = _travellers(sample, occupied)
    played = grown(sample.cover(travellers).max(1, keepdims=True) > 0, 2, 0)  # For each row.
    rows = np.arange(len(played))[:, None]
    margins = (rows < TOP_MARGIN) | (rows >= len(rows) - BOTTOM_MARGIN)
    inks = _in_quiet_rows(sample, occupied, played, margins)
    lasting = sample.placed[sample.stays[sample.placed_look] & sample.often]
    lasting = lasting[(played & margins)[lasting["top"], 0]]
    for colour in np.unique(lasting["colour"]):
        turns = sample.cover(lasting[lasting["colour"] == colour])
        if turns.max() >= 2:
            digits = _digits(turns, sample.cover(travellers[travellers["colour"] == colour]))
            inks[digits & (inks == UNKNOWN)] = colour
    return inks


def backdrops_of(bare: np.ndarray, usual: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Where screens without their sprites differ from the usual one, in the same scene. `taken` places are left out."""
    differs = (bare != usual) & (bare != UNKNOWN) & ~taken
    same_scene = np.count_nonzero(differs, (1, 2)) < SCENE_CHANGE * usual.size
    changing = differs[same_scene].sum(0, np.uint8) >= LASTING
    return (_zones(grown(changing, 1, 2), TALLEST) > 0) & ~taken


def _travellers(sample: Sample, occupied: np.ndarray) -> np.ndarray:
    """The placements of what travels. It turns up in many places that are mostly empty, or edges sideways."""
    placed, look = sample.placed, sample.placed_look
    roams = (sample.total(np.ones(len(placed))) >= 4)[look] & (occupied[centres(placed)] < 0.5)
    return np.asarray(placed[~sample.stays[look] & (roams | (sample.shifts_across & (placed["area"] >= 12)))])


def _in_quiet_rows(sample: Sample, occupied: np.ndarray, played: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The console draws a score in rows of its own, so whatever changes above and below the play is a readout."""
    differs = sample.shown != commonest(sample.shown)
    changing = (differs & (differs.mean(2, keepdims=True) < 0.5)).any(0)
    outside = ~(np.maximum.accumulate(played) & np.maximum.accumulate(played[::-1])[::-1])
    quiet, panel = ~played & margins, outside & margins
    written = changing | (panel & (occupied >= 0.5))
    zones = _zones(grown(written & quiet, 1, 4) & quiet, TALLEST)
    inks = np.full(zones.max() + 1, UNKNOWN, np.uint8)
    inks[zones[(occupied >= 0.8) | panel]] = ANY_INK
    inks[0] = UNKNOWN
    return np.asarray(inks[zones])


def _digits(turns: np.ndarray, passing: np.ndarray) -> np.ndarray:
    """Among the sprites, a readout is where looks that stay take turns, and nothing of their colour comes by."""
    zones = _zones(grown(turns > 0, 1, 2), TALLEST_DIGITS)
    chosen = np.bincount(zones[turns >= 2], minlength=zones.max() + 1) >= 32
    chosen[zones[passing >= 2]] = chosen[0] = False
    return np.asarray(chosen[zones])


def _zones(mask: np.ndarray, tallest: int) -> np.ndarray:
    """The mask's pieces, numbered from 1, without those that are too tall."""
    zones, boxes = pieces(mask)
    heights = np.append(0, boxes[:, 2] - boxes[:, 0])
    return np.where(heights[zones] <= tallest, zones, 0)
