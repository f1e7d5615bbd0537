"""What a controllable generator is shown: the tiles, the locks, the checklist, and overlays drawn from its blocks.

Everything here describes the level as it is. Nothing says what an edit would do, which is left to the network.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.levels.blocks import Areas, Distance, LongestPath, Walk
from whyrl.levels.cuts import pieces
from whyrl.levels.figures import two_sweeps
from whyrl.levels.game import Block, Game, Tiles, mask
from whyrl.levels.goal import gaps
from whyrl.levels.walks import UNREACHED, among, clear, flood, walled, workspace

HALF_GAP = 8  # A statistic this far from its range is shown as 0.5.


def observe(game: Game, tiles: np.ndarray, locks: np.ndarray, stats: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """float32 `(levels, rows, columns, channels)` from 0 to 1. `stats` and `ranges` are as a `Goal` gives them."""
    one_hot = np.eye(len(game.tiles), dtype=np.float32)[tiles]
    drawn = [locks, *_overlays(game, tiles, ranges)]
    missed = np.concatenate([side[:, watched(game)] for side in gaps(stats, ranges)], 1)
    checklist = np.concatenate([missed > 0, missed / (missed + HALF_GAP)], 1)
    everywhere = np.broadcast_to(checklist[:, None, None], (*tiles.shape, checklist.shape[1]))
    return np.concatenate([one_hot, np.stack(drawn, -1), everywhere], -1, dtype=np.float32)


def allowed(game: Game, observations: np.ndarray) -> np.ndarray:
    """`(levels, actions)`: the edits that change an unlocked tile of an unfinished level.

    Where there is none, the one action left writes the first tile as it is.
    """
    count = len(game.tiles)
    held, locked = observations[..., :count] > 0.5, observations[..., count, None] > 0.5
    finished = observations[:, 0, 0, -4 * len(watched(game)) :].sum(1) == 0
    masks: np.ndarray = (~held & ~locked).reshape(len(held), -1) & ~finished[:, None]
    idle = ~masks.any(1)
    masks[idle, held[idle, 0, 0].argmax(1)] = True
    return masks


@lru_cache(maxsize=64)
def watched(game: Game) -> list[int]:
    """The numbers of the statistics that the game sets a goal for, each in its exact form."""
    numbers = {stat.corrects or stat.name: number for number, stat in enumerate(game.stats)}
    return [numbers[stat.name] for stat in game.stats if stat.wanted or stat.gain]


@lru_cache(maxsize=64)
def channel_count(game: Game) -> int:
    cell, stats = np.zeros((1, 1, 1), np.int8), np.zeros((1, len(game.stats)), np.int64)
    return observe(game, cell, cell, stats, np.stack([stats, stats], -1)).shape[-1]


def _overlays(game: Game, tiles: np.ndarray, ranges: np.ndarray) -> Iterator[np.ndarray]:
    grids, pitch = walled(tiles), tiles.shape[2] + 2
    for block in game.blocks:
        wanted = ranges[:, game.numbers[block.stats[0].name]]
        for plane in _draw(block, grids, pitch, wanted):
            yield plane.reshape(len(tiles), -1, pitch)[:, 1:-1, 1:-1]


def _draw(block: Block, grids: np.ndarray, pitch: int, wanted: np.ndarray) -> list[np.ndarray]:
    """A block's overlays. Counts have none, and nor have blocks that were added in Python."""

    def steps_from(sources: Tiles, passable: Tiles) -> np.ndarray:
        return _distances(grids, pitch, mask(passable), (mask(sources) >> grids.astype(np.int64) & 1).astype(bool))

    match block:
        case Areas():
            return [_strays(grids, pitch, mask(block.tiles)), pieces(grids, pitch, mask(block.tiles)) > 1]
        case Walk():
            return _walk([steps_from(stop.tiles, block.passable) for stop in block.stops])
        case LongestPath():
            passable = mask(block.passable)
            return _walk([_distances(grids, pitch, passable, end) for end in _path_ends(grids, pitch, passable)])
        case Distance():
            fields = [steps_from(kind.tiles, block.passable) for kind in (block.start, block.end)]
            too_near = [(steps != UNREACHED) & (steps < wanted[:, :1]) for steps in fields]
            return [*too_near, fields[0] > wanted[:, 1:]]
    return []


def _walk(fields: list[np.ndarray]) -> list[np.ndarray]:
    """The shortest ways from stop to stop, and the steps from each stop as a share of the farthest."""
    legs = [_shortest_ways(fields[leg], fields[leg + 1]) for leg in range(len(fields) - 1)]
    shares = [(steps + 1) / np.maximum(steps.max(1, keepdims=True) + 1, 1) for steps in fields]
    return [np.mean(legs, 0), *shares]


@kernel
def _distances(grids: np.ndarray, pitch: int, passable: int, sources: np.ndarray) -> np.ndarray:
    """The steps to each cell from the nearest source."""
    steps, queue = np.full(grids.shape, UNREACHED, np.int32), np.empty(grids.shape[1], np.int32)
    for n in range(len(grids)):
        head = tail = 0
        for cell in range(grids.shape[1]):
            if sources[n, cell]:
                steps[n, cell], queue[tail] = 0, cell
                tail += 1
        while head < tail:
            cell = queue[head]
            head += 1
            for near in (cell - 1, cell + 1, cell - pitch, cell + pitch):
                if steps[n, near] == UNREACHED and among(grids[n, near], passable):
                    steps[n, near], queue[tail] = steps[n, cell] + 1, near
                    tail += 1
    return steps


@kernel
def _shortest_ways(there: np.ndarray, back: np.ndarray) -> np.ndarray:
    """On every shortest way between two stops, 1 over the number of cells that such ways can use at that step."""
    shares, cells = np.zeros(there.shape, np.float32), there.shape[1]
    for n in range(len(there)):
        lengths, widths = np.full(cells, 2 * cells), np.zeros(cells, np.int32)
        for cell in range(cells):
            if there[n, cell] != UNREACHED and back[n, cell] != UNREACHED:
                lengths[cell] = there[n, cell] + back[n, cell]
        on_the_way = np.flatnonzero(lengths == min(lengths.min(), 2 * cells - 1))
        for used in on_the_way:
            widths[there[n, used]] += 1
        for used in on_the_way:
            shares[n, used] = 1 / widths[there[n, used]]
    return shares


@kernel
def _strays(grids: np.ndarray, pitch: int, passable: int) -> np.ndarray:
    """The passable cells outside the largest area."""
    strays, (reached, queue) = np.zeros(grids.shape, np.bool_), np.empty((2, grids.shape[1]), np.int32)
    for n in range(len(grids)):
        clear(reached)
        largest = queue[:0].copy()
        for cell in range(grids.shape[1]):
            if reached[cell] == UNREACHED and among(grids[n, cell], passable):
                size = flood(grids[n], pitch, cell, passable, reached, queue)
                if size > len(largest):
                    largest = queue[:size].copy()
            strays[n, cell] = reached[cell] != UNREACHED
        for cell in largest:
            strays[n, cell] = False
    return strays


@kernel
def _path_ends(grids: np.ndarray, pitch: int, passable: int) -> np.ndarray:
    """`(2, levels, cells)`: the two ends of the longest path."""
    ends, work = np.zeros((2, *grids.shape), np.bool_), workspace(grids.shape[1])
    for n in range(len(grids)):
        _, start, end = two_sweeps(grids[n], pitch, passable, work)
        ends[0, n, start] = ends[1, n, end] = start > 0
    return ends
