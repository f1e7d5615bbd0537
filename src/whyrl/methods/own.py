"""A user's function as a method."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from whyrl.core.errors import WhyrlError
from whyrl.methods.query import Query


def own(function: Callable[..., Any], query: Query, /, **options: Any) -> dict[str, np.ndarray]:
    """Its maps may be in the input's coordinates, with or without channels, or in the level's."""
    returned = function(query.agent, query.states.copy(), query.actions.copy(), **options)
    maps = np.array(returned.detach().cpu().numpy() if torch.is_tensor(returned) else returned, np.float32)
    if maps.ndim == 4 and maps.shape == query.states.shape:
        maps = maps.sum(1)
    if query.levels and maps.shape == query.states[:, 0].shape:
        maps = query.on_grid(maps)
    if maps.shape != (len(query), *query.grid):
        raise WhyrlError(f"Your method returned shape {maps.shape}; a map for each state is {len(query), *query.grid}.")
    if not np.isfinite(maps).all():
        raise WhyrlError("Your method returned NaN or infinity. Maps must be finite.")
    return {"maps": maps}
