"""Observation normalisation as the first layer of an agent's network."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, Named, as_given, by_name, numbers
from whyrl.core.errors import WhyrlError
from whyrl.core.files import reading
from whyrl.environments.vector import is_vector, peeled, statistics_of
from whyrl.environments.wrappers import Env, Stack, Statistics, Unknown
from whyrl.loaders.inert import array, as_dict, number, read_pickle
from whyrl.loaders.networks import Prepared
from whyrl.loaders.saved_spaces import pickled_space
from whyrl.loaders.sources import downloaded

MAX_BYTES = 2**28
HIGHS = "observation highs"  # In the metadata of a Stable-Baselines3 agent.
CLEANRL_NORMALISER = Unknown(
    "NormalizeObservation",
    "CleanRL does not save its statistics. Give them with normalization=, or give an environment that is wrapped as "
    "in training (--env FILE.py:make). If it was trained without, give --normalization none (False).",
)


@dataclass(frozen=True)
class MissingStatistics:
    """Among an agent's wrappers, until `normalized` has put the user's statistics in its place."""

    def __call__(self, env: Env) -> Env:
        return env


class Standardise(nn.Module):
    def __init__(self, mean: np.ndarray, deviation: np.ndarray, clip: float) -> None:
        super().__init__()
        self.mean, self.deviation = (nn.Parameter(torch.tensor(each).float()) for each in (mean, deviation))
        self.clip = clip

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.deviation).clamp(-self.clip, self.clip)


def normalized(agent: Agent, given: Any) -> Agent:
    """With the user's statistics, or else those that were found with it, or in the `VecEnv` that it is to play.

    `given` is as `load` takes it.
    """
    found = [wrapper for wrapper in agent.wrappers if isinstance(wrapper, Statistics)]
    wrappers = [wrapper for wrapper in agent.wrappers if not isinstance(wrapper, Statistics | MissingStatistics)]
    if given is not None:
        statistics = read_statistics(given)
        wrappers = [wrapper for wrapper in wrappers if wrapper != CLEANRL_NORMALISER]
    elif MissingStatistics() in agent.wrappers:
        statistics = _from_env(agent)
    elif len(found) > 1:
        raise WhyrlError(f"{agent.name} is normalised twice over. Load its policy alone, and play in its own VecEnv.")
    else:
        statistics = found[0] if found else None
    if statistics is None:
        return replace(agent, wrappers=tuple(wrappers))
    return _with_statistics(agent, statistics, wrappers)


def _from_env(agent: Agent) -> Statistics:
    for wrapper in peeled(agent.env)[1] if is_vector(agent.env) else ():
        if isinstance(wrapper, Statistics):
            return wrapper
    raise WhyrlError(
        f"{agent.name} was trained under VecNormalize, whose statistics are in a file of their own. Give that file "
        "with --normalization (in Python, normalization=). If only rewards were scaled, give none (False)."
    )


def _with_statistics(agent: Agent, statistics: Statistics, wrappers: list[Any]) -> Agent:
    """Frames that were stacked after they were normalised start as zeros there, which is the mean here."""
    means, deviations = statistics.means, statistics.deviations
    taken = {name: sensor.shape for name, sensor in agent.sensors.items() if name in means}
    shapes = {name: mean.shape for name, mean in means.items()}
    if agent.sensors and taken != shapes:
        stack = next((w for w in wrappers if isinstance(w, Stack)), None) or _stack_shown(agent, statistics)
        if stack is not None:
            means, deviations = _tiled(means, stack), _tiled(deviations, stack)
        if stack is None or taken != {name: mean.shape for name, mean in means.items()}:
            takes = as_given({name: sensor.shape for name, sensor in agent.sensors.items()})
            raise WhyrlError(f"The statistics have shape {as_given(shapes)}, but {agent.name} takes {takes}.")
        fill = {name: mean.astype(np.float32) for name, mean in statistics.means.items()}
        wrappers = [*(wrapper for wrapper in wrappers if wrapper is not stack), replace(stack, fill=fill)]
    first = {name: Standardise(means[name], deviations[name], statistics.clip) for name in means}
    return replace(agent, network=Prepared(first, agent.network), wrappers=(statistics, *wrappers))


def _tiled(arrays: Named, stack: Stack) -> Named:
    return {name: np.concatenate([each] * stack.count, stack.axes.get(name, -1)) for name, each in arrays.items()}


def _stack_shown(agent: Agent, statistics: Statistics) -> Stack | None:
    """A `VecFrameStack` repeats each of its bounds, and the agent's file has those that it was left with."""
    highs, counts = agent.metadata.get(HIGHS, {}), set()
    for name, high in statistics.highs.items():
        count = np.size(highs.get(name, ())) // high.size
        if count < 2 or not np.array_equal(np.repeat(high, count, -1), highs[name]):
            return None
        counts.add(count)
    return Stack(counts.pop()) if len(counts) == 1 else None


