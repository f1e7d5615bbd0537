"""gym-pcgrl's Sokoban solver, move for move: breadth first, then three best-first searches.

A node is the player's cell, a layout and a depth. A layout is the ordered crates' cells, then
their distance from the targets, a hash, and the number of targets that they cover.
"""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.game import WALL
from whyrl.levels.games.sokoban import CRATE, TARGET
from whyrl.levels.solvers.board import lay_out

NODES = 5000  # Taken off the queue in each search.
FULL_SEARCH_CRATES = 32  # With more crates, fewer nodes are tried, so that the time stays bounded.
DISTANCE, HASH, COVERED = -3, -2, -1
PLAYER, LAYOUT, DEPTH, PRIORITY = range(4)
SLOTS = 16384


def solve(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    board, player, crates = lay_out(grid)
    if crates:
        figures[0], figures[1] = _solve(board, pitch, player, crates)
    else:
        rows, columns = len(grid) // pitch - 2, pitch - 2
        figures[0], figures[1] = rows * columns * (rows + columns), 0


@kernel
def _solve(grid: np.ndarray, pitch: int, player: int, crates: int) -> tuple[int, int]:
    """(0, moves) for a win, or else (the least distance seen in the last search, 0)."""
    limit = max(1, min(NODES, NODES * FULL_SEARCH_CRATES**2 // crates**2))
    nodes, layouts = np.empty((4 * limit + 1, 4), np.int32), np.empty((4 * limit + 2, crates + 3), np.int32)
    heap, seen = np.empty(len(nodes), np.int32), np.empty(SLOTS, np.int32)
    targets, dead = np.empty((crates, 3), np.int32), np.zeros(len(grid), np.bool_)
    found = placed = 0
    for cell in range(len(grid)):
        if grid[cell] == TARGET:
            targets[found, 0], targets[found, 1] = divmod(cell, pitch)
            found += 1
        elif grid[cell] == CRATE:
            layouts[0, placed] = cell
            placed += 1
    _mark_dead(grid, pitch, dead)
    _describe(layouts[0], grid, pitch, targets)
    nodes[0, PLAYER], nodes[0, LAYOUT], nodes[0, DEPTH], nodes[0, PRIORITY] = player, 0, 0, 0
    for depth_weight in (-1, 2, 1, 0):  # In halves; -1 is breadth first.
        least, moves, exhausted = _search(grid, pitch, dead, targets, nodes, layouts, heap, seen, depth_weight, limit)
        if moves or exhausted:  # Once one search has seen every state, the others would see the same.
            break
    return least, moves


@helper
def _search(
    grid: np.ndarray,
    pitch: int,
    dead: np.ndarray,
    targets: np.ndarray,
    nodes: np.ndarray,
    layouts: np.ndarray,
    heap: np.ndarray,
    seen: np.ndarray,
    depth_weight: int,
    limit: int,
) -> tuple[int, int, bool]:
    for slot in range(SLOTS):
        seen[slot] = -1
    made, layouts_made, least, heap[0] = 1, 1, layouts[0, DISTANCE], 0
    for taken in range(limit):
        if taken == made:
            return least, 0, True
        node = taken if depth_weight < 0 else _pop(heap, made - taken, nodes)
        layout = layouts[nodes[node, LAYOUT]]
        if layout[COVERED] == len(targets):
            return 0, nodes[node, DEPTH], False
        if not _is_new(node, nodes, layouts, seen):
            continue
        least = min(least, layout[DISTANCE])
        for step in (-1, 1, -pitch, pitch):
            cell, number = nodes[node, PLAYER] + step, nodes[node, LAYOUT]
            if grid[cell] == WALL:
                continue
            if _crate_at(layout, cell) >= 0:
                if not _push_crate(layout, cell, step, grid, dead, layouts[layouts_made]):
                    continue
                number, layouts_made = layouts_made, layouts_made + 1
                _describe(layouts[number], grid, pitch, targets)
            depth = nodes[node, DEPTH] + 1
            nodes[made, PLAYER], nodes[made, LAYOUT], nodes[made, DEPTH] = cell, number, depth
            nodes[made, PRIORITY] = 2 * layouts[number, DISTANCE] + depth_weight * depth
            if depth_weight >= 0:
                _rise(heap, made - taken - 1, made, nodes)
            made += 1
    return least, 0, False


@helper
def _crate_at(layout: np.ndarray, cell: int) -> int:
    for crate in range(len(layout) - 3):
        if layout[crate] == cell:
            return crate
    return -1


@helper
def _push_crate(
    layout: np.ndarray, cell: int, step: int, grid: np.ndarray, dead: np.ndarray, after: np.ndarray
) -> bool:
    """False if the crate cannot move, or if any crate is then on a dead cell."""
    if grid[cell + step] == WALL or _crate_at(layout, cell + step) >= 0:
        return False
    for crate in range(len(layout) - 3):
        after[crate] = cell + step if layout[crate] == cell else layout[crate]
        if dead[after[crate]]:
            return False
    return True


@helper
def _describe(layout: np.ndarray, grid: np.ndarray, pitch: int, targets: np.ndarray) -> None:
    """The distance pairs each crate in turn with the nearest target that is still free."""
    total = digest = covered = 0
    for target in range(len(targets)):
        targets[target, 2] = 0
    for crate in range(len(targets)):
        row, column = divmod(layout[crate], pitch)
        nearest, least = 0, 1 << 30
        for target in range(len(targets)):
            distance = abs(targets[target, 0] - row) + abs(targets[target, 1] - column)
            if distance < least and not targets[target, 2]:
                nearest, least = target, distance
        targets[nearest, 2] = 1
        total += least
        digest = (digest + layout[crate]) * 1_000_003 % 2_147_483_647
        covered += grid[layout[crate]] == TARGET
    layout[DISTANCE], layout[HASH], layout[COVERED] = total, digest, covered


@helper
def _is_new(node: int, nodes: np.ndarray, layouts: np.ndarray, seen: np.ndarray) -> bool:
    """Look the node's state up in a hash table, and add it if it is missing."""
    layout = layouts[nodes[node, LAYOUT]]
    slot = (layout[HASH] + nodes[node, PLAYER] * 40503) % SLOTS
    while seen[slot] >= 0:
        other = seen[slot]
        if nodes[other, PLAYER] == nodes[node, PLAYER] and _equal(layouts[nodes[other, LAYOUT]], layout):
            return False
        slot = (slot + 1) % SLOTS
    seen[slot] = node
    return True


@helper
def _equal(first: np.ndarray, second: np.ndarray) -> bool:
    same = True
    for i in range(len(first)):
        same &= first[i] == second[i]
    return same


@helper
def _rise(heap: np.ndarray, place: int, node: int, nodes: np.ndarray) -> None:
    while place > 0 and nodes[node, PRIORITY] < nodes[heap[(place - 1) // 2], PRIORITY]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = node


@helper
def _pop(heap: np.ndarray, size: int, nodes: np.ndarray) -> int:
    """Equal priorities leave in the order that CPython's heapq gives them, which results depend on."""
    top, last, place = heap[0], heap[size - 1], 0
    while 2 * place + 1 < size - 1:
        child = 2 * place + 1
        if child + 1 < size - 1 and nodes[heap[child], PRIORITY] >= nodes[heap[child + 1], PRIORITY]:
            child += 1
        heap[place], place = heap[child], child
    _rise(heap, place, last, nodes)
    return int(top)


@helper
def _hugs_wall(grid: np.ndarray, cell: int, across: int) -> bool:
    plain = grid[cell] != WALL and grid[cell] != TARGET
    return bool(plain and (grid[cell - across] == WALL or grid[cell + across] == WALL))


@helper
def _mark_dead(grid: np.ndarray, pitch: int, dead: np.ndarray) -> None:
    """Corners, and runs along a wall from one corner to another, if they hold no target."""
    for corner in range(len(grid)):
        if _hugs_wall(grid, corner, 1) and _hugs_wall(grid, corner, pitch):
            for along in (1, pitch):
                across = pitch + 1 - along
                cell = corner
                while _hugs_wall(grid, cell, across):
                    if _hugs_wall(grid, cell, along):
                        for between in range(corner, cell + 1, along):
                            dead[between] = True
                    cell += along
