"""The one play loop: any agent, in any number of games side by side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from whyrl.actions import Continuous
from whyrl.agent.player import Player
from whyrl.core.actions import Actions, Masks
from whyrl.core.batches import Named
from whyrl.core.errors import WhyrlError

EPSILON = 0.01  # A Q-agent's share of random moves, without which it can go round in circles.


@dataclass
class Sight:
    """What the games that are still going show. Every array has a row for each."""

    states: Named
    masks: Masks = None
    notes: dict[str, Any] = field(default_factory=dict)  # For a recorder, from a single game.


class Result(NamedTuple):
    rewards: np.ndarray
    ends: np.ndarray  # True where a game ended,
    going: np.ndarray  # and where play goes on, perhaps in a new game.


class World(Protocol):
    def observe(self) -> Sight: ...
    def step(self, actions: np.ndarray) -> Result: ...


# From the step's number, the predictions and the masks, to the actions and which of them were random.
Chooser = Callable[[int, np.ndarray, Masks], tuple[np.ndarray, np.ndarray]]


@dataclass
class Step:
    sight: Sight
    memories: np.ndarray | None
    predictions: np.ndarray
    actions: np.ndarray
    explored: np.ndarray
    result: Result


def rollout(player: Player, world: World, choose: Chooser, memories: np.ndarray | None = None) -> Iterator[Step]:
    """Play until no game goes on. Nothing is played before it is asked for, so `islice` sets a limit."""
    number = 0
    while True:
        sight = world.observe()
        player.check(sight.states)
        scores, following = player.run(sight.states, memories)
        predictions = player.actions.predictions(scores, sight.masks)
        actions, explored = choose(number, predictions, sight.masks)
        result = world.step(actions)
        if following is not None and memories is None:
            memories = np.zeros_like(following)
        yield Step(sight, memories, predictions, actions, explored, result)
        if not result.going.any():
            return
        if following is not None:
            memories = (following * ~result.ends[:, None])[result.going]
        number += 1


def bounded(actions: Actions) -> bool:
    """Whether there is a range to draw random actions from."""
    return not isinstance(actions, Continuous) or bool(np.isfinite([actions.low, actions.high]).all())


@dataclass(frozen=True)
class Habit:
    """A `Chooser` that plays as agents usually do: a policy samples, and any other takes its best action."""

    actions: Actions
    rng: np.random.Generator
    greedy: bool
    epsilon: float

    @classmethod
    def of(cls, actions: Actions, seed: int, greedy: bool | None = None, epsilon: float | None = None) -> "Habit":
        if epsilon is not None and not (isinstance(epsilon, Real) and 0 <= epsilon <= 1):
            raise WhyrlError(f"epsilon is the share of random actions, from 0 to 1, not {epsilon!r}.")
        if greedy is False and not actions.policy:
            raise WhyrlError(
                f"The agent gives {actions.output_word}s, not probabilities to sample. Use epsilon= for random actions."
            )
        if epsilon is None:
            epsilon = EPSILON if actions.outputs in ("q", "scores") and not greedy else 0
        return cls(actions, np.random.default_rng([seed, 1]), bool(greedy) or not actions.policy, float(epsilon))

    def settings(self) -> dict[str, Any]:
        return {"greedy": self.greedy, "epsilon": self.epsilon}

    def __call__(self, number: int, predictions: np.ndarray, masks: Masks) -> tuple[np.ndarray, np.ndarray]:
        explored = self.rng.random(len(predictions)) < self.epsilon
        if explored.all():
            return self.actions.random(len(predictions), masks, self.rng), explored
        chosen = self.actions.best(predictions, masks) if self.greedy else self.actions.sample(predictions, self.rng)
        if explored.any():
            chosen = chosen.copy()
            chosen[explored] = self.actions.random(len(predictions), masks, self.rng)[explored]
        return chosen, explored
