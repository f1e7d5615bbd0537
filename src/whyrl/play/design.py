"""Let an agent design one level."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.progress import track
from whyrl.environments.making import Env, opened
from whyrl.levels.env import LevelEnv, OwnEnv, changes_in_play
from whyrl.levels.game import check_size, size_text
from whyrl.levels.games import find_env
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation, view_of
from whyrl.play.collecting import collect
from whyrl.play.loops import Loops
from whyrl.play.rollout import Habit, Result, Sight, rollout
from whyrl.play.stalls import Progress, causes
from whyrl.sensors import Tiles
from whyrl.sensors.tiles import tiles_sensor

MAX_STEPS = 10_000
MAX_BYTES = 4 * 2**30  # Of an episode's observations.
FINISHED = "It finished the level."
SPENT = "It used up its changes or steps before finishing the level."
LOOPING = "It is stuck in a loop: always taking its best action, it came back to a state it had been in."
STALLED = "It was stopped, as the level had come no nearer to its criteria in {:,} steps."
STOPPED = "It was stopped after {:,} steps."
FULL = "It was stopped after {:,} steps, which fill the 4 GB that a run may take. Go on with level=episode.levels[-1]."
LOCKED = "Every tile is locked, so it can change nothing."


def designs_levels(agent: Agent, source: Any = None) -> Representation | None:
    """How the agent sees levels, if it or the environment is for them."""
    sensor = agent.sensors.get(ONLY)
    return sensor.view if isinstance(sensor, Tiles) else view_of(source)


class LevelWorld:
    """One level environment, seen through the agent's own window. It keeps every level on the way."""

    def __init__(
        self, agent: Agent, view: Representation, env: Env, start: Level | None, seed: int, locks: Any = None
    ) -> None:
        inner = env.unwrapped
        if not isinstance(inner, LevelEnv) or inner.view.env_id != view.env_id:
            raise WhyrlError(f"The environment is {inner}, but the agent was made for {view.env_id}.")
        env.reset(seed=seed, options={"level": start})
        self.env, self.inner, self.levels, self.outcome = env, inner, [inner.level], ""
        view = replace(view.for_level(inner.level), rules=inner.boards.rules).asked(locks=locks)
        self.sensor = Tiles.of(view.starting_from(inner.level.tiles))
        self.progress = Progress(agent, view, self._shortfall())
        self.loops: Loops | None = None

    def watch_for_loops(self) -> None:
        self.loops = Loops(self.sensor.view.representation)
        self.loops.closed_by(self.levels[0].tiles, self.levels[0].position)

    def observe(self) -> Sight:
        seen = self.sensor.episode(self.levels[-1:])
        return Sight(seen.states, seen.masks)

    def step(self, actions: np.ndarray) -> Result:
        _, reward, solved, spent, _ = self.env.step(int(actions[0]))
        level = self.inner.level
        self.levels.append(level)
        if solved or spent:
            self.outcome = FINISHED if solved else SPENT
        elif self.sensor.view.locks.all():
            self.outcome = LOCKED
        elif self.loops and self.loops.closed_by(level.tiles, level.position):
            self.outcome = LOOPING
        elif self.progress.stalled_at(level, self._shortfall()):
            self.outcome = STALLED.format(self.progress.patience)
        return Result(np.array([float(reward)]), np.array([solved or spent]), np.array([not self.outcome]))

    def _shortfall(self) -> float:
        return float(self.inner.boards.shortfalls()[0])


def design(
    agent: Agent,
    source: Any,
    steps: int | None,
    seed: int,
    greedy: bool | None,
    epsilon: float | None,
    level: Level | None = None,
    locks: Any = None,
    **settings: Any,
) -> Episode:
    """`record` for a level agent. `settings` are those of `LevelEnv`, and need a `source` that is not made yet."""
    view = designs_levels(agent, source)
    assert view is not None
    if isinstance(source, str | OwnEnv):
        source = _level_env(_sized(view, level, settings.pop("size", None)), source, settings)
    elif settings:
        raise WhyrlError(f"Give {', '.join(settings)} to the environment when you make it.")
    with opened(source, agent.preprocessing) as env:
        world = LevelWorld(agent, view, env, level, seed, locks)
        player, first = agent.meet(world.sensor.episode(world.levels))
        room = MAX_BYTES // first.observations.nbytes
        limit = min(steps or MAX_STEPS, MAX_STEPS, room)
        habit = Habit.of(player.actions, seed, greedy, epsilon)
        if habit.greedy and not habit.epsilon:
            world.watch_for_loops()
        start = None if level is None else [level.tiles.tolist(), level.position]
        set_up = {"start": start, "change_percentage": world.inner.boards.change_percentage}
        origin = {**first.origin, "agent": agent.name, "design": set_up, **habit.settings()}
        first = first.changed(seed=seed, origin=origin)
        episode = collect(first, track(islice(rollout(player, world, habit), limit), "Designing"))
    outcome = world.outcome
    if not outcome:
        outcome = FULL.format(limit) if limit == room else STOPPED.format(limit)
    elif outcome not in (FINISHED, LOCKED):
        outcome = f"{outcome} {causes(player, world.sensor.view, world.levels[-1], greedy=habit.greedy)}".strip()
    return episode.changed(levels=world.levels, outcome=outcome)


@contextmanager
def redesign(agent: Agent, episode: Episode, env: Any = None) -> Iterator[LevelWorld]:
    """A fresh world at the first step of the run that `episode` was cut from."""
    view = tiles_sensor(agent.meet(episode[:1])[1].sensors, "Playing a design again", "record").view
    set_up = episode.origin.get("design")
    if set_up is None or episode.seed is None:
        raise WhyrlError("The episode does not say how its run began, so it cannot be played again. Record it anew.")
    start = Level(view.rules.game, *set_up["start"]) if set_up["start"] else None
    if env is None or isinstance(env, str):
        env = _level_env(view, env or OwnEnv(view), {"change_percentage": set_up["change_percentage"]})
    with opened(env, agent.preprocessing) as made:
        yield LevelWorld(agent, view, made, start, episode.seed)


def _sized(view: Representation, level: Any, size: Any) -> Representation:
    """A level brings its own size."""
    if not isinstance(level, Level):
        return view if size is None else view.resized(size)
    view = view.for_level(level)
    if size is not None and check_size(size) != view.rules.size:
        raise WhyrlError(f"size is {size_text(size)}, but the level is {size_text(view.rules.size)}. Leave size out.")
    return view


def _level_env(view: Representation, source: str | OwnEnv, settings: dict[str, Any]) -> Env:
    if isinstance(source, str) and find_env(source) != (view.rules.game, view.representation):
        raise WhyrlError(f"The environment is {source}, but the agent was made for {view.env_id}.")
    known = {**view.rules.settings(), "game": view.rules.game, "change_percentage": changes_in_play(view)}
    options = ["level", "locks", *(name for name in known if name != "game")]
    strange = settings.keys() - options
    if strange:
        raise WhyrlError(f"record has no option {min(strange)!r}. For level agents it takes: {', '.join(options)}.")
    return LevelEnv(representation=view.representation, **{**known, **settings})
