"""The parts from which loaders rebuild networks. Sizes always come from the weights."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.core.batches import ONLY, as_given, by_name
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.sensor import MAX_STATE, Sensor
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import SCORES, VALUE
from whyrl.sensors import Image
from whyrl.sensors.spatial import FIRST

Weights = Mapping[str, Tensor]
NATURE_STRIDES = (4, 2, 1)


def layer(weight: Tensor, bias: Tensor | None, stride: int | tuple[int, int] = 1, padding: int = 0) -> nn.Module:
    """A convolution or a dense layer, from weights in PyTorch's order."""
    module: nn.Conv2d | nn.Linear
    if weight.ndim == 4:
        kernel = weight.shape[2], weight.shape[3]
        module = nn.Conv2d(1, 1, kernel, stride, whole_number("padding", padding, 0, 64), device="meta")
        module.out_channels, module.in_channels = weight.shape[:2]
    else:
        module = nn.Linear(1, 1, device="meta")
        module.out_features, module.in_features = weight.shape
    module.weight = nn.Parameter(weight.float().contiguous())
    module.bias = nn.Parameter(torch.zeros(len(weight)) if bias is None else bias.float().reshape(len(weight)))
    return module


def named(weights: Weights, name: str, stride: int = 1, padding: int = 0) -> nn.Module:
    return layer(weights[f"{name}.weight"], weights.get(f"{name}.bias"), stride, padding)


def from_tensorflow(kernel: Tensor) -> Tensor:
    return kernel.permute(3, 2, 0, 1) if kernel.ndim == 4 else kernel.T


