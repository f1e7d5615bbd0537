"""What an agent's actions do to levels."""

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.levels.measure import remeasure, reward
from whyrl.levels.walks import workspace

NARROW, TURTLE, WIDE = range(3)
NO_TILE = -1


@kernel
def decode(
    representation: int, action: int, row: int, column: int, rows: int, columns: int, tiles: int
) -> tuple[int, int, int]:
    """The cell that an action leaves the agent on, and the tile that it writes there, if any."""
    if representation == WIDE:
        return action // tiles // columns, action // tiles % columns, action % tiles
    if representation == NARROW:
        return row, column, action - 1
    if action >= 4:
        return row, column, action - 4
    down, right = (action == 3) - (action == 2), (action == 1) - (action == 0)
    return min(max(row + down, 0), rows - 1), min(max(column + right, 0), columns - 1), NO_TILE


@kernel
def play(
    blocks: np.ndarray,
    representation: int,
    tile_count: int,
    grids: np.ndarray,
    pitch: int,
    positions: np.ndarray,
    stats: np.ndarray,
    actions: np.ndarray,
    table: np.ndarray,
    goals: np.ndarray,
    changes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Take one action in each level, in place. Returns the rewards, and which goals hold."""
    rewards, solved = np.zeros(len(grids)), np.ones(len(grids), np.bool_)
    rows, columns, stat_count = grids.shape[1] // pitch - 2, pitch - 2, stats.shape[1]
    work = workspace(grids.shape[1])
    tiles, measured = np.empty(2, np.int64), np.zeros((2, stat_count), np.int64)  # Before and after.
    for n in range(len(grids)):
        row, column = positions[n, 0], positions[n, 1]
        row, column, tile = decode(representation, actions[n], row, column, rows, columns, tile_count)
        positions[n, 0], positions[n, 1] = row, column
        cell = (row + 1) * pitch + column + 1
        if tile != NO_TILE and tile != grids[n, cell]:
            tiles[0], tiles[1] = grids[n, cell], tile
            grids[n, cell] = tile
            for i in range(stat_count):
                measured[0, i] = stats[n, i]
            remeasure(blocks, grids[n], pitch, work, tiles, measured, 1)
            for i in range(stat_count):
                stats[n, i] = measured[1, i]
            rewards[n] = reward(table, measured[0], measured[1])
            changes[n] += 1
        for i in range(stat_count):
            solved[n] &= goals[n, i, 0] <= stats[n, i] <= goals[n, i, 1]
    return rewards, solved
