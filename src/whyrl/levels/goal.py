"""How far a level is from finished, as one number that search and training can both bring down."""

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.levels.brief import Brief
from whyrl.levels.game import FAR
from whyrl.levels.measure import Meter, measure, remeasure
from whyrl.levels.walks import walled, workspace


class Goal:
    """A brief's criteria. A level's *shortfall* is the weighted sum of its statistics' distances from their ranges.

    It is 0 just when the checklist finds no problem. Unlike the reward, it pays nothing for exceeding a criterion.
    """

    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.meter = Meter(brief, {*brief.limits, *brief.gains})
        stats = brief.facts.stats
        limits = [brief.limits.get(stat.name, (-FAR, None)) for stat in stats]
        self.ranges = np.array([(low, FAR if high is None else high) for low, high in limits])
        self.weights = np.array([max(brief.weights.get(stat.name, stat.weight), 1) for stat in stats], float)

    def skip_early_measures(self) -> None:
        """From now on, run a block only once the criteria on its needs are met. That spares a solver hopeless work."""
        self.meter.blocks = self.meter.blocks.copy()
        needs = self.meter.blocks["needs"]
        needs[..., 1] = np.maximum(needs[..., 1], self.ranges[needs[..., 0], 0])
        needs[..., 2] = np.minimum(needs[..., 2], self.ranges[needs[..., 0], 1])

    def hurry(self) -> None:
        """From now on, let solvers give up soon. A level that then has no shortfall really has none."""
        self.meter.blocks = self.meter.blocks.copy()
        owners = [block for block in self.brief.facts.blocks for _ in block.stats]
        for row in self.meter.blocks:
            row["settings"][: row["setting_count"]] = owners[row["first"]].hasty_settings()

    def shortfall(self, stats: np.ndarray) -> np.ndarray:
        below, above = gaps(stats, self.ranges)
        return np.asarray((below + above) @ self.weights)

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