def same_padding(size: Sequence[int], kernel: Sequence[int], stride: Sequence[int]) -> nn.Module:
    """TensorFlow's SAME: any odd cell goes to the bottom or right."""
    down, across = (max(0, (-(-n // s) - 1) * s + k - n) for n, k, s in zip(size, kernel, stride, strict=True))
    return nn.ZeroPad2d((across // 2, across - across // 2, down // 2, down - down // 2))


def numbered(weights: Weights, prefix: str) -> list[str]:
    """The layers `prefix.0`, `prefix.2` and so on, in order."""
    found = (re.fullmatch(rf"{re.escape(prefix)}\.(\d+)\.weight", key) for key in weights)
    return [f"{prefix}.{number}" for number in sorted(int(each[1]) for each in found if each)]


def activated(layers: Iterable[nn.Module], activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Each layer followed by the activation."""
    return nn.Sequential(*(part for each in layers for part in (each, activation())))


def mlp(layers: Iterable[nn.Module], activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    """The activation between the layers only."""
    return activated(layers, activation)[:-1]


def convolutions(weights: Weights, names: Sequence[str], strides: Sequence[int] = NATURE_STRIDES) -> nn.Module:
    return activated(named(weights, name, stride) for name, stride in zip(names, strides, strict=True))


def check_input(shape: Sequence[int]) -> tuple[int, ...]:
    if not 0 < prod(shape) <= MAX_STATE:
        raise WhyrlError(f"its input has shape {tuple(shape)}; the limit is {MAX_STATE:,} numbers.")
    return tuple(shape)


class Prepared(nn.Module):
    """A network, with a layer in front of some entries of its observation."""

    def __init__(self, first: Mapping[str, nn.Module], network: nn.Module) -> None:
        super().__init__()
        self.names, self.first, self.network = list(first), nn.ModuleList(first.values()), network

    def forward(self, observation: Any, *memory: Tensor) -> Any:
        entries = by_name(observation)
        for name, prepare in zip(self.names, self.first, strict=True):
            entries[name] = prepare(entries[name])
        return self.network(as_given(entries), *memory)


class Clip(nn.Module):
    """To each component's own bounds. LRP has a rule for a clamp between two numbers, and none between arrays."""

    def __init__(self, low: Any, high: Any) -> None:
        super().__init__()
        bounds = zip(np.ravel(low).tolist(), np.ravel(high).tolist(), strict=True)
        self.runs = [(pair, len(list(run))) for pair, run in groupby(bounds)]

    def forward(self, x: Tensor) -> Tensor:
        parts = x.split([length for _, length in self.runs], 1)
        return torch.cat([part.clamp(*bounds) for part, (bounds, _) in zip(parts, self.runs, strict=True)], 1)


class Stretch(nn.Module):
    """From the range -1 to 1 to each component's bounds."""

    def __init__(self, low: Any, high: Any) -> None:
        super().__init__()
        low, high = (torch.tensor(np.ravel(side).astype(float)) for side in (low, high))
        self.scale, self.shift = nn.Parameter(((high - low) / 2).float()), nn.Parameter(((high + low) / 2).float())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


class Switches(nn.Module):
    """From each switch's logit to the logits of off and on."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([torch.zeros_like(x), x], 2).flatten(1)


class Divide(nn.Module):
    def __init__(self, by: float = 255) -> None:
        super().__init__()
        self.by = by

    def forward(self, x: Tensor) -> Tensor:
        return x / self.by


class FlattenChannelLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


class Dueling(nn.Module):
    """With several atoms to a value, the result is `(N, actions * atoms)`."""

    def __init__(self, value: nn.Module, advantage: nn.Module) -> None:
        super().__init__()
        self.value, self.advantage = value, advantage

    def forward(self, x: Tensor) -> Tensor:
        v = self.value(x)[:, None]
        a = self.advantage(x).unflatten(1, (-1, v.shape[2]))
        return (v + a - a.mean(1, keepdim=True)).flatten(1)


class ActorCritic(nn.Module):
    """Two heads on one trunk. It returns a pair, so its agent must declare its `outputs`."""

    def __init__(self, actor: nn.Module, critic: nn.Module) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(x), self.critic(x)


class Towers(nn.Module):
    """An actor and a critic that share no layer."""

    def __init__(self, actor: nn.Sequential, critic: nn.Sequential) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic

    def forward(self, observation: Any) -> Tensors:
        return {SCORES: self.actor(observation), VALUE: self.critic(observation)}


class QCritics(nn.Module):
    """An actor whose critics take its action. The state's value is the number that the actor was trained to raise.

    That is the smallest of the critics' values, or with `quantiles` the mean of them all. `finish` turns the action
    that the critics take into the environment's.
    """

    def __init__(
        self,
        actor: nn.Module,
        finish: nn.Module,
        extractor: nn.Module,
        critics: Sequence[nn.Module],
        *,
        quantiles: bool = False,
    ) -> None:
        super().__init__()
        self.actor, self.finish, self.extractor = actor, finish, extractor
        self.critics, self.quantiles = nn.ModuleList(critics), quantiles

    def forward(self, observation: Any) -> Tensors:
        action = self.actor(observation)
        both = torch.cat([self.extractor(observation), action], 1)
        values = torch.cat([critic(both) for critic in self.critics], 1)
        value = values.mean(1, keepdim=True) if self.quantiles else _least(values)
        return {SCORES: self.finish(action), VALUE: value}


def _least(x: Tensor) -> Tensor:
    """The smallest of a row, as a maximum pool, which LRP has a rule for."""
    return -nn.functional.max_pool2d(-x[:, None, None], (1, x.shape[1])).flatten(1)


class Categorical(nn.Module):
    """C51: logits `(N, actions * atoms)` to Q-values."""

    def __init__(self, support: Tensor) -> None:
        super().__init__()
        self.support = nn.Parameter(support.float())

    def forward(self, x: Tensor) -> Tensor:
        return (x.unflatten(1, (-1, len(self.support))).softmax(2) * self.support).sum(2)


class QuantileMean(nn.Module):
    """QR-DQN: `(N, quantiles, actions)`, flat or not, to Q-values."""

    def __init__(self, quantiles: int) -> None:
        super().__init__()
        self.quantiles = quantiles

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(len(x), self.quantiles, -1).mean(1)


def pixels(shape: Sequence[int]) -> dict[str, Sensor]:
    """The sensors of a network that takes one channel-first image."""
    return {ONLY: Image(tuple(shape), FIRST)}
