"""Reward-based saliency, in which the agent plays no part."""

from typing import Any

import numpy as np

from whyrl.levels.edits import best_edits
from whyrl.methods.query import Arrays, Query
from whyrl.sensors.tiles import levels_of, tiles_sensor


def reward_based(query: Query, *, criteria: Any = None, weights: Any = None) -> Arrays:
    """Tian and Liao, section 3.2: the best reward for writing any other tile in each cell.

    `criteria` and `weights` adjust those of the episode, as in `Brief`.
    """
    brief = tiles_sensor(query.player.sensors, "reward-based", "occlusion").view.rules.adjusted(criteria, weights)
    maps, tiles = best_edits(np.stack([level.tiles for level in levels_of(query.episode)]), brief)
    return {"maps": maps, "best_tiles": tiles}
