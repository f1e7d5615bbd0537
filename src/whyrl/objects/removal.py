"""Preprocess again without some things, touching only the pixels of the input that they reach."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from whyrl.atari.screens import COLOURS, greys
from whyrl.core.preprocessing import SIZE, Pipeline
from whyrl.kernels.jit import helper, kernel


class Axis(NamedTuple):
    """A resize along one axis."""

    first: np.ndarray  # For each output, the first input that it reads,
    weights: np.ndarray  # and the weights from there on.
    reached: np.ndarray  # For each input, the first output that reads it and the one after the last.


class Lens(NamedTuple):
    """Any pipeline as `max over planes of resize(shades[plane, first screen, second screen])`.

    This is right to one grey level: OpenCV rounds in more places, and breaks ties by its float errors.
    """

    shades: np.ndarray
    down: Axis
    across: Axis


class Canvas(NamedTuple):
    """Some frames, and what `remove` needs to paint on them."""

    screens: np.ndarray  # `(frames, 2, rows, columns)`.
    scratch: np.ndarray  # A copy of them, between removals.
    paints: np.ndarray
    shades: np.ndarray  # Each frame's pixels of the input, or -1 where they were not needed yet.

    @staticmethod
    def of(screens: np.ndarray, paints: np.ndarray) -> "Canvas":
        return Canvas(screens, screens.copy(), paints, np.full((len(screens), SIZE, SIZE), -1, np.float32))


def lens(pipeline: Pipeline, palette: np.ndarray, rows: int, columns: int) -> Lens:
    first, second = np.broadcast_arrays(greys(palette)[:, None], greys(palette))
    if pipeline == "emulator-bilinear":
        return Lens(np.stack([first, second]), _axis(rows, cv2.INTER_LINEAR), _axis(columns, cv2.INTER_LINEAR))
    if pipeline == "emulator-grey":
        shades = np.maximum(first, second)
    else:
        shades = cv2.cvtColor(
            np.maximum(palette.repeat(COLOURS, 0), np.tile(palette, (COLOURS, 1)))[None], cv2.COLOR_RGB2GRAY
        )
    return Lens(shades.reshape(1, COLOURS, COLOURS), _axis(rows, cv2.INTER_AREA), _axis(columns, cv2.INTER_AREA))


@lru_cache(maxsize=16)
def _axis(size: int, interpolation: int) -> Axis:
    matrix = cv2.resize(np.eye(size, dtype=np.float32), (size, SIZE), interpolation=interpolation)
    reads = matrix > 1e-4
    taps = reads.sum(1).max()
    first = np.minimum(reads.argmax(1), size - taps)
    start = reads.argmax(0)
    weights = np.take_along_axis(matrix, first[:, None] + np.arange(taps), 1)
    return Axis(first, weights, np.stack([start, start + reads.sum(0)], 1))


@kernel
def remove(
    optics: Lens,
    canvas: Canvas,
    strokes: np.ndarray,
    bounds: np.ndarray,
    stacks: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    deltas: np.ndarray,
) -> int:
    """Fill in the arrays of `Changes`, as far as they have room, and return how many removals are done.

    Removal i has the frames `stacks[i]`, and applies `strokes[bounds[i]:bounds[i + 1]]`: each a screen's number and
    the start and stop of its paints.
    """
    screens, scratch, paints, shades = canvas
    depth, count = stacks.shape[1], 0
    touched = np.zeros((SIZE, SIZE), np.uint32)  # A bit for each frame of the stack.
    for i in range(len(stacks)):
        if count + SIZE * SIZE * depth > len(places):
            return i
        top, left, bottom, right = SIZE, SIZE, 0, 0
        for s in range(bounds[i], bounds[i + 1]):
            frame, slot = divmod(strokes[s, 0], 2)
            channels = 0
            for c in range(depth):
                channels |= (stacks[i, c] == frame) << c
            for p in range(strokes[s, 1], strokes[s, 2]):
                paint = paints[p]
                scratch[frame, slot, paint.row, paint.column] = paint.colour
                y0, y1 = optics.down.reached[paint.row, 0], optics.down.reached[paint.row, 1]
                x0, x1 = optics.across.reached[paint.column, 0], optics.across.reached[paint.column, 1]
                if y0 < y1 and x0 < x1:  # An input reaches at most two outputs each way.
                    touched[y0, x0] |= channels
                    touched[y0, x1 - 1] |= channels
                    touched[y1 - 1, x0] |= channels
                    touched[y1 - 1, x1 - 1] |= channels
                    top, left, bottom, right = min(top, y0), min(left, x0), max(bottom, y1), max(right, x1)
        for y in range(top, bottom):
            for x in range(left, right):
                if touched[y, x]:
                    for c in range(depth):
                        if touched[y, x] >> c & 1:
                            frame = stacks[i, c]
                            if shades[frame, y, x] < 0:
                                shades[frame, y, x] = _shade(optics, screens, frame, y, x)
                            delta = _shade(optics, scratch, frame, y, x) - shades[frame, y, x]
                            places[count], deltas[count] = (y * SIZE + x) * depth + c, delta
                            count += delta != 0
                    touched[y, x] = 0
        starts[i + 1] = count
        for s in range(bounds[i], bounds[i + 1]):
            frame, slot = divmod(strokes[s, 0], 2)
            for p in range(strokes[s, 1], strokes[s, 2]):
                y, x = paints[p].row, paints[p].column
                scratch[frame, slot, y, x] = screens[frame, slot, y, x]
    return len(stacks)


@helper
def _shade(optics: Lens, screens: np.ndarray, frame: int, y: int, x: int) -> float:
    down, across, brightest = optics.down, optics.across, np.float32(0)
    for plane in range(len(optics.shades)):
        total = np.float32(0)
        for i in range(down.weights.shape[1]):
            row = np.uint64(down.first[y] + i)
            for j in range(across.weights.shape[1]):
                column = np.uint64(across.first[x] + j)
                shade = optics.shades[plane, screens[frame, 0, row, column], screens[frame, 1, row, column]]
                total += down.weights[y, i] * across.weights[x, j] * shade
        brightest = max(brightest, total)
    return np.rint(brightest)
