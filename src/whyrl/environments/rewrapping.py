"""Put an agent's training wrappers around the environment that it is to play."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium

from whyrl.core.batches import by_name
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.environments.making import own_preprocessing
from whyrl.environments.wrappers import (
    BOOKKEEPING,
    Env,
    Misfit,
    Normalised,
    Stack,
    Stacked,
    Statistics,
    Transposed,
    Unknown,
    Wrapper,
)


def as_trained(env: Env, wrappers: Sequence[Wrapper], sensors: Mapping[str, Sensor], agent: str) -> Env:
    """A bare `env` inside all the agent's wrappers that fit, or a wrapped one inside the outer ones that it lacks.

    An agent's own statistics are a layer of its network, so it is never given normalised observations.
    """
    if _is_bare(env):
        refuse_unknown(wrappers, agent)
    if any(isinstance(wrapper, Statistics) for wrapper in wrappers):
        env = _unnormalised(env, wrappers, agent)
    outside = [wrapper for wrapper in wrappers if not isinstance(wrapper, Statistics)]
    # A wrapper may change the view and keep the shape. whyrl's own Atari environment has stacked its frames already.
    firsts, lacks_all = range(len(outside) + 1), _is_bare(env) and not own_preprocessing(env)
    for first in firsts if lacks_all else reversed(firsts):
        wrapped = env
        try:
            for wrapper in outside[first:]:
                wrapped = wrapper(wrapped)
        except Misfit:
            continue
        if _fits(wrapped, sensors):
            return wrapped
    return env


def refuse_unknown(wrappers: Sequence[Wrapper], agent: str) -> None:
    if unknown := next((wrapper for wrapper in wrappers if isinstance(wrapper, Unknown)), None):
        raise WhyrlError(f"{agent} was trained under {unknown.name}, which whyrl cannot rebuild. {unknown.advice}")


def layers(env: Any) -> list[Any]:
    """An environment's wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _is_bare(env: Env) -> bool:
    """Whether a name alone would have made it, but for wrappers that change nothing that the agent sees."""
    if own_preprocessing(env):
        return True
    return env.spec is not None and all(each.name in BOOKKEEPING for each in env.spec.additional_wrappers)


def _unnormalised(env: Env, wrappers: Sequence[Wrapper], agent: str) -> Env:
    if isinstance(env, Normalised):
        return _unnormalised(env.env, wrappers, agent)
    if isinstance(env, Transposed):
        return Transposed(_unnormalised(env.env, wrappers, agent), env.entries)
    if isinstance(env, Stacked):
        fill = next((wrapper.fill for wrapper in wrappers if isinstance(wrapper, Stack)), {})
        return Stacked(_unnormalised(env.env, wrappers, agent), replace(env.stack, fill=fill))
    for layer in layers(env):
        if isinstance(layer, gymnasium.wrappers.NormalizeObservation) or getattr(layer, "normalises", False):
            raise WhyrlError(
                f"{agent} normalises its observations itself, and so does this environment. Leave that wrapper out, "
                "or load the agent with normalization=False (--normalization none)."
            )
    return env


def _fits(env: Env, sensors: Mapping[str, Sensor]) -> bool:
    """Images fit with their channels at either end."""
    given = {name: sorted(entry.shape or ()) for name, entry in by_name(env.observation_space).items()}
    return given == {name: sorted(sensor.shape) for name, sensor in sensors.items()}
