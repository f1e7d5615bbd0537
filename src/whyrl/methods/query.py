"""What a method is asked: some states, and the action to explain in each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op, evaluate
from whyrl.levels.level import Level
from whyrl.levels.representation import crop

Arrays = dict[str, np.ndarray]  # What a method returns.
TARGETS = ("action", "q", "probability", "value", "critic", "advantage")


@dataclass(eq=False)
class Query:
    agent: Agent
    graph: Graph
    episode: Episode
    part: slice
    asked: np.ndarray | None

    def __post_init__(self) -> None:
        self.states = self.episode.observations[self.part]
        self.x = self.agent.inputs(self.states)
        self.values: dict[Op, Tensor] = {self.graph.input: self.x}

    def __len__(self) -> int:
        return len(self.states)

    def value(self, op: Op) -> Tensor:
        return (self.values if op in self.values else evaluate(self.graph.path(op), self.values))[op]

    @property
    def scores(self) -> Tensor:
        return self.value(self.graph.scores)

    @cached_property
    def actions(self) -> np.ndarray:
        return self.scores.cpu().numpy().argmax(1) if self.asked is None else self.asked

    @cached_property
    def levels(self) -> list[Level]:
        return (self.episode.levels or [])[self.part][: len(self)]

    @cached_property
    def origins(self) -> np.ndarray:
        """Where the top left corner of each map lies in the network's input."""
        view = self.agent.view
        return view.origins(self.levels) if view and self.levels else np.zeros((len(self), 2), np.int64)

    @property
    def grid(self) -> tuple[int, ...]:
        """A map's shape."""
        return self.levels[0].tiles.shape if self.levels else self.states.shape[1:][-2:]

    def on_grid(self, maps: np.ndarray) -> np.ndarray:
        """From the input's coordinates to the level's."""
        return crop(maps, self.origins, self.grid) if self.levels else maps

    def on_input(self, values: np.ndarray, n: int) -> np.ndarray:
        """From state `n`'s level coordinates to the input's, with zeros outside the level."""
        return crop(values[None], -self.origins[n : n + 1], self.states.shape[2:])[0] if self.levels else values

    def need_levels(self, method: str, instead: str) -> None:
        if not self.levels:
            raise WhyrlError(
                f"{method} explains a level agent on levels, and these states are not levels. Try {instead}."
            )

    def target(self, name: str) -> "Target":
        graph = self.graph
        if name not in TARGETS:
            raise unknown("target", name, TARGETS)
        if name in ("value", "critic") and graph.value:
            return Target(graph.value, np.zeros(len(self), np.int64))
        if (name in ("q", "value", "critic") and graph.policy) or (name == "probability" and not graph.policy):
            has = "a policy that returns no such value" if graph.policy else "a Q-network"
            raise WhyrlError(f'target="{name}" was asked for, but {self.agent.name} is {has}. Use target="action".')
        if name in ("value", "critic"):  # Without a value head, a state is worth its best action.
            return Target(graph.scores, self.scores.cpu().numpy().argmax(1))
        centred = name == "advantage"
        return Target(graph.scores, self.actions, centred, softmax=graph.policy and not centred)


@dataclass(frozen=True)
class Target:
    """The number explained: one unit of `op`, less the mean of all if `centred`, or after a `softmax`."""

    op: Op
    units: np.ndarray
    centred: bool = False
    softmax: bool = False

    def pick(self, y: Tensor) -> Tensor:
        """1 at the explained unit and 0 elsewhere, for outputs `(N, units)`."""
        return torch.from_numpy(np.arange(self.op.size) == self.units[:, None]).to(y)

    def direction(self, y: Tensor) -> Tensor:
        """The target's gradient, short of any softmax."""
        return self.pick(y) - 1 / self.op.size if self.centred else self.pick(y)

    def amount(self, y: Tensor, states: slice = slice(None)) -> Tensor:
        """The target itself, for outputs `(N, ..., units)`."""
        y = y.softmax(-1) if self.softmax else y - y.mean(-1, keepdim=True) if self.centred else y
        return y[torch.arange(len(y)), ..., torch.from_numpy(self.units[states])]


def action_ids(name: str, given: Any, episode: Episode, count: int) -> np.ndarray | None:
    """One action for each state, from numbers or from the episode's names for them."""
    if given is None:
        return None
    if isinstance(given, str):
        names = [known.lower() for known in episode.action_names]
        if given.lower() not in names:
            raise unknown("action", given, names)
        given = names.index(given.lower())
    ids = np.asarray(given.cpu() if isinstance(given, Tensor) else given)
    if ids.dtype.kind not in "iu" or ids.shape not in ((), (len(episode),)):
        raise WhyrlError(
            f"{name} must be a whole number, or one for each of the {len(episode)} states, "
            f"not {ids.dtype} of shape {ids.shape}."
        )
    if ids.min() < 0 or ids.max() >= count:
        bad = ids.min() if ids.min() < 0 else ids.max()
        raise WhyrlError(f"{name} is {bad}, but the agent's actions run from 0 to {count - 1}.")
    return np.full(len(episode), ids, np.int64)
