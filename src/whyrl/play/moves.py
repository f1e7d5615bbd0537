"""Which actions are the same move, found by playing them. Only the pairs that are asked about are played."""

from collections.abc import Iterator
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np

from whyrl.actions import Discrete
from whyrl.agent.player import Player
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.hindsight import MOVES
from whyrl.play.replay import Replay
from whyrl.play.traces import Traces

UNKNOWN = -1
# Without snapshots each answer replays the run, so a sample first shows whether this game has equal moves at all.
SAMPLE_FROM, SAMPLE_STEPS, SAMPLE_ACTIONS, SAMPLE_SECONDS = 96, 24, 8, 5
MOST_REPLAYED, MOST_SECONDS = 500_000, 30  # After so many steps or so long, the remaining actions count as different.


class Moves:
    """Like an array `(steps, actions)` of numbers that are equal, within a row, for actions that lead to one state.

    `moves[steps, actions]` plays just those. An action that cannot be played counts as a move of its own.
    """

    def __init__(self, episode: Episode, size: int, replay: Replay | None) -> None:
        self.shape, self._masks, self._lock = (len(episode), size), episode.masks, RLock()
        self.known = np.full(self.shape, UNKNOWN, np.int32)  # All that has been worked out.
        self._traces = None if replay is None else Traces(replay)
        self._axes = [np.broadcast_to(axis, self.shape) for axis in np.indices(self.shape, sparse=True)]
        self.learn_from(episode)

    @classmethod
    def of(cls, player: Player, episode: Episode) -> "Moves | None":
        """None unless the action is one choice, and the episode can be played again or says what the moves are."""
        if not isinstance(player.actions, Discrete):
            return None
        try:
            return cls.along(Replay(player, episode))
        except WhyrlError:
            return cls(episode, player.actions.size, None) if MOVES in episode.extras else None

    @classmethod
    def along(cls, replay: Replay) -> "Moves | None":
        space = replay.player.actions
        return cls(replay.episode, space.size, replay) if isinstance(space, Discrete) else None

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> Any:
        steps, actions = (axis[index] for axis in self._axes)
        if steps.ndim == 0:
            return self._one(int(steps), int(actions))
        numbers = [*map(self._one, steps.ravel().tolist(), actions.ravel().tolist())]
        return np.array(numbers, np.int32).reshape(steps.shape)

    def matters(self, step: int, action: int) -> bool:
        """Whether some allowed action is another move than this one."""
        allowed = range(self.shape[1]) if self._masks is None else np.flatnonzero(self._masks[step]).tolist()
        return any(self._one(step, other) != self._one(step, action) for other in allowed if other != action)

    def learn_from(self, episode: Episode) -> None:
        """Take each of its rows that says more than ours. Numbers from two accounts cannot be mixed in one row."""
        if np.shape(theirs := episode.extras.get(MOVES, ())) == self.shape:
            fuller = (theirs != UNKNOWN).sum(1) > (self.known != UNKNOWN).sum(1)
            self.known[fuller] = theirs[fuller]

    def kept_in(self, episode: Episode) -> Episode:
        if (self.known == UNKNOWN).all():
            return episode
        return episode.changed(extras={**episode.extras, MOVES: self.known.copy()})

    def _one(self, step: int, action: int) -> int:
        with self._lock:
            if self.known[step, action] == UNKNOWN and self._playable(step, action):
                self._work_out(step, action)
            number = int(self.known[step, action])
        return -2 - action if number == UNKNOWN else number

    def _playable(self, step: int, action: int) -> bool:
        if self._traces is None or (self._masks is not None and not self._masks[step, action]):
            return False
        return bool(self._traces.emulator) or (self._has_equal_moves and self._within(MOST_SECONDS))

    def _within(self, seconds: float) -> bool:
        return self._traces is not None and self._traces.steps < MOST_REPLAYED and self._traces.seconds < seconds

    @cached_property
    def _has_equal_moves(self) -> bool:
        for step, action in self._sample():
            if self.known[step, action] == UNKNOWN:
                self._work_out(step, action)
            known = self.known[step][self.known[step] != UNKNOWN]
            if len(set(known)) < len(known):
                return True
            if not self._within(SAMPLE_SECONDS):
                break
        return False

    def _sample(self) -> Iterator[tuple[int, int]]:
        rng = np.random.default_rng(0)
        for step in np.sort(rng.permutation(min(len(self), SAMPLE_FROM))[:SAMPLE_STEPS]).tolist():
            allowed = np.arange(self.shape[1]) if self._masks is None else np.flatnonzero(self._masks[step])
            yield from ((step, action) for action in rng.permutation(allowed)[:SAMPLE_ACTIONS].tolist())

    def _work_out(self, step: int, action: int) -> None:
        assert self._traces is not None
        examples = {number: other for other, number in enumerate(self.known[step].tolist()) if number != UNKNOWN}
        try:
            equal = (number for number, other in examples.items() if self._traces.same(step, action, other))
            self.known[step, action] = next(equal, max(examples, default=UNKNOWN) + 1)
        except WhyrlError:  # The environment went another way.
            self._traces = None
