"""Observation normalisation as part of an agent."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.core.files import reading
from whyrl.loaders.inert import array, read_pickle

MAX_BYTES = 2**28


class Standardise(nn.Module):
    def __init__(self, mean: Any, var: Any, epsilon: float = 1e-8, clip: float = 10.0) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.tensor(np.asarray(mean, float)).float())
        self.deviation = nn.Parameter(torch.tensor(np.sqrt(np.asarray(var, float) + float(epsilon))).float())
        self.clip = float(clip)

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.deviation).clamp(-self.clip, self.clip)


def normalize(agent: Agent, statistics: Any) -> None:
    """`statistics` is a `VecNormalize`, its saved file, a dict of `mean` and `var`, or False for none."""
    layer, agent.missing = _layer(statistics), ""
    if layer is None:
        return
    if layer.mean.shape != (agent.input_shape or layer.mean.shape):
        raise WhyrlError(
            f"The statistics have shape {tuple(layer.mean.shape)}, but the agent's input is {agent.input_shape}."
        )
    already = isinstance(agent.network, nn.Sequential) and isinstance(agent.network[0], Standardise)
    agent.network = nn.Sequential(layer, agent.network[1] if already else agent.network)  # type: ignore[index]


def _layer(statistics: Any) -> Standardise | None:
    if statistics is False:
        return None
    if isinstance(statistics, str | os.PathLike):
        with reading(statistics, "a saved VecNormalize", MAX_BYTES) as file:
            saved = read_pickle(file.read_bytes()).state
            if not saved["norm_obs"]:
                return None
            moments = saved["obs_rms"].state
            return Standardise(array(moments["mean"]), array(moments["var"]), saved["epsilon"], saved["clip_obs"])
    if isinstance(statistics, Mapping) and {"mean", "var"} <= statistics.keys() <= {"mean", "var", "epsilon", "clip"}:
        return Standardise(**statistics)
    if not hasattr(statistics, "norm_obs"):
        raise WhyrlError(
            f"normalization must be a VecNormalize, its file, or a dict of mean and var, not {statistics!r}."
        )
    if not statistics.norm_obs:
        return None
    return Standardise(statistics.obs_rms.mean, statistics.obs_rms.var, statistics.epsilon, statistics.clip_obs)
