"""Find things in any image, from the images alone: they are where a state differs from what is usual there.

Images are `(rows, columns, channels)`, in any units.
"""

from bisect import bisect_left
from typing import NamedTuple

import cv2
import numpy as np

from whyrl.objects.lists import members_of
from whyrl.objects.masks import grown, pieces
from whyrl.objects.words import COLOUR_WORDS, colour_word

NOTICEABLE = 0.04  # Of the range of values.
OTHER_SCENE = 0.25  # Two states that differ in this share of their pixels show different scenes.
FEWEST = 3  # States that make a scene of their own.
MOST_PIECES = 48
CELLS = 4  # What differs over more than one cell's area is cut along a grid of this many cells each way.
WIDEST_MEDIAN = 255  # Pixels. OpenCV's counts overflow beyond it.
NOUNS, NOUN_SHARES = ("spot", "shape", "area"), (0.006, 0.04)  # Of the picture, between one noun and the next.
KINDS = [f"{word} {noun}" for word in (*COLOUR_WORDS, "bright", "dark") for noun in NOUNS]


class Piece(NamedTuple):
    kind: str
    box: tuple[int, int, int, int]


def median(states: np.ndarray) -> np.ndarray:
    """For each pixel, its channels in the state where it has its middle brightness, so that no colour is made up."""
    middle = np.argsort(states.sum(3), axis=0, kind="stable")[(len(states) - 1) // 2]
    return np.take_along_axis(states, middle[None, ..., None], 0)[0]


def box_of(places: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Round some flat places of a picture."""
    rows, columns = np.divmod(places, shape[1])
    return int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1


class Backdrops:
    """The usual look of each scene among some states, such as a game's day and its night."""

    def __init__(self, states: np.ndarray) -> None:
        self._low, self._range = states.min(), float(np.ptp(states)) or 1.0
        self._black, self._white = _extremes(states)
        self._usual, left = [], states
        while len(left) >= FEWEST:
            coarse = left[:, ::3, ::3]
            alike = np.stack([self._differs(coarse, state).mean((1, 2)) < OTHER_SCENE for state in coarse])
            scene = alike[alike.sum(1).argmax()]
            if scene.sum() < FEWEST:
                break
            self._usual.append(self._bare(left[scene]))
            left = left[~scene]
        self._usual = self._usual or [median(states)]

    def segment(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Piece]]:
        """What is usual behind the state, each pixel's piece or -1, and the pieces."""
        usual = min(self._usual, key=lambda each: self._differs(each[::3, ::3], state[::3, ::3]).sum())
        labels = self._labels(self._differs(state, usual))
        sizes = np.bincount(labels.ravel())
        sizes[0] = 0
        kept = np.argsort(-sizes, kind="stable")[: min(MOST_PIECES, np.count_nonzero(sizes))]
        numbers = np.full(len(sizes), -1)
        numbers[kept] = range(len(kept))
        labels = numbers[labels]
        return usual, labels, [self._piece(state, usual, places) for places in members_of(labels, len(kept))]

    def _differs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        channels = np.moveaxis(np.abs(a - b) > NOTICEABLE * self._range, -1, 0)
        return np.asarray(np.ascontiguousarray(channels).any(0))

    def _bare(self, states: np.ndarray) -> np.ndarray:
        """The median, without the slow things in it: those that stand out, and are wholly gone at times.

        A score's digits stand out too, but some digit is always there.
        """
        usual = median(states)
        shades = np.rint(255 * (usual.mean(2) - self._low) / self._range).astype(np.uint8)
        window = min(min(shades.shape) // 16 * 2 + 3, WIDEST_MEDIAN)
        around = cv2.medianBlur(shades, window) / 255 * self._range + self._low
        outstanding = np.abs(states.mean(3) - around) > NOTICEABLE * self._range
        labels, boxes = pieces(np.abs(usual.mean(2) - around) > NOTICEABLE * self._range)
        for label, (top, left, bottom, right) in enumerate(boxes.tolist(), 1):
            box = np.s_[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1]
            own = labels[box] == label
            near = grown(own)
            gone = outstanding[:, *box][:, near].sum(1) <= 0.1 * own.sum()
            if gone.any():
                usual[box][near] = median(states[:, *box][gone][:, None, near])[0]
        return usual

    def _labels(self, differs: np.ndarray) -> np.ndarray:
        """From 1. A piece takes in the pixels around it, where a resized sprite fades out."""
        count, labels = cv2.connectedComponents(differs.astype(np.uint8))
        labels = np.where(differs, labels, cv2.dilate(labels.astype(np.float32), np.ones((3, 3)))).astype(np.int64)
        rows, columns = (np.arange(size) * CELLS // size for size in labels.shape)
        large = np.bincount(labels.ravel()) > labels.size / CELLS**2
        large[0] = False
        return np.where(large[labels], count + rows[:, None] * CELLS + columns, labels)

    def _piece(self, state: np.ndarray, usual: np.ndarray, places: np.ndarray) -> Piece:
        rows, columns, channels = state.shape
        pixels, behind = (image[np.divmod(places, columns)] for image in (state, usual))
        word = "bright" if (pixels - behind).sum() > 0 else "dark"
        if channels == 3:
            colour = (pixels[np.abs(pixels - behind).sum(1).argmax()] - self._black) / (self._white - self._black)
            word = colour_word(*np.rint(255 * colour.clip(0, 1)).tolist())
        noun = NOUNS[bisect_left(NOUN_SHARES, len(places) / (rows * columns))]
        return Piece(f"{word} {noun}", box_of(places, state.shape))


def _extremes(states: np.ndarray) -> tuple[float, float]:
    """Black and white, in the states' units. Stretching a pale scene to those would give things other colours."""
    low, high = float(states.min()), float(states.max())
    if low >= 0 and high <= 1.001:
        return 0, 1
    if low >= 0 and high <= 255 and not (states % 1).any():
        return 0, 255
    return low, max(high, low + 1e-6)  # Standardised by the user, in a way that cannot be known.
