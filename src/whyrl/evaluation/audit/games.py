"""One part of an audit's sweep: a few games, played behind one veil."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.actions import Masks
from whyrl.environments.making import opened
from whyrl.evaluation.audit.veils import Hide, Veil
from whyrl.play.gym import GymWorld
from whyrl.play.rollout import Habit, Result, Sight, rollout

SHOWN, TRUE = slice(0, 1), slice(1, 2)


@dataclass(frozen=True)
class Games:
    agent: Agent
    env: Any
    veil: Veil
    seeds: range
    steps: int
    epsilon: float | None = None


@dataclass
class _Veiled:
    """One game as two rows: what the agent is shown and acts on, and the truth, to see what it would have done."""

    world: GymWorld
    hide: Hide
    habit: Habit
    changed: int = 0

    def observe(self) -> Sight:
        true = self.world.observe()
        shown = self.hide(true.states)
        states = {name: np.concatenate([shown[name], batch]) for name, batch in true.states.items()}
        return Sight(states, None if true.masks is None else true.masks.repeat(2, 0))

    def choose(self, number: int, predictions: np.ndarray, masks: Masks) -> tuple[np.ndarray, np.ndarray]:
        space = self.habit.actions
        best = space.best(predictions, masks)
        self.changed += int(space.differ(best[TRUE], best[SHOWN])[0])
        return self.habit(number, predictions[SHOWN], None if masks is None else masks[SHOWN])

    def step(self, actions: np.ndarray) -> Result:
        return Result(*(part.repeat(2) for part in self.world.step(actions)))


def play(games: Games) -> dict[str, np.ndarray]:
    """Each game's score and length, and at how many steps the veil changed the agent's best action."""
    played = []
    with opened(games.env, games.agent.preprocessing) as env:
        for seed in games.seeds:
            world = GymWorld(games.agent, env, seed)
            veiled = _Veiled(world, games.veil.over(env), Habit.of(world.player.actions, seed, epsilon=games.epsilon))
            if games.veil == Veil():  # One row is quicker, and plays just as `record` does.
                steps = rollout(world.player, world, veiled.habit)
            else:
                steps = rollout(world.player, veiled, veiled.choose)
            rewards = [step.result.rewards[0] for step in islice(steps, games.steps)]
            played.append((sum(rewards), len(rewards), veiled.changed))
    return dict(zip(("scores", "lengths", "changed"), np.transpose(played), strict=True))
