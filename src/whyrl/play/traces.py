"""Whether two actions lead to the same state, found by playing each and then the episode's own next actions."""

from collections.abc import Hashable
from contextlib import nullcontext
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from whyrl.play.emulator import Emulator
from whyrl.play.replay import Game, Replay

LAG = 3  # Steps within which a difference must show, or die away.
MOST_KEPT = 128  # Traces, and states of the episode.


class _After(NamedTuple):
    shown: Hashable  # Whether the game ended, and the observation with its masks or the raw screens behind it.
    reward: float
    last: bool  # Play cannot go on.
    hidden: bytes | None = None  # From an emulator: the rest of the state,
    mark: Any = None  # and a way back here.


class Traces:
    """What followed the actions that were last asked about. Each is played only as far as was needed."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.emulator = replay, replay.emulator
        self.steps, self.seconds = 0, 0.0  # Spent without an emulator.
        self._traces: dict[tuple[int, int], list[_After]] = {}
        self._recorded: dict[int, _After] = {}  # The episode's own states, by the step that they come before.

    def same(self, step: int, action: int, other: int) -> bool:
        _forget_oldest(self._traces)
        _forget_oldest(self._recorded)
        for depth in range(LAG):
            theirs = self._after(step, other, depth)
            ours = self._after(step, action, depth, theirs)
            if (ours.shown, ours.reward) != (theirs.shown, theirs.reward):
                return False
            if ours.last or (ours.hidden is not None and ours.hidden == theirs.hidden):
                return True
        return ours.hidden is None

    def _after(self, step: int, action: int, depth: int, twin: _After | None = None) -> _After:
        """After the action and `depth` of the episode's next ones, of which the last repeats. It may equal `twin`."""
        trace = self._traces.setdefault((step, action), [])
        if depth == len(trace):
            actions = [action, *self.replay.actions.take(range(step + 1, step + LAG), mode="clip")]
            if self.emulator is None:
                trace += self._replayed(step, actions)
            elif self._on_record(step, action, depth):
                reached = self._before(self.emulator, step + depth + 1)
                trace.append(reached._replace(reward=self.replay.episode.rewards[step + depth]))
            else:
                start = trace[-1] if trace else self._before(self.emulator, step)
                trace.append(self._played_from(self.emulator, start.mark, actions[depth:], twin))
        return trace[depth]

    def _replayed(self, step: int, actions: list[int]) -> list[_After]:
        """The whole trace, since getting here costs far more than playing on."""
        trace, before, start = list[_After](), self.replay.replayed, monotonic()
        with self.replay.at(step) as game:
            while len(trace) < LAG and not (trace and trace[-1].last):
                trace.append(self._played(game, actions[len(trace) :]))
        self.steps += self.replay.replayed - before + len(trace)
        self.seconds += monotonic() - start
        return trace

    def _on_record(self, step: int, action: int, depth: int) -> bool:
        episode, stop = self.replay.episode, step + depth + 1
        if action != self.replay.actions[step] or stop >= len(episode) or episode.masks is not None:
            return False
        return episode.rewards is not None and episode.ends is not None and not episode.ends[step:stop].any()

    def _before(self, emulator: Emulator, step: int) -> _After:
        if step not in self._recorded:
            with self.replay.at(step) as game:
                seen = self._seen(game, 0.0, [], ended=False)
                self._recorded[step] = seen._replace(hidden=emulator.hidden_state(), mark=emulator.mark())
        return self._recorded[step]

    def _played_from(self, emulator: Emulator, start: Any, actions: list[int], twin: _After | None) -> _After:
        """A state that equals the `twin` shares its snapshot."""
        with emulator.lock, emulator.env.blind() if self.replay.own_game else nullcontext():
            emulator.restore(start)
            after, hidden = self._played(emulator.world, actions), emulator.hidden_state()
            if twin and (twin.shown, twin.hidden) == (after.shown, hidden):
                return twin._replace(reward=after.reward)
            return after._replace(hidden=hidden, mark=emulator.mark())

    def _played(self, game: Game, actions: list[int]) -> _After:
        """After the first of the actions."""
        (reward,), _, (going,) = game.step(np.array(actions[:1]))
        return self._seen(game, reward, actions[1:2], ended=not going)

    def _seen(self, game: Game, reward: float, following: list[int], *, ended: bool) -> _After:
        """Play goes on only if the `following` action is allowed."""
        if self.emulator and self.replay.own_game:
            return _After((ended, self.emulator.env.frames[-1].screens.tobytes()), reward, ended)
        sight = game.observe()
        arrays = [*sight.states.values(), *([] if sight.masks is None else [sight.masks])]
        stuck = sight.masks is not None and not sight.masks[0, following].all()
        return _After(hash((ended, *(array.tobytes() for array in arrays))), reward, ended or stuck)


def _forget_oldest(kept: dict[Any, Any]) -> None:
    while len(kept) > MOST_KEPT:
        del kept[next(iter(kept))]
