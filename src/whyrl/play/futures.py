"""Other futures of an episode, on the one play loop. An emulator plays them side by side, to batch the network."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyrl.core.actions import Masks
from whyrl.core.episode import Episode
from whyrl.play.collecting import collect
from whyrl.play.design import LevelWorld
from whyrl.play.gym import GymWorld
from whyrl.play.replay import Game, Replay, watch_from
from whyrl.play.rollout import Result, Sight, Step, rollout

WIDEST = 64


@dataclass(eq=False)
class Future:
    """From `step` it plays the `opening`, and then the agent's best actions, until its game ends or the step `stop`.

    A masked action of the opening gives way to the agent's best.
    """

    step: int
    opening: np.ndarray
    stop: int
    rewards: list[float] = field(default_factory=list, init=False)

    @property
    def now(self) -> int:
        return self.step + len(self.rewards)

    @property
    def still_to_open(self) -> np.ndarray:
        return self.opening[len(self.rewards) :]

    def goes_on(self, game: Game, ended: bool) -> bool:
        """Called after each of its steps, with the game as that left it."""
        return True


def play(replay: Replay, futures: Sequence[Future], *, frames: bool = False, from_seed: bool = False) -> None:
    width = WIDEST if len(futures) > 1 and replay.emulator else 1
    for start in range(0, len(futures), width):
        some = futures[start : start + width]
        with replay.at(some[0].step, frames=frames, from_seed=from_seed) as game:
            fork = _Fork(replay, game, some)
            fork.open_blindly()
            deque(fork.steps() if fork.going else (), maxlen=0)


def recorded(replay: Replay, future: Future, *, frames: bool) -> Episode:
    """The future as an episode, which can itself be played again."""
    unknown = dict.fromkeys(("masks", "memories"))
    origin = {**replay.episode.origin, "agent": replay.agent.name, "greedy": True, "epsilon": 0.0, "branched": True}
    origin.pop("notes", None)  # They were about the episode's own score.
    first = replay.episode[future.step : future.step + 1].changed(**unknown, outcome="", origin=origin)
    with replay.at(future.step, frames=frames, from_seed=True) as game, _taking_notes(game, frames):
        episode = collect(first, _Fork(replay, game, [future]).steps())
    if isinstance(game, LevelWorld):
        return episode.changed(levels=game.levels[first.first_step :], outcome=game.outcome)
    return episode


@contextmanager
def _taking_notes(game: Game, frames: bool) -> Iterator[None]:
    if isinstance(game, GymWorld):
        game.notes, game.frames = True, frames
    try:
        yield
    finally:
        if isinstance(game, GymWorld):
            game.notes = False


class _Fork:
    """The world and the chooser for some futures. `game` stands at the start of the first."""

    def __init__(self, replay: Replay, game: Game, futures: Sequence[Future]) -> None:
        self.replay, self.game, self.going = replay, game, list(futures)
        self.emulator = replay.emulator if len(futures) > 1 else None
        self.places: dict[Future, tuple[Any, Sight]] = {}
        starts = {}
        for future in futures if self.emulator else ():
            if future.step not in starts:
                with replay.at(future.step):
                    starts[future.step] = self._place()
            self.places[future] = starts[future.step]

    def open_blindly(self) -> None:
        """Play the openings without the network, unless it has a memory to keep or masks to stand in for."""
        if self.replay.agent.memory or self.replay.episode.masks is not None:
            return
        while self.going and all(len(future.still_to_open) for future in self.going):
            self.step(np.array([future.still_to_open[0] for future in self.going]))

    def steps(self) -> Iterator[Step]:
        memories = self.replay.episode.memories if self.replay.agent.memory else None
        brought = None if memories is None else memories[[future.step for future in self.going]]
        return rollout(self.replay.player, self, self.choose, brought)

    def observe(self) -> Sight:
        if not self.emulator:
            return self.game.observe()
        sights = [self.places[future][1].states for future in self.going]
        return Sight({name: np.concatenate([states[name] for states in sights]) for name in sights[0]})

    def choose(self, number: int, predictions: np.ndarray, masks: Masks) -> tuple[np.ndarray, np.ndarray]:
        space = self.replay.player.actions
        best = space.best(predictions, masks)
        wanted = best.copy()
        for row, future in enumerate(self.going):
            if len(future.still_to_open):
                wanted[row] = future.still_to_open[0]
        masked = ~space.allows(wanted, masks)
        wanted[masked] = best[masked]
        return wanted, np.zeros(len(best), bool)

    def step(self, actions: np.ndarray) -> Result:
        results = [self._step(future, actions[n : n + 1]) for n, future in enumerate(self.going)]
        rewards, ends, going = map(np.array, zip(*results, strict=True))
        self.going = [future for future, goes in zip(self.going, going, strict=True) if goes]
        return Result(rewards, ends, going)

    def _step(self, future: Future, action: np.ndarray) -> tuple[float, bool, bool]:
        if self.emulator:
            self.emulator.restore(self.places.pop(future)[0])
        if isinstance(self.game, LevelWorld):
            _watch_for_loops(self.game, future, self.replay)
        (reward,), (end,), (going,) = self.game.step(action)
        future.rewards.append(reward)
        going = future.goes_on(self.game, not going) and going and future.now < future.stop
        if going and self.emulator:
            self.places[future] = self._place()
        return reward, end, going

    def _place(self) -> tuple[Any, Sight]:
        assert self.emulator is not None
        return self.emulator.mark(), self.game.observe()


def _watch_for_loops(game: LevelWorld, future: Future, replay: Replay) -> None:
    """Only the levels since the agent began to take its best actions can close a loop."""
    if game.loops:
        return
    taken = replay.actions[future.step :][: len(future.opening)]
    if replay.all_best and np.array_equal(future.opening, taken):
        watch_from(game, 0)
    elif not len(future.still_to_open):
        watch_from(game, -1)
