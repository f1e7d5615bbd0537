"""Observation normalisation as part of an agent."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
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


def normalized(agent: Agent, statistics: Any) -> Agent:
    """`statistics` is a `VecNormalize`, its saved file, a dict of `mean` and `var`, or False for none."""
    layer, network = _layer(statistics), agent.network
    if isinstance(network, nn.Sequential) and isinstance(network[0], Standardise):
        network = network[1]
    if layer is None:
        return replace(agent, network=network)
    if ONLY in agent.sensors and layer.mean.shape != agent.sensors[ONLY].shape:
        raise WhyrlError(
            f"The statistics have shape {tuple(layer.mean.shape)}, but the agent takes {agent.sensors[ONLY].shape}."
        )
    return replace(agent, network=nn.Sequential(layer, network))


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
