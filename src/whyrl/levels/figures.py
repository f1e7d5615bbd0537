"""The kernels of the blocks in `levels.blocks`. `levels.measure` compiles those that a game uses."""

import numpy as np

from whyrl.kernels.jit import helper
from whyrl.levels.walks import DISTANCE, QUEUE, STOPS, UNREACHED, among, clear, flood, tally, walk


def count(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    figures[0] = tally(grid, settings[0])


def difference(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    figures[0] = abs(tally(grid, settings[0]) - tally(grid, settings[1]))


def areas(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    passable, reached, found = settings[0], work[DISTANCE], 0
    clear(reached)
    for cell in range(len(grid)):
        if reached[cell] == UNREACHED and among(grid[cell], passable):
            flood(grid, pitch, cell, passable, reached, work[QUEUE])
            found += 1
    figures[0] = found


def walk_length(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    stops = settings[1:]
    visited, steps = walk(grid, pitch, settings[0], stops, work)
    figures[0] = steps if visited == len(stops) else 0


def partial_walk(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    """A walk that breaks off counts the steps so far, less one. The second figure is whether it got to its end."""
    stops = settings[1:]
    visited, steps = walk(grid, pitch, settings[0], stops, work)
    arrived = visited == len(stops)
    figures[0] = steps if arrived else max(steps - 1, 0)
    figures[1] = arrived


def distance(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    visited, steps = walk(grid, pitch, settings[0], settings[1:], work)
    rows, columns = len(grid) // pitch - 2, pitch - 2
    figures[0] = steps if visited == 2 else rows * columns


def longest_path(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    figures[0] = two_sweeps(grid, pitch, settings[0], work)[0]


@helper
def two_sweeps(grid: np.ndarray, pitch: int, passable: int, work: np.ndarray) -> tuple[int, int, int]:
    """The steps in the longest path that two sweeps of each area find, and its ends. With no area, those are cell 0."""
    first, second, queue = work[DISTANCE], work[STOPS], work[QUEUE]
    clear(first)
    clear(second)
    longest = longest_start = longest_end = 0
    for cell in range(len(grid)):
        if first[cell] == UNREACHED and among(grid[cell], passable):
            start = _farthest(grid, pitch, cell, passable, first, queue)
            end = _farthest(grid, pitch, start, passable, second, queue)
            if second[end] > longest or longest_start == 0:
                longest, longest_start, longest_end = second[end], start, end
    return longest, longest_start, longest_end


@helper
def _farthest(grid: np.ndarray, pitch: int, start: int, passable: int, steps: np.ndarray, queue: np.ndarray) -> int:
    """The first cell in reading order among those farthest from `start`."""
    place = flood(grid, pitch, start, passable, steps, queue) - 1
    best = queue[place]
    while place > 0 and steps[queue[place - 1]] == steps[best]:
        place -= 1
        best = min(best, queue[place])
    return int(best)
