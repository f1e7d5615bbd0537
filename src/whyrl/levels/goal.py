"""How far a level is from finished, as one number that search and training can both bring down."""

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.levels.brief import Brief
from whyrl.levels.game import ANY, closed
from whyrl.levels.measure import Meter, measure, remeasure
from whyrl.levels.walks import walled, workspace


class Goal:
    """A brief's criteria. A level's *shortfall* is the weighted sum of its statistics' distances from their ranges.

    It is 0 just when the checklist finds no problem. Unlike the reward, it pays nothing for exceeding a criterion.
    """

    def __init__(self, brief: Brief, *, hasty: bool = False) -> None:
        self.meter = Meter(brief, {*brief.limits, *brief.gains}, hasty)
        stats = brief.facts.stats
        self.ranges = np.array([closed(brief.limits.get(stat.name, ANY)) for stat in stats])
        self.weights = np.array([max(brief.weights.get(stat.name, stat.weight), 1) for stat in stats], float)

    def distances(self, stats: np.ndarray, ranges: np.ndarray | None = None) -> np.ndarray:
        """How far each statistic lies from its range. An episode may have `ranges` of its own."""
        return np.asarray(np.add(*gaps(stats, self.ranges if ranges is None else ranges)))

    def shortfall(self, stats: np.ndarray, ranges: np.ndarray | None = None) -> np.ndarray:
        return np.asarray(self.distances(stats, ranges) @ self.weights)

    def statistics(self, tiles: np.ndarray) -> np.ndarray:
        """Of one level. Those that no criterion depends on are 0."""
        return np.asarray(self.meter.statistics(tiles[None])[0])

    def after(self, tiles: np.ndarray, stats: np.ndarray, cells: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The statistics after each of several changes to one level, whose own are `stats`.

        A change is a row of `cells`, numbered in reading order, and the row of `new` tiles that is written there.
        """
        columns = tiles.shape[1]
        places = (cells // columns + 1) * (columns + 2) + cells % columns + 1
        return _try_changes(self.meter.blocks, walled(tiles[None])[0], columns + 2, stats, places, new.astype(np.int8))


def pinned(brief: Brief, start: np.ndarray) -> Brief:
    """A goal that depends on the first level, such as Binary's 20 more steps of path, becomes a plain criterion."""
    if not brief.gains or brief.goal != "criteria":
        return brief
    figures = Meter(brief, brief.gains).figures(start)
    return brief.adjusted({name: (figures[name] + gain, None) for name, gain in brief.gains.items()})


def gaps(stats: np.ndarray, ranges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each statistic lies below its range, and how far above."""
    return np.maximum(ranges[..., 0] - stats, 0), np.maximum(stats - ranges[..., 1], 0)


@kernel
def _try_changes(
    blocks: np.ndarray, grid: np.ndarray, pitch: int, before: np.ndarray, places: np.ndarray, new: np.ndarray
) -> np.ndarray:
    work, original = workspace(len(grid)), grid.copy()
    stats = np.empty((len(places), len(before)), np.int64)
    tiles, pair = np.empty(2, np.int64), np.stack((before, before))  # Before and after.
    for n in range(len(places)):
        for i in range(places.shape[1]):
            grid[places[n, i]] = new[n, i]
        if places.shape[1] == 1:
            tiles[0], tiles[1] = original[places[n, 0]], new[n, 0]
            remeasure(blocks, grid, pitch, work, tiles, pair, 1)
        else:
            measure(blocks, grid, pitch, work, pair[1])
        for i in range(stats.shape[1]):
            stats[n, i] = pair[1, i]
        for place in places[n]:
            grid[place] = original[place]
    return stats
