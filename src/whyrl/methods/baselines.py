"""What stands in for an input that is not there."""

from typing import Any

import numpy as np
import torch

from whyrl.core.batches import by_name, numbers
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.graph.calling import Tensors
from whyrl.methods.query import Request

MOST_STATES = 10_000


def read_baseline(request: Request, baseline: Any) -> Tensors:
    """The user's `baseline=` as a batch of the network's inputs, by sensor.

    It is a number, one state, a batch of states or an episode, in the states' own units, or a dict of those.
    """
    player = request.player
    given = baseline.states if isinstance(baseline, Episode) else by_name(baseline)
    if isinstance(baseline, int | float):
        given = dict.fromkeys(player.sensors, baseline)
    if given.keys() != player.sensors.keys():
        raise WhyrlError("baseline must have the form of the states: one array, or a dict with the same keys.")
    states = {name: _as_batch(numbers("baseline", given[name]), s.shape) for name, s in player.sensors.items()}
    count = max(map(len, states.values()))
    if count > MOST_STATES or any(len(batch) not in (1, count) for batch in states.values()):
        raise WhyrlError(f"baseline must hold up to {MOST_STATES:,} states, and as many for each key.")
    if not all(np.isfinite(batch).all() for batch in states.values()):
        raise WhyrlError("baseline holds NaN or infinity. It must be finite.")
    inputs = player.inputs({name: np.broadcast_to(b, (count, *b.shape[1:])) for name, b in states.items()})
    return {name: inputs[name] for name in player.sensors}


def one_state(request: Request, baseline: Any) -> Tensors:
    """A batch of one: the mean of `baseline`, or without it each sensor's blank."""
    if baseline is not None:
        return {name: x.mean(0, keepdim=True) for name, x in read_baseline(request, baseline).items()}
    example, sensors = request.player.wiring.example, request.player.sensors
    return {name: torch.full_like(example[name], sensor.blank) for name, sensor in sensors.items()}


def _as_batch(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape in ((), shape):
        return np.broadcast_to(values, (1, *shape))
    if values.shape[1:] != shape or not len(values):
        raise WhyrlError(f"baseline has shape {values.shape}. Give a number, a state {shape}, or a batch of states.")
    return values
