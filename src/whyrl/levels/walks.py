"""Compiled walks over a level.

A `grid` is a level as a flat array, with a ring of `OUTSIDE` around it and `pitch` cells to a row. Sets of tiles are
bit masks. `work` is scratch space: a few int32 rows as long as the grid.
"""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.game import MAX_TILES

OUTSIDE = MAX_TILES  # It is in no set of tiles, so nothing counts it or walks on it.
DISTANCE, QUEUE, STOPS, STEPS = range(4)  # The rows of `work`.
UNREACHED = -1


def walled(tiles: np.ndarray) -> np.ndarray:
    """Levels `(N, rows, columns)` as grids."""
    grids = np.full((len(tiles), tiles.shape[1] + 2, tiles.shape[2] + 2), OUTSIDE, np.int8)
    grids[:, 1:-1, 1:-1] = tiles
    return grids.reshape(len(tiles), grids.shape[1] * grids.shape[2])


@kernel
def workspace(cells: int) -> np.ndarray:
    return np.empty((4, cells), np.int32)


@helper
def among(tile: int, tiles: int) -> int:
    return tiles >> tile & 1


@helper
def tally(grid: np.ndarray, tiles: int) -> int:
    total = 0
    for cell in range(len(grid)):
        total += among(grid[cell], tiles)
    return total


@helper
def clear(row: np.ndarray) -> None:
    for cell in range(len(row)):
        row[cell] = UNREACHED


@helper
def flood(grid: np.ndarray, pitch: int, start: int, passable: int, distance: np.ndarray, queue: np.ndarray) -> int:
    """Breadth first over the cells that are still unreached. Returns how many it reached, which `queue` lists."""
    distance[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        cell = queue[np.uint64(head)]  # Unsigned indices spare Numba the test for negative ones.
        head += 1
        for step in (-1, 1, -pitch, pitch):
            near = np.uint64(cell + step)
            if distance[near] == UNREACHED and among(grid[near], passable):
                distance[near] = distance[np.uint64(cell)] + 1
                queue[np.uint64(tail)] = near
                tail += 1
    return tail


@helper
def walk(grid: np.ndarray, pitch: int, passable: int, stops: np.ndarray, work: np.ndarray) -> tuple[int, int]:
    """The shortest walk by way of one tile of each stop in turn: how many stops it gets to, and in how many steps."""
    starts = 0
    for cell in range(len(grid)):
        if among(grid[cell], stops[0]):
            work[STOPS, starts], work[STEPS, starts] = cell, 0
            starts += 1
    if starts == 0:
        return 0, 0
    for visited in range(1, len(stops)):
        # The nearest of a middle stop need not be on the shortest walk, so all of them are found.
        enough = 1 if visited == len(stops) - 1 else tally(grid, stops[visited])
        steps = work[STEPS, 0]
        starts = _leg(grid, pitch, passable, stops[visited], starts, enough, work)
        if starts == 0:
            return visited, steps
    return len(stops), work[STEPS, 0]


@helper
def _leg(grid: np.ndarray, pitch: int, passable: int, wanted: int, starts: int, enough: int, work: np.ndarray) -> int:
    """Walk on from the cells in STOPS, each STEPS in already, and put the wanted cells there instead, nearest first."""
    distance, queue, stops, steps = work[DISTANCE], work[QUEUE], work[STOPS], work[STEPS]
    clear(distance)
    head = tail = joined = found = 0
    while found < enough and (head < tail or joined < starts):
        if joined < starts and (head == tail or steps[joined] <= distance[queue[head]]):
            cell = stops[joined]
            distance[cell] = steps[joined]
            joined += 1
        else:
            cell = queue[np.uint64(head)]
            head += 1
        onward = distance[np.uint64(cell)] + 1
        for step in (-1, 1, -pitch, pitch):
            near = np.uint64(cell + step)
            if distance[near] != UNREACHED or not among(grid[near], passable | wanted):
                continue
            distance[near] = onward
            if among(grid[near], wanted):
                stops[starts + found], steps[starts + found] = near, onward
                found += 1
            if among(grid[near], passable):
                queue[np.uint64(tail)] = near
                tail += 1
    for n in range(found):
        stops[n], steps[n] = stops[starts + n], steps[starts + n]
    return found
