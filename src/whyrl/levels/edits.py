"""What every single edit of a level would earn."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.brief import Brief
from whyrl.levels.measure import Meter, measure, ready, remeasure, reward
from whyrl.levels.shortcuts import UNKNOWN, differences, is_plain
from whyrl.levels.walks import walled, workspace

LARGE = 1200  # From this many cells, shortcuts save more than they cost.
EFFORT = 30_000_000  # For one part of the work, in cells measured. It takes well under a second.
SOLVER_COST = 4_000  # How many of our own blocks one solver may take as long as.
Part = tuple[slice, slice]  # Some levels, and some of their cells in reading order.
Mapper = Callable[[Callable[[Part], Any], Sequence[Part]], Iterable[Any]]


def best_edits(tiles: np.ndarray, brief: Brief, each: Mapper = map) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the best reward over the other tile types, and the tile that earns it.

    `each` runs the parts of the work, as `map` does.
    """
    trials = Trials(tiles, brief)
    gains, best = zip(*each(trials.best, trials.parts), strict=True)
    return np.concatenate(gains).reshape(tiles.shape), np.concatenate(best).reshape(tiles.shape)


class Trials:
    """Every single edit of some levels, in short `parts`, since compiled code does not hear Ctrl-C."""

    def __init__(self, tiles: np.ndarray, brief: Brief) -> None:
        self.tiles, self.brief = tiles, brief.resized(tiles.shape[1:])
        self.meter, self.grids = Meter(self.brief, self.brief.rewarded), walled(tiles)
        game, cells = self.brief.facts, tiles[0].size
        cost = len(game.tiles) * sum(1 if is_plain(block) else SOLVER_COST for block in game.blocks)
        step = max(1, EFFORT // (cells * cost))
        together = max(1, step // cells)
        self.parts = [
            (slice(level, level + together), slice(cell, min(cell + step, cells)))
            for level in range(0, len(tiles), together)
            for cell in range(0, cells, step)
        ]
        self._differences = lru_cache(8)(self._find_differences) if cells >= LARGE else None

    def rewards(self, part: Part) -> np.ndarray:
        """`(cells, tile types)`, one level after another."""
        levels, cells = part
        grids, twins = self.grids[levels], np.array(self.brief.facts.twins)
        rewards = np.zeros((len(grids), cells.stop - cells.start, len(twins)), np.float32)
        known = np.zeros((0, 0, 0, 0), np.int32)
        if self._differences:
            known = np.stack([self._differences(n)[cells] for n in range(len(self.tiles))[levels]])
        pitch, table = self.tiles.shape[2] + 2, self.brief.reward_table
        _try_edits(self.meter.blocks, twins, grids, pitch, cells.start, known, table, rewards)
        return rewards.reshape(-1, len(twins))

    def best(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        rewards, (levels, cells) = self.rewards(part), part
        held = self.tiles.reshape(len(self.tiles), -1)[levels, cells].ravel()
        rewards[np.arange(len(held)), held] = -np.inf
        return rewards.max(1), rewards.argmax(1).astype(np.int8)

    def _find_differences(self, level: int) -> np.ndarray:
        """`(cells, tile types, blocks)`. A block whose needs are unmet has no figure to start from."""
        game, tiles = self.brief.facts, self.tiles[level]
        stats = self.meter.statistics(tiles[None])[0]
        found = np.full((tiles.size, len(game.tiles), len(self.meter.blocks)), UNKNOWN, np.int32)
        for number, row in enumerate(self.meter.blocks):
            if all(low <= stats[stat] <= high for stat, low, high in row["needs"][: row["need_count"]]):
                block = game.block_of[game.stats[row["first"]].name]
                found[..., number] = differences(block, tiles, len(game.tiles)).reshape(tiles.size, -1)
        return found


@kernel
def _try_edits(
    blocks: np.ndarray,
    twins: np.ndarray,
    grids: np.ndarray,
    pitch: int,
    first: int,
    known: np.ndarray,
    table: np.ndarray,
    rewards: np.ndarray,
) -> None:
    """Fill `rewards` `(levels, cells, tile types)` from cell `first` on. `known` may be empty."""
    work, tile_count = workspace(grids.shape[1]), len(twins)
    tiles, stats = np.empty(tile_count, np.int64), np.zeros((tile_count, len(table)), np.int64)  # Row 0 is unedited.
    for n in range(len(grids)):
        grid = grids[n].copy()  # Another thread may be at work on the same level.
        measure(blocks, grid, pitch, work, stats[0])
        for place in range(rewards.shape[1]):
            row, column = divmod(first + place, pitch - 2)
            cell = (row + 1) * pitch + column + 1
            tiles[0], tried = grid[cell], 0
            for tile in range(tile_count):
                if twins[tile] != tile:
                    rewards[n, place, tile] = rewards[n, place, twins[tile]]
                elif tile != twins[tiles[0]]:
                    tried += 1
                    grid[cell] = tiles[tried] = tile
                    if len(known):
                        _by_shortcuts(blocks, known[n, place, tile], grid, pitch, work, tiles, stats, tried)
                    else:
                        remeasure(blocks, grid, pitch, work, tiles, stats, tried)
                    rewards[n, place, tile] = reward(table, stats[0], stats[tried])
            grid[cell] = tiles[0]


@helper
def _by_shortcuts(
    blocks: np.ndarray,
    known: np.ndarray,
    grid: np.ndarray,
    pitch: int,
    work: np.ndarray,
    tiles: np.ndarray,
    stats: np.ndarray,
    now: int,
) -> None:
    """`remeasure`, but for the blocks whose difference from row 0 is known."""
    for b in range(len(blocks)):
        block = blocks[b]
        if known[b] == UNKNOWN or not ready(block, stats[now]):
            remeasure(blocks[b : b + 1], grid, pitch, work, tiles, stats, now)
            continue
        for number in range(block.first, block.end):
            stats[now, number] = stats[0, number]
        stats[now, block.first] += known[b]
