"""Any game's statistics, and the reward for a change in them.

A `Meter` turns a game's blocks into a table with the address of each one's compiled kernel. One kernel can then
measure every game, a designer's too, with nothing more to compile.
"""

import pkgutil
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from whyrl.core.errors import WhyrlError
from whyrl.kernels.jit import OPTIONS, helper, kernel
from whyrl.levels.brief import Brief
from whyrl.levels.game import ANY, MAX_TILES, Game, Needs, Size, closed
from whyrl.levels.walks import walled, workspace

ROOM = 16  # For a block's settings, needs and statistics.
BLOCK = np.dtype(
    [
        ("address", np.int64),
        ("first", np.int64),  # It fills the statistics from `first` up to `end`.
        ("end", np.int64),
        ("settings", np.int64, ROOM),
        ("setting_count", np.int64),
        ("needs", np.int64, (ROOM, 3)),  # A statistic's number, and its least and most.
        ("need_count", np.int64),
        ("idle", np.int64, ROOM),
        ("roles", np.int64, MAX_TILES),
    ]
)
NUMBERS = numba.int64[::1]
SIGNATURE = numba.void(numba.int8[::1], numba.int64, NUMBERS, numba.int32[:, ::1], NUMBERS)


class Meter:
    """Measures levels of a brief's game and size. Kernels take its `blocks`.

    names: it runs only the blocks behind these statistics, and the others stay as they are.
    hasty: for search. Solvers give up sooner, and a block is run only once the criteria on its needs are met.
        A level that then meets every criterion really does.
    """

    def __init__(self, brief: Brief, names: Collection[str] | None = None, hasty: bool = False) -> None:
        self.brief, self.names, self.hasty = brief, frozenset(brief.facts.numbers if names is None else names), hasty
        needs = tuple(_narrowed(needs, brief) for needs in brief.needs) if hasty else brief.needs
        self.blocks = _table(brief.facts, needs, brief.size, self.names, hasty)

    def __reduce__(self) -> Any:
        return Meter, (self.brief, self.names, self.hasty)  # The addresses mean nothing in another process.

    def figures(self, tiles: np.ndarray) -> dict[str, int]:
        """Of one level, by name."""
        return dict(zip(self.brief.facts.numbers, self.statistics(tiles[None])[0].tolist(), strict=True))

    def statistics(self, tiles: np.ndarray) -> np.ndarray:
        """`(levels, statistics)` for tiles `(levels, rows, columns)`."""
        stats = np.zeros((len(tiles), len(self.brief.facts.stats)), np.int64)
        _measure_all(self.blocks, walled(tiles), tiles.shape[2] + 2, stats)
        return stats


def statistics(brief: Brief, tiles: np.ndarray) -> np.ndarray:
    """Every statistic of levels of any size, in the order of `brief.facts.stats`."""
    return Meter(brief.resized(tiles.shape[1:])).statistics(tiles)


def _narrowed(needs: Needs, brief: Brief) -> Needs:
    narrowed = []
    for name, needed in needs:
        lows, highs = zip(closed(needed), closed(brief.limits.get(name, ANY)), strict=True)
        narrowed.append((name, (max(lows), min(highs))))
    return tuple(narrowed)


@lru_cache(maxsize=256)
def _table(game: Game, needs: tuple[Needs, ...], size: Size, names: frozenset[str], hasty: bool) -> np.ndarray:
    """From the last block to the first, since a block that is run makes those that it needs run too."""
    numbers, wanted, rows = game.numbers, set(names), []
    for block, needed in reversed(list(zip(game.blocks, needs, strict=True))):
        if wanted.isdisjoint(stat.name for stat in block.stats):
            continue
        wanted.update(name for name, _ in needed)
        settings = block.hasty_settings() if hasty else block.settings()
        roles = [block.role(tile) for tile in range(len(game.tiles))]
        if max(len(settings), len(needed), len(block.stats)) > ROOM:
            raise WhyrlError(f"{type(block).__name__} has more than {ROOM} settings, needs or statistics.")
        row = np.zeros((), BLOCK)
        row["address"] = _compiled(type(block).kernel).address
        row["first"] = numbers[block.stats[0].name]
        row["end"] = row["first"] + len(block.stats)
        row["setting_count"], row["need_count"] = len(settings), len(needed)
        row["settings"][: len(settings)] = settings
        for place, (name, span) in enumerate(needed):
            row["needs"][place] = numbers[name], *closed(span)
        row["idle"][: len(block.stats)] = block.idle(size)
        row["roles"][: len(roles)] = [roles.index(role) for role in roles]
        rows.append(row)
    return np.array(rows[::-1], BLOCK)


