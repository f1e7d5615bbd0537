"""Walks over a level, which is a flat array with its outer wall and `pitch` cells to a row.

Sets of tile types are bit masks. `work` has three rows as long as the level: distances, a queue
and region numbers.
"""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.games import WALL

DISTANCE, QUEUE, REGION = range(3)


def walled(tiles: np.ndarray) -> np.ndarray:
    """Levels `(N, rows, columns)` as flat grids."""
    grids = np.full((len(tiles), tiles.shape[1] + 2, tiles.shape[2] + 2), WALL, np.int8)
    grids[:, 1:-1, 1:-1] = tiles
    return grids.reshape(len(tiles), grids.shape[1] * grids.shape[2])


@kernel
def workspace(cells: int) -> np.ndarray:
    return np.empty((3, cells), np.int32)


@helper
def spread(grid: np.ndarray, pitch: int, start: int, blocked: int, wanted: int, work: np.ndarray) -> int:
    """Breadth first over cells whose distance is still -1, as far as the first wanted tile.

    Returns how many cells were reached; the queue lists them in order.
    """
    distance, queue = work[DISTANCE], work[QUEUE]
    distance[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        cell = queue[np.uint64(head)]
        if wanted >> grid[np.uint64(cell)] & 1:
            return head + 1
        head += 1
        for step in (-1, 1, -pitch, pitch):
            near = np.uint64(cell + step)
            if distance[near] < 0 and not blocked >> grid[near] & 1:
                distance[near], queue[np.uint64(tail)] = distance[np.uint64(cell)] + 1, near
                tail += 1
    return tail


@helper
def clear(row: np.ndarray) -> None:
    for cell in range(len(row)):
        row[cell] = -1


@kernel
def walk(grid: np.ndarray, pitch: int, start: int, blocked: int, wanted: int, work: np.ndarray) -> int:
    """The nearest cell that holds a wanted tile, or -1. Distances stay in `work`."""
    clear(work[DISTANCE])
    last = work[QUEUE, spread(grid, pitch, start, blocked, wanted, work) - 1]
    return int(last) if wanted >> grid[last] & 1 else -1


@kernel
def regions(grid: np.ndarray, pitch: int, blocked: int, work: np.ndarray) -> int:
    """The number of connected regions. Each cell's region, or -1, stays in `work`."""
    clear(work[DISTANCE])
    clear(work[REGION])
    count = 0
    for cell in range(len(grid)):
        if work[DISTANCE, cell] < 0 and not blocked >> grid[cell] & 1:
            for i in range(spread(grid, pitch, cell, blocked, 0, work)):
                work[REGION, work[QUEUE, i]] = count
            count += 1
    return count


@kernel
def farthest(grid: np.ndarray, pitch: int, start: int, work: np.ndarray) -> tuple[int, int]:
    """The first cell in reading order that is farthest from `start`, and how far. Needs and leaves distances at -1."""
    best, length = start, 0
    for i in range(spread(grid, pitch, start, 1 << WALL, 0, work)):
        cell = work[QUEUE, i]
        distance, work[DISTANCE, cell] = work[DISTANCE, cell], -1
        if distance > length or (distance == length and cell < best):
            best, length = cell, distance
    return best, length
