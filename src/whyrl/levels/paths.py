"""The cells behind a statistic, which the checklist points at. The figures themselves come from `levels.walks`."""

import heapq
from collections.abc import Mapping, Sequence, Set

import numpy as np

from whyrl.levels.game import Cell, Tiles

Reached = dict[Cell, tuple[int, Cell]]  # The steps to each cell, and the cell before it. A start is its own.


def holding(tiles: np.ndarray, kinds: Tiles) -> list[Cell]:
    """The cells that hold any of these tiles, in reading order."""
    rows, columns = np.nonzero((tiles[..., None] == kinds).any(2))
    return list(zip(rows.tolist(), columns.tolist(), strict=True))


def _neighbours(cell: Cell) -> tuple[Cell, ...]:
    row, column = cell
    return (row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)


def reach(starts: Mapping[Cell, int], passable: Set[Cell], ends: Set[Cell] = frozenset()) -> Reached:
    """Walk from `starts`, which may be some steps in already. A walk may stop on `ends` even if they are solid."""
    reached: Reached = {}
    queue = sorted((steps, cell, cell) for cell, steps in starts.items())
    while queue:
        steps, cell, before = heapq.heappop(queue)
        if cell in reached:
            continue
        reached[cell] = steps, before
        if cell not in passable and cell not in starts:
            continue
        for near in _neighbours(cell):
            if near not in reached and (near in passable or near in ends):
                heapq.heappush(queue, (steps + 1, near, cell))
    return reached


def areas(tiles: np.ndarray, kinds: Tiles) -> list[list[Cell]]:
    """The connected groups of these tiles, largest first."""
    cells = holding(tiles, kinds)
    left, found = set(cells), []
    for first in cells:
        if first not in left:
            continue
        left.remove(first)
        area = [first]
        for cell in area:  # It grows on the way.
            joined = left.intersection(_neighbours(cell))
            left -= joined
            area += joined
        found.append(sorted(area))
    return sorted(found, key=len, reverse=True)


def walk(tiles: np.ndarray, stops: Sequence[Tiles], passable: Tiles) -> tuple[list[Cell], int]:
    """The shortest walk by way of one tile of each stop in turn, as far as it goes, and how many stops it visits."""
    ground = set(holding(tiles, passable))
    starts = dict.fromkeys(holding(tiles, stops[0]), 0)
    if not starts:
        return [], 0
    legs = []
    for stop in stops[1:]:
        ends = set(holding(tiles, stop))
        reached = reach(starts, ground, ends)
        if ends.isdisjoint(reached):
            break
        legs.append(reached)
        starts = {cell: reached[cell][0] for cell in sorted(ends) if cell in reached}
    cells = [min(starts, key=starts.__getitem__)]
    for reached in reversed(legs):
        cells += way_back(reached, cells[-1])[1:]
    return cells[::-1], len(legs) + 1


def way_back(reached: Reached, cell: Cell) -> list[Cell]:
    """The cells from this one to the start that reached it."""
    cells = [cell]
    while reached[cells[-1]][1] != cells[-1]:
        cells.append(reached[cells[-1]][1])
    return cells
