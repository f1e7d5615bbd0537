"""Reward-based saliency, in which the agent plays no part."""

from typing import Any

import numpy as np

from whyrl.levels.edits import best_edits
from whyrl.methods.query import Query


def reward_based(query: Query, *, criteria: Any = None, weights: Any = None) -> dict[str, np.ndarray]:
    """Tian and Liao, section 3.2: the best reward for writing any other tile in each cell.

    `criteria` and `weights` adjust those of the episode, as in `Brief`.
    """
    query.need_levels("reward-based", "occlusion")
    assert query.episode.rules is not None
    rules = query.episode.rules.adjusted(criteria, weights)
    maps, tiles = best_edits(np.stack([level.tiles for level in query.levels]), rules)
    return {"maps": maps, "best_tiles": tiles}
