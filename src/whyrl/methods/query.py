"""What a method is asked: a `Request` is about a whole episode, and a `Query` about a few of its states."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.agent.player import Player, finite
from whyrl.core.actions import Aim, Masks
from whyrl.core.batches import array_name
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown
from whyrl.core.sensor import Sensor
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.methods.target import Target
from whyrl.play.moves import Moves

Arrays = dict[str, Any]  # What a method returns.
TARGETS = ("action", "q", "probability", "value", "critic", "advantage")


@dataclass(eq=False)
class Request:
    player: Player
    episode: Episode
    asked: np.ndarray | None = None  # The actions to explain. Without them, the best ones.
    masks: Masks = None
    component: int | None = None

    @cached_property
    def usual(self) -> np.ndarray:
        """The agent's mean continuous action over the episode. Choices have no use for one."""
        if self.player.actions.outputs != "actions":
            return np.zeros(0)
        return self.player.scores(self.episode).mean(0, dtype=float).astype(np.float32)

    @cached_property
    def moves(self) -> Moves | None:
        """Like `(N, actions)` numbers, equal for actions that lead to the same state. Index only the pairs needed."""
        return Moves.of(self.player, self.episode)

    def with_moves(self) -> Episode:
        """The episode, which keeps the moves that were worked out, so that pages can group actions."""
        moves = vars(self).get("moves")
        return self.episode if moves is None else moves.kept_in(self.episode)


@dataclass(frozen=True)
class Sense:
    """One sensor's share of a query."""

    name: str
    sensor: Sensor
    episode: Episode
    op: Op  # Its input of the graph,
    x: Tensor  # and that input's value.

    @property
    def raw(self) -> np.ndarray:
        return self.episode.states[self.name]

    def to_map(self, values: np.ndarray) -> np.ndarray:
        return self.sensor.to_map(values, self.episode)


class Query:
    def __init__(self, request: Request, part: slice = slice(None), *, own_graph: bool = False) -> None:
        """With `own_graph`, the part is one state, and the network is read anew on it."""
        self.request, self.part, self.player = request, part, request.player
        self.episode = request.episode if part == slice(None) else request.episode[part]
        self.masks = None if request.masks is None else request.masks[part]
        inputs = self.player.inputs(self.episode.states, self.episode.memories)
        self.graph: Graph = self.player.graph_for(inputs) if own_graph else self.player.graph
        self.values = self.graph.values(inputs)
        self.senses = [
            Sense(name, sensor, self.episode, self.graph.inputs[name], inputs[name])
            for name, sensor in self.player.sensors.items()
        ]

    def __len__(self) -> int:
        return len(self.episode)

    def value(self, op: Op) -> Tensor:
        return self.graph.compute(op, self.values)

    def array(self, op: Op) -> np.ndarray:
        return self.value(op).cpu().numpy()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self.player.agent.device)

    @cached_property
    def scores(self) -> np.ndarray:
        return finite(self.array(self.graph.scores))

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.player.actions.predictions(self.scores, self.masks)

    @cached_property
    def best(self) -> np.ndarray:
        return self.player.actions.best(self.scores, self.masks)

    @property
    def actions(self) -> np.ndarray:
        return self.best if self.request.asked is None else self.request.asked[self.part]

    @cached_property
    def lead(self) -> Target:
        """The actions' advantage."""
        return self.target_of(self.actions, lead=True)

    def maps(self, make: Callable[[Sense], np.ndarray], what: str = "maps") -> Arrays:
        """A method's result, from a function that gives one sensor's maps."""
        return {array_name(what, sense.name): make(sense) for sense in self.senses}

    def target(self, name: str) -> Target:
        actions = self.player.actions
        if name not in TARGETS:
            raise unknown("target", name, TARGETS)
        if name in ("value", "critic") and self.graph.value:
            one = np.ones((len(self), 1), np.float32)
            return Target(self.graph.value, Aim(one, one.astype(bool)))
        has_values = actions.outputs in ("q", "scores")
        if (name in ("q", "value", "critic") and not has_values) or (name == "probability" and not actions.policy):
            what = "a Q-network" if has_values else "a policy that returns no such value"
            raise WhyrlError(f'target="{name}" was asked for, but {self.player.agent.name} is {what}. Use "action".')
        # Without a value head, a state is worth its best action.
        return self.target_of(self.best if name in ("value", "critic") else self.actions, lead=name == "advantage")

    def target_of(self, actions: np.ndarray, *, lead: bool) -> Target:
        space, request = self.player.actions, self.request
        usual = request.usual if request.component is None else np.zeros(0)  # One component has no use for it.
        aim = space.aim(actions, self.masks, request.component, usual, lead=lead)
        return Target(self.graph.scores, aim, space.spans)
