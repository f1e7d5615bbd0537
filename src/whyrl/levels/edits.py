"""What actions do to levels."""

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.brief import Brief
from whyrl.levels.measure import BLOCKING, REGIONS, UNKNOWN, measure, reward
from whyrl.levels.walks import walled, workspace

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


@helper
def _blocks(game: int, tile: int) -> int:
    return BLOCKING[game] >> tile & 1


@kernel
def play(
    game: int,
    representation: int,
    tiles: int,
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
    work, old, rows = workspace(grids.shape[1]), np.empty(stats.shape[1], np.int64), grids.shape[1] // pitch - 2
    for n in range(len(grids)):
        row, column, tile = decode(representation, actions[n], positions[n, 0], positions[n, 1], rows, pitch - 2, tiles)
        positions[n, 0], positions[n, 1], cell = row, column, (row + 1) * pitch + column + 1
        if tile != NO_TILE and tile != grids[n, cell]:
            known = stats[n, REGIONS[game]] if _blocks(game, tile) == _blocks(game, grids[n, cell]) else UNKNOWN
            grids[n, cell] = tile
            for i in range(len(old)):
                old[i] = stats[n, i]
            measure(game, grids[n], pitch, known, work, stats[n])
            rewards[n] = reward(table, old, stats[n])
            changes[n] += 1
        for i in range(len(old)):
            solved[n] &= goals[n, i, 0] <= stats[n, i] <= goals[n, i, 1]
    return rewards, solved


def edit_rewards(tiles: np.ndarray, rules: Brief) -> np.ndarray:
    """`(levels, rows, columns, tile types)`: the reward for writing each tile in each cell."""
    facts = rules.facts
    rewards = np.zeros((*tiles.shape, facts.kinds), np.float32)
    _try_edits(facts.number, walled(tiles), rules.reward_table, rewards)
    return rewards.take(np.arange(len(facts.tiles)), 3, mode="clip")


def best_edits(tiles: np.ndarray, rules: Brief) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the best reward over the other tile types, and the tile that earns it."""
    rewards = edit_rewards(tiles, rules)
    np.put_along_axis(rewards, tiles[..., None], -np.inf, 3)
    best = rewards.argmax(3)
    return np.take_along_axis(rewards, best[..., None], 3)[..., 0], best.astype(np.int8)


@kernel
def _try_edits(game: int, grids: np.ndarray, table: np.ndarray, rewards: np.ndarray) -> None:
    _, rows, columns, kinds = rewards.shape
    work, pitch = workspace(grids.shape[1]), columns + 2
    old, new, regions = np.empty(len(table), np.int64), np.empty(len(table), np.int64), np.empty(2, np.int64)
    for n in range(len(grids)):
        grid = grids[n]
        measure(game, grid, pitch, UNKNOWN, work, old)
        for place in range(rows * columns):
            row, column = divmod(place, columns)
            cell = (row + 1) * pitch + column + 1
            own = grid[cell]
            regions[_blocks(game, own)], regions[1 - _blocks(game, own)] = old[REGIONS[game]], UNKNOWN
            for tile in range(kinds):
                if tile != min(own, kinds - 1):
                    grid[cell] = tile
                    measure(game, grid, pitch, regions[_blocks(game, tile)], work, new)
                    regions[_blocks(game, tile)] = new[REGIONS[game]]
                    rewards[n, row, column, tile] = reward(table, old, new)
            grid[cell] = own
