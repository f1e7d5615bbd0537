"""Let an agent design one level."""

from dataclasses import replace
from itertools import islice
from typing import Any

import gymnasium
import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.progress import track
from whyrl.environments.making import Env, opened
from whyrl.levels.env import LevelEnv
from whyrl.levels.games import CHANGES_IN_PLAY, find_env
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation, view_of
from whyrl.play.collecting import collect
from whyrl.play.loops import Loops
from whyrl.play.rollout import Habit, Result, Sight, rollout
from whyrl.sensors import Tiles

MAX_STEPS = 10_000
FINISHED = "It finished the level."
SPENT = "It used up its changes or steps before finishing the level."
LOOPING = "It is stuck in a loop: always taking its best action, it came back to a state it had been in."


def designs_levels(agent: Agent, source: Any = None) -> Representation | None:
    """How the agent sees levels, if it or the environment is for them."""
    sensor = agent.sensors.get(ONLY)
    return sensor.view if isinstance(sensor, Tiles) else view_of(source)


class LevelWorld:
    """One level environment, seen through the agent's own window. It keeps every level on the way."""

    def __init__(self, view: Representation, env: Env, start: Level | None, seed: int) -> None:
        inner = env.unwrapped
        if not isinstance(inner, LevelEnv) or inner.view.env_id != view.env_id:
            raise WhyrlError(f"The environment is {inner}, but the agent was made for {view.env_id}.")
        env.reset(seed=seed, options={"level": start})
        self.env, self.inner, self.levels, self.outcome = env, inner, [inner.level], ""
        self.sensor = Tiles.of(replace(view.for_level(inner.level), rules=inner.boards.rules))
        self.loops: Loops | None = None

    def watch_for_loops(self) -> None:
        self.loops = Loops(self.sensor.view.representation)
        self.loops.closed_by(self.levels[0].tiles, self.levels[0].position)

    def observe(self) -> Sight:
        return Sight(self.sensor.episode(self.levels[-1:]).states)

    def step(self, actions: np.ndarray) -> Result:
        _, reward, solved, spent, _ = self.env.step(int(actions[0]))
        level = self.inner.level
        self.levels.append(level)
        if solved or spent:
            self.outcome = FINISHED if solved else SPENT
        elif self.loops and self.loops.closed_by(level.tiles, level.position):
            self.outcome = LOOPING
        return Result(np.array([float(reward)]), np.array([solved or spent]), np.array([not self.outcome]))


def design(
    agent: Agent,
    source: Any,
    steps: int | None,
    seed: int,
    greedy: bool | None,
    epsilon: float | None,
    level: Level | None = None,
    **settings: Any,
) -> Episode:
    view, limit = designs_levels(agent, source), min(steps or MAX_STEPS, MAX_STEPS)
    assert view is not None
    if isinstance(source, str):
        source = _level_env(view.for_level(level) if isinstance(level, Level) else view, source, settings)
    elif settings:
        raise WhyrlError(f"Give {', '.join(settings)} to the environment when you make it.")
    with opened(source, agent.preprocessing) as env:
        world = LevelWorld(view, env, level, seed)
        player, first = agent.meet(world.sensor.episode(world.levels))
        habit = Habit.of(player.actions, seed, greedy, epsilon)
        if habit.greedy and not habit.epsilon:
            world.watch_for_loops()
        first = first.changed(seed=seed, origin={**first.origin, "agent": agent.name, **habit.settings()})
        episode = collect(first, track(islice(rollout(player, world, habit), limit), "Designing"))
    return episode.changed(levels=world.levels, outcome=world.outcome or f"It was stopped after {limit:,} steps.")


def _level_env(view: Representation, name: str, settings: dict[str, Any]) -> Env:
    if find_env(name) != (view.rules.game, view.representation):
        raise WhyrlError(f"The environment is {name}, but the agent was made for {view.env_id}.")
    known = {**view.rules.settings(), "change_percentage": CHANGES_IN_PLAY}
    strange = settings.keys() - known.keys()
    if strange:
        raise WhyrlError(
            f"record has no option {min(strange)!r}. For level agents it takes: level, {', '.join(known)}."
        )
    return gymnasium.make(view.env_id, disable_env_checker=True, **{**known, **settings})
