"""Their policies as plain networks, whether the layers come from a file or from a live model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from whyrl.actions import Discrete, MultiDiscrete
from whyrl.agent.agent import Agent
from whyrl.core.actions import Actions, Outputs
from whyrl.core.batches import ONLY, by_name
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.sensor import Sensor
from whyrl.environments.spaces import read_action_space, read_observation_space
from whyrl.environments.wrappers import is_image
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import MEMORY, SCORES, VALUE
from whyrl.loaders import networks as net
from whyrl.loaders.cells import Recurrent
from whyrl.loaders.normalization import HIGHS
from whyrl.sensors import Codes, Image
from whyrl.sensors.spatial import FIRST, Layout, Spatial, layout_by_shape


def agent_for(
    network: nn.Module, observed: Any, acted: Any, outputs: Outputs, divides: bool, layout: Layout | None
) -> Agent:
    """`observed` and `acted` are the policy's spaces. With `divides`, its images are scaled to the range 0 to 1."""
    entries = by_name(observed)
    sensors = {name: _sensor(entry, layout) for name, entry in entries.items()}
    images = [name for name, entry in entries.items() if is_image(entry)]
    pictures = [name for name, sensor in sensors.items() if isinstance(sensor, Image)]
    highs = {
        name: entry.high.tolist()
        for name, entry in entries.items()
        if isinstance(entry, spaces.Box) and name not in images
    }
    return Agent(
        net.Prepared({name: net.Divide() for name in images}, network) if images and divides else network,
        sensors,
        _actions(acted, outputs),
        takes_bytes=bool(images) and images == pictures,
        memory=sum(network.sizes) if isinstance(network, TowersWithLSTM) else 0,
        preprocessing=usual_preprocessing(entries[ONLY].shape[0] if images == [ONLY] else 4),
        metadata={HIGHS: highs},
    )


def usual_preprocessing(channels: int) -> Preprocessing:
    """That of `make_atari_env` under a `VecFrameStack`. It is used only if the agent is given an Atari game."""
    return Preprocessing(stack=min(channels, 32), start_actions=(1, 2), zero_start=True)


def is_sb3(agent: Agent) -> bool:
    return HIGHS in agent.metadata


def _sensor(space: Any, layout: Layout | None) -> Sensor:
    """A code is its own place in the one-hot vector, wherever the space's numbers start."""
    if is_image(space) and np.argmin(space.shape) == 0:
        return Image(space.shape, FIRST)
    sensor = read_observation_space(space, np.zeros((1, *space.shape), space.dtype))
    if is_image(space):
        sensor = Image(space.shape)
    if isinstance(sensor, Spatial) and sensor.has_channels:
        return sensor.laid_out(layout or layout_by_shape(space.shape))
    return Codes(sensor.shape, (), sensor.sizes) if isinstance(sensor, Codes) else sensor


def _actions(space: Any, outputs: Outputs) -> Actions:
    """It sends an action's number from 0, wherever the environment's own numbers start."""
    if isinstance(space, spaces.Discrete):
        return Discrete.of(int(space.n), outputs)
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim == 1:
        return MultiDiscrete.of(space.nvec.tolist(), outputs)
    return read_action_space(space, outputs)


def finishing(space: Any, *, squashed: bool = False, masked: bool = False) -> nn.Module:
    """From an actor's last layer to scores. A `squashed` action lies between -1 and 1.

    A `masked` policy has two logits for each switch already.
    """
    if isinstance(space, spaces.Box):
        return net.Stretch(space.low, space.high) if squashed else net.Clip(space.low, space.high)
    return net.Switches() if isinstance(space, spaces.MultiBinary) and not masked else nn.Identity()


class Joined(nn.Module):
    """The features of a dict's entries, side by side."""

    def __init__(self, extractors: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.names, self.extractors = list(extractors), nn.ModuleList(extractors.values())

    def forward(self, observation: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([each(observation[name]) for name, each in zip(self.names, self.extractors, strict=True)], 1)


class TowersWithLSTM(net.Towers):
    """With an LSTM after the actor's extractor. The critic has one too, or a dense layer, or shares the actor's."""

    def __init__(self, actor: nn.Sequential, critic: nn.Sequential, lstm: nn.LSTM, critics: nn.Module | None) -> None:
        super().__init__(actor, critic)
        self.lstm, self.critics = lstm, critics
        self.sizes = [lstm.num_layers * lstm.hidden_size] * (4 if isinstance(critics, nn.LSTM) else 2)

    def forward(self, observation: Any, memory: Tensor) -> Tensors:  # type: ignore[override]
        before = [part.reshape(self.lstm.num_layers, 1, -1) for part in memory.split(self.sizes, 1)]
        after = Recurrent(self.lstm).advance(self.actor[0](observation), before[:2])
        acting = judging = after[0][-1]
        if isinstance(self.critics, nn.LSTM):
            after += Recurrent(self.critics).advance(self.critic[0](observation), before[2:])
            judging = after[2][-1]
        elif self.critics is not None:
            judging = self.critics(self.critic[0](observation))
        following = torch.cat([part.reshape(1, -1) for part in after], 1)
        return {SCORES: self.actor[1:](acting), VALUE: self.critic[1:](judging), MEMORY: following}
