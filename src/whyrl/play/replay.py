"""An episode's own game, put back to any of its steps, and checked against what was recorded."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from math import isclose
from typing import Any
from weakref import finalize

import gymnasium
import numpy as np

from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.environments.making import atari_game, opened
from whyrl.play.collecting import lives_of
from whyrl.play.design import LevelWorld, redesign
from whyrl.play.emulator import Emulator, emulator
from whyrl.play.gym import GymWorld
from whyrl.play.loops import Loops
from whyrl.play.rollout import Result
from whyrl.play.wrapped import WrappedEmulator

Game = GymWorld | LevelWorld


class CannotReplay(WhyrlError):
    """The episode does not say how to play it again, or the environment went another way."""


class Replay:
    """Atari is restored from snapshots. Any other environment is made anew, and given the same seed and actions.

    To reach a late step from the seed is slow. So a search may begin at that step's own game, with the environment's
    random generator as it was then, once all of that game has been seen to repeat that way. In Atari beneath the
    user's own wrappers, it may begin at a snapshot. `from_seed` rules out both.
    """

    def __init__(self, player: Player, episode: Episode, env: Any = None) -> None:
        """`episode` has met the `player`."""
        if episode.actions is None or episode.seed is None:
            lacks = "actions" if episode.actions is None else "seed"
            raise CannotReplay(
                f"The episode has no {lacks}, so it cannot be played again. Use one from whyrl.record. "
                "For one that has actions and began with env.reset(seed=n), set episode.seed = n."
            )
        assert isinstance(player.agent, Agent)
        self.agent, self.player, self.episode, self.seed = player.agent, player, episode, episode.seed
        self.actions = player.actions.read("The episode's action", episode.actions, len(episode))
        self._path = self.actions if episode.lead_in is None else np.concatenate([episode.lead_in, self.actions])
        self._source = env if episode.levels or env is not None else _source_of(self.agent, episode)
        self._preprocessing = episode.preprocessing or self.agent.preprocessing
        self._checked = 0  # Steps before this were compared once. After that, only the step arrived at is.
        self._generators: dict[int, Any] = {}  # By the number of a game's first step: the state before its reset.
        self._repeats: dict[int, bool] = {0: True}  # Whether that game repeats from there.
        self.replayed = 0  # Steps, in all, that were played to get somewhere.
        self.own_game = atari_game(self._source)  # Played by whyrl's own environment, whose snapshots are exact.

    @cached_property
    def emulator(self) -> Emulator | None:
        if self.own_game:
            return emulator(self.agent, self.episode, self.own_game, self._preprocessing, self.seed)
        if self.episode.levels:
            return None
        with ExitStack() as stack:
            world = GymWorld(self.agent, stack.enter_context(opened(self._source, self._preprocessing)), self.seed)
            if wrapped := WrappedEmulator.of(world, self._path):
                finalize(self, stack.pop_all().close)
            return wrapped

    @contextmanager
    def at(self, step: int, *, frames: bool = False, from_seed: bool = False) -> Iterator[Game]:
        """The game just before the action at `step`. It stops when that game ends."""
        number = self.episode.first_step + step
        if (self.own_game or not from_seed) and self.emulator:
            reached: Any = self.emulator.after(self._path[:number], self._advance)
        else:
            reached = self._reached(0 if from_seed else self._shortcut(number), number, frames)
        with reached as game:
            self._check(game, step)
            yield game

    def endings(self) -> Iterator[tuple[int, Game, Result]]:
        """The last step of each game and of the episode, each with the game just after it."""
        episode = self.episode
        lasts = {len(episode) - 1, *([] if episode.ends is None else np.flatnonzero(episode.ends).tolist())}
        stretches = [[last] for last in sorted(lasts)] if self.emulator else [range(len(episode))]
        for steps in stretches:
            with self.at(steps[0], from_seed=not self.emulator) as game:
                if isinstance(game, LevelWorld) and self.all_best:
                    watch_from(game, 0)
                for step in steps:
                    result = self._advance(game, episode.first_step + step)
                    if step in lasts:
                        yield step, game, result

    @property
    def all_best(self) -> bool:
        """Whether every action since the seed was the agent's best."""
        origin = self.episode.origin
        return bool(origin.get("greedy")) and not origin.get("epsilon") and not origin.get("branched")

    def fill_in(self) -> None:
        """An episode that was logged elsewhere may lack rewards, ends or lives, and losses would then go unseen."""
        episode, lives, results = self.episode, [], []
        if episode.explored is not None or episode.levels:
            return
        with self.at(0, from_seed=True) as game:
            assert isinstance(game, GymWorld)
            for step in range(len(episode)):
                lives.append(game.info.get("lives"))
                results.append(self._advance(game, episode.first_step + step))
        rewards, ends, _ = np.concatenate(results, 1)
        self.episode = episode.changed(rewards=rewards, ends=ends > 0, lives=lives_of(lives))

    def _shortcut(self, number: int) -> int:
        """Where to begin, to reach the step of that number."""
        first, ends = self.episode.first_step, self.episode.ends
        if self.episode.levels or ends is None or not (first or ends[:number].any()):
            return 0
        if self._checked < len(self.episode):
            deque(self.endings(), maxlen=0)
        start = max(start for start in [0, *self._generators] if start <= number)
        if start not in self._repeats:
            worth_trying = self._generators[start] is not None and all(self._repeats.values())
            self._repeats[start] = worth_trying and self._repeats_from(start)
        return start if self._repeats[start] else 0

    def _repeats_from(self, start: int) -> bool:
        with suppress(CannotReplay), self._anew(start, frames=False) as game:
            for number in range(start, len(self._path)):
                if self._advance(game, number, compare=True).ends[0]:
                    break
            return True
        return False

    @contextmanager
    def _reached(self, start: int, number: int, frames: bool) -> Iterator[Game]:
        with self._anew(start, frames=frames) as game:
            for earlier in range(start, number):
                self._advance(game, earlier)
            yield game

    @contextmanager
    def _anew(self, start: int, *, frames: bool) -> Iterator[Game]:
        if self.episode.levels:
            with redesign(self.agent, self.episode, self._source) as level_world:
                yield level_world
        else:
            with opened(self._source, self._preprocessing, render=frames) as env:
                world = GymWorld(self.agent, env, self.seed)
                if start:
                    world.env.np_random.bit_generator.state = self._generators[start]
                    world.observation, world.info = world.env.reset()
                yield world

    def _advance(self, game: Game, number: int, *, compare: bool = False) -> Result:
        """Play the recorded action. Its `number` counts from the seed, which a slice's steps do not."""
        step, rewards, ends = number - self.episode.first_step, self.episode.rewards, self.episode.ends
        if step < (0 if compare else self._checked):
            return self._step(game, number)
        self._check(game, step)
        result = self._step(game, number)
        if rewards is not None and not isclose(result.rewards[0], rewards[step], rel_tol=1e-6):
            raise self._strayed(f"gave the reward {result.rewards[0]:g} and not {rewards[step]:g} at step {step}")
        if ends is not None and result.ends[0] != ends[step]:
            raise self._strayed(f"{'ended' if result.ends[0] else 'did not end'} at step {step}")
        self._checked = max(self._checked, step + 1)
        return result

    def _step(self, game: Game, number: int) -> Result:
        self.replayed += 1
        result = game.step(self._path[number : number + 1])
        if isinstance(game, GymWorld) and result.ends[0]:
            self._generators.setdefault(number + 1, _generator_of(game))
            game.observation, game.info = game.env.reset()
        return result

    def _check(self, game: Game, step: int) -> None:
        seen, recorded = game.observe().states, self.episode.states
        if seen.keys() != recorded.keys() or not all(np.array_equal(seen[n][0], recorded[n][step]) for n in seen):
            raise self._strayed(f"reached another observation at step {step}")

    def _strayed(self, how: str) -> CannotReplay:
        return CannotReplay(
            f"Played again from seed {self.seed}, {self.episode.env or 'the environment'} {how}, so nothing that "
            "followed would be true of this episode. Give env= the environment as it was set up then, and have it "
            "draw all its chances from the seed that reset() is given."
        )


def _generator_of(game: GymWorld) -> Any:
    """Its state, or None from an environment that has put something else in its place."""
    generator = game.env.np_random
    return generator.bit_generator.state if isinstance(generator, np.random.Generator) else None


def watch_from(game: LevelWorld, first: int) -> None:
    """Have the game stop at a loop among the levels from that one on."""
    game.loops = Loops(game.sensor.view.representation)
    for level in game.levels[first:]:
        game.loops.closed_by(level.tiles, level.position)


def _source_of(agent: Agent, episode: Episode) -> Any:
    """A stored episode's name is used only if it is registered, since other names can make Gymnasium import code."""
    if episode.preprocessing and atari_game(episode.env):
        return episode.env
    registered = episode.env in gymnasium.registry
    if registered and (agent.env is None or _names_another(agent.env, episode.env)):
        return episode.env
    if agent.env is None:
        raise CannotReplay(
            f"The episode is of {episode.env or 'an unnamed environment'}, which whyrl cannot make by name. "
            "Give it, or a function that makes it, with env=."
        )
    return agent.env


def _names_another(source: Any, name: str) -> bool:
    return isinstance(source, str) and source != name and source in gymnasium.registry