@cache  # This also keeps the machine code alive.
def _compiled(source: str | Callable[..., None]) -> Any:
    function = pkgutil.resolve_name(source) if isinstance(source, str) else source
    options = {name: value for name, value in OPTIONS.items() if name != "nogil"}
    try:
        return numba.cfunc(SIGNATURE, cache=True, **options)(function)
    except RuntimeError:  # There is nowhere to cache it.
        return numba.cfunc(SIGNATURE, **options)(function)


def _indirect_call(typing: Any, address: Any, grid: Any, pitch: Any, settings: Any, work: Any, figures: Any) -> Any:
    """Call the block's kernel at `address`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values[1:]])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), values[1:])

    return numba.void(numba.int64, *SIGNATURE.args), build


_call: Any = intrinsic(_indirect_call)


@helper
def ready(block: Any, stats: np.ndarray) -> bool:
    """Whether a level with these statistics meets the block's needs."""
    for need in range(block.need_count):
        if not block.needs[need, 1] <= stats[block.needs[need, 0]] <= block.needs[need, 2]:
            return False
    return True


@helper
def _fill(block: Any, grid: np.ndarray, pitch: int, work: np.ndarray, stats: np.ndarray) -> None:
    if ready(block, stats):
        _call(block.address, grid, pitch, block.settings[: block.setting_count], work, stats[block.first : block.end])
    else:
        for number in range(block.first, block.end):
            stats[number] = block.idle[number - block.first]


@helper
def measure(blocks: np.ndarray, grid: np.ndarray, pitch: int, work: np.ndarray, stats: np.ndarray) -> None:
    """Fill `stats` for one grid."""
    for b in range(len(blocks)):
        _fill(blocks[b], grid, pitch, work, stats)


@helper
def remeasure(
    blocks: np.ndarray, grid: np.ndarray, pitch: int, work: np.ndarray, tiles: np.ndarray, stats: np.ndarray, now: int
) -> None:
    """Fill `stats[now]` for a grid in which one cell has just become `tiles[now]`.

    Each earlier row of `stats` was measured with that row's tile in the cell. A block to which one of them is the same
    is copied from there.
    """
    for b in range(len(blocks)):
        block, same = blocks[b], -1
        if ready(block, stats[now]):
            for earlier in range(now):
                if block.roles[tiles[earlier]] == block.roles[tiles[now]] and ready(block, stats[earlier]):
                    same = earlier
                    break
        if same < 0:
            _fill(block, grid, pitch, work, stats[now])
        else:
            for number in range(block.first, block.end):
                stats[now, number] = stats[same, number]


@kernel
def _measure_all(blocks: np.ndarray, grids: np.ndarray, pitch: int, stats: np.ndarray) -> None:
    work = workspace(grids.shape[1])
    for n in range(len(grids)):
        measure(blocks, grids[n], pitch, work, stats[n])


@helper
def reward(table: np.ndarray, old: np.ndarray, new: np.ndarray) -> float:
    """The weighted sum of how much nearer each statistic came to its range. Jumping over it loses both distances."""
    total = 0.0
    for i in range(len(old)):
        if old[i] == new[i]:
            continue
        low, high, weight = np.int64(table[i, 0]), np.int64(table[i, 1]), table[i, 2]
        before = max(low - old[i], old[i] - high, 0)
        after = max(low - new[i], new[i] - high, 0)
        jumped = min(old[i], new[i]) < low and max(old[i], new[i]) > high
        total += weight * (-before - after if jumped else before - after)
    return total
