"""Each game's statistics, and the reward for a change in them."""

from typing import Any

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.games import BAT, CRATE, DOOR, KEY, PLAYER, TARGET, WALL, Game
from whyrl.levels.sokoban import solve
from whyrl.levels.walks import DISTANCE, REGION, clear, farthest, regions, walk, walled, workspace

BINARY, ZELDA, SOKOBAN = range(3)
WALLS, KEYS, DOORS, ENEMIES = 1 << WALL, 1 << KEY, 1 << DOOR, 0b111 << BAT
BLOCKING = (WALLS, WALLS | DOORS, WALLS)  # What separates regions in each game,
REGIONS = (0, 4, 3)  # and where their number stands among its statistics.
UNKNOWN: Any = np.int64(-1)  # As a plain literal, it would have Numba compile `measure` twice.


@kernel
def measure(game: int, grid: np.ndarray, pitch: int, known_regions: int, work: np.ndarray, stats: np.ndarray) -> None:
    """Fill `stats`. The number of regions may be known from before an edit that did not affect it."""
    if known_regions == UNKNOWN or game == BINARY:
        known_regions = regions(grid, pitch, BLOCKING[game], work)
    for i in range(len(stats)):
        stats[i] = 0
    stats[REGIONS[game]] = known_regions
    if game == BINARY:
        _binary(grid, pitch, work, stats)
    elif game == ZELDA:
        _zelda(grid, pitch, work, stats)
    else:
        _sokoban(grid, pitch, stats)


@helper
def _count(grid: np.ndarray, low: int, high: int) -> int:
    count = 0
    for cell in range(len(grid)):
        count += (grid[cell] >= low) & (grid[cell] <= high)
    return count


@helper
def _find(grid: np.ndarray, tile: int) -> int:
    cell = 0
    while grid[cell] != tile:
        cell += 1
    return cell


@helper
def _binary(grid: np.ndarray, pitch: int, work: np.ndarray, stats: np.ndarray) -> None:
    """The longest path by two sweeps of each region, which can fall short of the true diameter."""
    clear(work[DISTANCE])
    region = 0
    for cell in range(len(grid)):
        if work[REGION, cell] == region:
            region += 1
            end = farthest(grid, pitch, cell, work)[0]
            stats[1] = max(stats[1], farthest(grid, pitch, end, work)[1])


@helper
def _zelda(grid: np.ndarray, pitch: int, work: np.ndarray, stats: np.ndarray) -> None:
    players, keys, doors = _count(grid, PLAYER, PLAYER), _count(grid, KEY, KEY), _count(grid, DOOR, DOOR)
    stats[0], stats[1], stats[2], stats[3] = players, keys, doors, _count(grid, BAT, BAT + 2)
    if players != 1 or stats[4] != 1:
        return
    player = _find(grid, PLAYER)
    if stats[3]:
        enemy = walk(grid, pitch, player, WALLS | DOORS | KEYS, ENEMIES, work)
        stats[5] = work[DISTANCE, enemy] if enemy >= 0 else (len(grid) // pitch - 2) * (pitch - 2)
    if keys == 1 and doors == 1:
        key = walk(grid, pitch, player, WALLS | DOORS, KEYS, work)
        to_key = work[DISTANCE, key]
        door = walk(grid, pitch, key, WALLS, DOORS, work)
        stats[6], stats[7] = to_key + (work[DISTANCE, door] if door >= 0 else -1), door >= 0


@kernel
def _sokoban(grid: np.ndarray, pitch: int, stats: np.ndarray) -> None:
    players, crates, targets = _count(grid, PLAYER, PLAYER), _count(grid, CRATE, CRATE), _count(grid, TARGET, TARGET)
    rows, columns = len(grid) // pitch - 2, pitch - 2
    stats[0], stats[1], stats[2], stats[6] = players, crates, targets, abs(crates - targets)
    stats[4] = rows * columns * (rows + columns)
    if players == 1 and stats[3] == 1 and crates == targets and crates > 0:
        stats[4], stats[5] = solve(grid, pitch, _find(grid, PLAYER), crates)


def statistics(game: Game, tiles: np.ndarray) -> np.ndarray:
    """`(levels, statistics)` for tiles `(levels, rows, columns)`."""
    return _measure_all(game.number, walled(tiles), tiles.shape[2] + 2, len(game.stats))


@kernel
def _measure_all(game: int, grids: np.ndarray, pitch: int, count: int) -> np.ndarray:
    stats, work = np.empty((len(grids), count), np.int64), workspace(grids.shape[1])
    for n in range(len(grids)):
        measure(game, grids[n], pitch, UNKNOWN, work, stats[n])
    return stats


@helper
def reward(table: np.ndarray, old: np.ndarray, new: np.ndarray) -> float:
    """The weighted sum of how much nearer each statistic came to its range. Jumping over it loses both distances."""
    total = 0.0
    for i in range(len(old)):
        low, high = np.int64(table[i, 0]), np.int64(table[i, 1])
        before, after = max(low - old[i], old[i] - high, 0), max(low - new[i], new[i] - high, 0)
        jumped = min(old[i], new[i]) < low and max(old[i], new[i]) > high
        total += table[i, 2] * (-before - after if jumped else before - after)
    return total
