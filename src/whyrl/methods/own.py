"""A user's function as a method."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from whyrl.core.batches import as_given, by_name, numbers
from whyrl.core.errors import WhyrlError
from whyrl.methods.query import Arrays, Query, Sense
from whyrl.methods.table import Method, named


def find(method: str | Method | Callable[..., Any]) -> Method:
    if isinstance(method, Method):
        return method
    if not callable(method):
        return named(method)
    caption = (getattr(method, "__doc__", None) or "Your own method.").strip().split("\n")[0]
    name = getattr(method, "__name__", "own")
    return Method(name, partial(_own, method), caption, "sign", reads_graph=False, threads=False)


def _own(function: Callable[..., Any], query: Query, /, **options: Any) -> Arrays:
    states = as_given({name: batch.copy() for name, batch in query.episode.states.items()})
    returned = by_name(function(query.player.agent, states, query.actions.copy(), **options))
    if returned.keys() != query.episode.states.keys():
        raise WhyrlError("Your method must return one batch of maps, or for dict observations a dict with their keys.")
    return query.maps(lambda sense: _as_maps(numbers("maps", returned[sense.name]).astype(np.float32), sense))


def _as_maps(values: np.ndarray, sense: Sense) -> np.ndarray:
    """They may be shaped like the states, like the states without their channels, or like maps already."""
    sensor, count = sense.sensor, len(sense.raw)
    if values.shape == sense.raw.shape and len(sensor.encoded_shape) == 3:
        values = sensor.encode(values).sum(1)
    if values.shape == (count, *sensor.encoded_shape[-2:]):
        values = sense.to_map(values)
    if values.shape != (count, *sensor.map_shape):
        needed = count, *sensor.map_shape
        raise WhyrlError(f"Your method returned shape {values.shape}; a map for each state is {needed}.")
    if not np.isfinite(values).all():
        raise WhyrlError("Your method returned NaN or infinity. Maps must be finite.")
    return values
