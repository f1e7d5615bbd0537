"""Find the *readouts*: places whose content changes without moving, such as a score or a wall of bricks."""

import cv2
import numpy as np

from whyrl.atari.screens import UNKNOWN
from whyrl.objects.sample import Sample, centres, commonest

ANY_INK, NO_INK = 254, 253  # All that is drawn in a readout belongs to it, or only its scenery does.
TALLEST, TALLEST_DIGITS = 40, 24
TOP_MARGIN, BOTTOM_MARGIN = 34, 52  # Rows in which games put their panels.


def inks_of(sample: Sample) -> np.ndarray:
    """For each pixel, the colour of the figures that belong to its readout, or UNKNOWN outside all readouts."""
    occupied = sample.cover(sample.figures, sample.screen // 2) / len(sample.shown)
    played = _played_rows(sample, occupied)
    inks = _in_quiet_rows(sample, occupied, played)
    lasting = sample.placed[sample.stays[sample.placed_look] & sample.often & played[sample.placed["top"], 0]]
    for colour in np.unique(lasting["colour"]):
        turns = sample.cover(lasting[lasting["colour"] == colour])
        if turns.max() >= 2:  # Among the sprites, a readout is where looks that stay take turns, as digits do.
            zones = _zones(_grown(turns > 0, 1, 2), TALLEST_DIGITS)
            busy = np.bincount(zones[turns >= 2], minlength=zones.max() + 1) >= 32
            inks[busy[zones] & (zones > 0) & (inks == UNKNOWN)] = colour
    return inks


def _played_rows(sample: Sample, occupied: np.ndarray) -> np.ndarray:
    """`(rows, 1)`: where things travel. They turn up in many places that are mostly empty, or edge sideways."""
    placed, look = sample.placed, sample.placed_look
    roams = (sample.total(np.ones(len(placed))) >= 4)[look] & (occupied[centres(placed)] < 0.5)
    travels = ~sample.stays[look] & (roams | (sample.shifts_across & (placed["area"] >= 12)))
    return _grown(sample.cover(placed[travels]).max(1, keepdims=True) > 0, 2, 0)


def _in_quiet_rows(sample: Sample, occupied: np.ndarray, played: np.ndarray) -> np.ndarray:
    """The console draws a score in rows of its own, so whatever changes where nothing travels is a readout."""
    differs = sample.shown != commonest(sample.shown)
    changing = (differs & (differs.mean(2, keepdims=True) < 0.5)).any(0)
    rows = np.arange(len(played))[:, None]
    outside = ~(np.maximum.accumulate(played) & np.maximum.accumulate(played[::-1])[::-1])
    panel = outside & ((rows < TOP_MARGIN) | (rows >= len(rows) - BOTTOM_MARGIN))
    written = (changing | (panel & (occupied >= 0.5))) & ~played
    zones = _zones(_grown(written, 1, 4) & ~played, TALLEST)
    inks = np.full(zones.max() + 1, UNKNOWN, np.uint8)
    inks[zones[outside[:, 0]]] = NO_INK
    inks[zones[(occupied >= 0.8) | panel]] = ANY_INK
    inks[0] = UNKNOWN
    return np.asarray(inks[zones])


def _zones(mask: np.ndarray, tallest: int) -> np.ndarray:
    """The mask's pieces, numbered from 1, without those that are too tall."""
    _, zones, sizes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.where(sizes[:, cv2.CC_STAT_HEIGHT][zones.astype(np.int64)] <= tallest, zones, 0)


def _grown(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * rows + 1, 2 * columns + 1), np.uint8)) > 0
