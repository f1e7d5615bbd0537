"""How the connected areas of a level would fall apart or join, for every cell at once."""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.walks import UNREACHED, among, clear, flood


@kernel
def labels(grid: np.ndarray, pitch: int, passable: int) -> np.ndarray:
    """For each passable cell, the first cell of its area. The others are `UNREACHED`."""
    found, reached, queue = np.empty((3, len(grid)), np.int32)
    clear(found)
    clear(reached)
    for first in range(len(grid)):
        if reached[first] == UNREACHED and among(grid[first], passable):
            for place in range(flood(grid, pitch, first, passable, reached, queue)):
                found[queue[place]] = first
    return found


@kernel
def pieces(grids: np.ndarray, pitch: int, passable: int) -> np.ndarray:
    """For each passable cell, how many areas are left of its own without it. With two or more, it is a bottleneck."""
    found = np.zeros(grids.shape, np.int8)
    for n in range(len(grids)):
        work = np.zeros((4, grids.shape[1]), np.int32)
        for root in range(grids.shape[1]):
            if not work[0, root] and among(grids[n, root], passable):
                _depth_first(grids[n], pitch, passable, root, work, found[n])
    return found


@helper
def _depth_first(grid: np.ndarray, pitch: int, passable: int, root: int, work: np.ndarray, found: np.ndarray) -> None:
    """Hopcroft and Tarjan's walk. `highest` is the least depth that a cell's descendants can step to."""
    depths, highest, tried, stack = work[0], work[1], work[2], work[3]
    depth = depths[root] = highest[root] = 1
    stack[depth] = root
    while depth:
        cell = stack[depth]
        if tried[cell] < 4:
            near = cell + (-1, 1, -pitch, pitch)[tried[cell]]
            tried[cell] += 1
            if depths[near]:
                highest[cell] = min(highest[cell], depths[near])
            elif among(grid[near], passable):
                depth += 1
                stack[depth] = near
                depths[near] = highest[near] = depth
                found[near] = 1  # The piece that holds the root.
            continue
        depth -= 1
        if depth:
            parent = stack[depth]
            highest[parent] = min(highest[parent], highest[cell])
            found[parent] += highest[cell] >= depth
