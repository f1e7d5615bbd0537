"""Reward-based saliency, in which the agent plays no part."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from whyrl.core.progress import track
from whyrl.graph.threads import in_threads
from whyrl.levels.edits import Part, best_edits
from whyrl.methods.query import Arrays, Query, Request
from whyrl.sensors.tiles import levels_of, tiles_sensor


class RewardBased:
    """Tian and Liao, section 3.2: the best reward for writing any other tile in each cell.

    `criteria` and `weights` adjust those of the episode, as in `Brief`.
    """

    def __init__(self, request: Request, *, criteria: Any = None, weights: Any = None) -> None:
        view = tiles_sensor(request.player.sensors, "reward-based", "occlusion").view
        tiles = np.array([level.tiles for level in levels_of(request.episode)])
        self.maps, self.best_tiles = best_edits(tiles, view.rules.adjusted(criteria, weights), _with_progress)

    def __call__(self, query: Query) -> Arrays:
        return {"maps": self.maps[query.part], "best_tiles": self.best_tiles[query.part]}


def _with_progress(work: Callable[[Part], Any], parts: Sequence[Part]) -> Iterable[Any]:
    """One large level can take seconds, so progress is counted in parts and not in levels."""
    return map(work, parts) if len(parts) == 1 else track(in_threads(work, parts), "Trying every edit", len(parts))