def read_statistics(given: Any) -> Statistics | None:
    """None if observations are not normalised."""
    if given is False:
        return None
    if isinstance(given, str | os.PathLike):
        with reading(downloaded(given), "a saved VecNormalize", MAX_BYTES) as file:
            return _checked(statistics_of(_unpickled(file.read_bytes())))
    if isinstance(given, Mapping) and {"mean", "var"} <= given.keys() <= {"mean", "var", "epsilon", "clip"}:
        return _checked(_of_moments(**given))
    if hasattr(given, "norm_obs"):
        return _checked(statistics_of(given))
    if hasattr(given, "has_wrapper_attr") and given.has_wrapper_attr("obs_rms"):  # Gymnasium's NormalizeObservation.
        moments = given.get_wrapper_attr("obs_rms")
        return _checked(_of_moments(moments.mean, moments.var, given.get_wrapper_attr("epsilon"), np.inf))
    raise WhyrlError(f"normalization must be a VecNormalize, its file, or a dict of mean and var, not {given!r}.")


def _of_moments(mean: Any, var: Any, epsilon: float = 1e-8, clip: float = 10.0) -> Statistics:
    """The defaults are `VecNormalize`'s."""
    means = {name: numbers("statistics", each).astype(float) for name, each in by_name(mean).items()}
    variances = {name: numbers("statistics", each).astype(float) for name, each in by_name(var).items()}
    if {name: each.shape for name, each in means.items()} != {name: each.shape for name, each in variances.items()}:
        raise WhyrlError("The statistics' mean and var differ in shape. Give one of each for every feature.")
    with np.errstate(invalid="ignore"):
        return Statistics(means, {name: np.sqrt(each + epsilon) for name, each in variances.items()}, float(clip))


def _checked(statistics: Statistics | None) -> Statistics | None:
    if statistics is None:
        return None
    for name in statistics.means:
        if not (np.isfinite(statistics.means[name]).all() and (statistics.deviations[name] > 0).all()):
            raise WhyrlError("The statistics hold NaN, infinity or a variance that is not positive.")
    return statistics


def _unpickled(data: bytes) -> SimpleNamespace:
    saved = getattr(read_pickle(data), "state", None)
    if not isinstance(saved, dict) or "norm_obs" not in saved:
        raise WhyrlError("it is a pickle of something other than a VecNormalize. Save one with env.save(path).")
    if not saved["norm_obs"]:
        return SimpleNamespace(norm_obs=False)
    records = saved["obs_rms"]
    records = {ONLY: records} if getattr(records, "name", "").endswith("RunningMeanStd") else as_dict(records)
    moments = {
        name: SimpleNamespace(mean=array(record.state["mean"]), var=array(record.state["var"]))
        for name, record in records.items()
    }
    return SimpleNamespace(
        norm_obs=True,
        obs_rms=as_given(moments),
        epsilon=number(saved["epsilon"]),
        clip_obs=number(saved["clip_obs"]),
        observation_space=pickled_space(saved["observation_space"]),
    )
