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
    passable, longest = settings[0], 0
    first_sweep, second_sweep = work[DISTANCE], work[STOPS]
    clear(first_sweep)
    clear(second_sweep)
    for cell in range(len(grid)):
        if first_sweep[cell] == UNREACHED and among(grid[cell], passable):
            end = farthest(grid, pitch, cell, passable, first_sweep, work[QUEUE])
            other_end = farthest(grid, pitch, end, passable, second_sweep, work[QUEUE])
            longest = max(longest, second_sweep[other_end])
    figures[0] = longest


@helper
def farthest(grid: np.ndarray, pitch: int, start: int, passable: int, steps: np.ndarray, queue: np.ndarray) -> int:
    """The first cell in reading order among those farthest from `start`."""
    place = flood(grid, pitch, start, passable, steps, queue) - 1
    best = queue[place]
    while place > 0 and steps[queue[place - 1]] == steps[best]:
        place -= 1
        best = min(best, queue[place])
    return int(best)
