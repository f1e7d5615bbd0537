"""Which actions are the same move, found by playing them. Only the pairs that are asked about are played."""

from collections.abc import Iterator
from functools import cached_property
from threading import RLock
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from whyrl.actions import Discrete
from whyrl.agent.player import Player
from whyrl.core.actions import Masks
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.hindsight import MOVES
from whyrl.play.replay import Game, Replay

UNKNOWN = -1
LAG = 3  # Steps within which a difference must show, or die away.
# Without snapshots each answer replays the run, so a sample first shows whether this game has equal moves at all.
SAMPLE_FROM, SAMPLE_STEPS, SAMPLE_ACTIONS, SAMPLE_SECONDS = 96, 24, 8, 5
MOST_REPLAYED, MOST_SECONDS = 500_000, 30  # After so many steps or so long, the remaining actions count as different.
MOST_TRACES = 128


class _After(NamedTuple):
    shown: int  # A hash of the observation, the reward, and whether the game ended.
    masks: Masks
    last: bool  # Play cannot go on.
    hidden: Any  # From an emulator: the rest of the state,
    mark: Any  # and a way back here.


class Moves:
    """Like an array `(steps, actions)` of numbers that are equal, within a row, for actions that lead to one state.

    `moves[steps, actions]` plays just those. An action that cannot be played counts as a move of its own.
    """

    def __init__(self, episode: Episode, size: int, replay: Replay | None) -> None:
        self.shape, self._masks, self._replay = (len(episode), size), episode.masks, replay
        self.known = np.full(self.shape, UNKNOWN, np.int32)  # All that has been worked out.
        self._has_snapshots = bool(replay and replay.emulator)
        self._traces: dict[tuple[int, int], list[_After]] = {}
        self._axes = [np.broadcast_to(axis, self.shape) for axis in np.indices(self.shape, sparse=True)]
        self._replayed, self._seconds, self._lock = 0, 0.0, RLock()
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
        steps, actions = (np.asarray(axis[index]) for axis in self._axes)
        with self._lock:
            for step, action in sorted(zip(steps.ravel().tolist(), actions.ravel().tolist(), strict=True)):
                if self._playable(step, action) and self.known[step, action] == UNKNOWN:
                    self._work_out(step, action)
            ids = self.known[steps, actions]
        return np.where(ids == UNKNOWN, -2 - actions, ids)[()]

    def matters(self, step: int, action: int) -> bool:
        """Whether some allowed action is another move than this one."""
        allowed = range(self.shape[1]) if self._masks is None else np.flatnonzero(self._masks[step])
        return any(self[step, other] != self[step, action] for other in allowed if other != action)

    def learn_from(self, episode: Episode) -> None:
        """Take each of its rows that says more than ours. Numbers from two accounts cannot be mixed in one row."""
        if np.shape(theirs := episode.extras.get(MOVES, ())) == self.shape:
            fuller = (theirs != UNKNOWN).sum(1) > (self.known != UNKNOWN).sum(1)
            self.known[fuller] = theirs[fuller]

    def kept_in(self, episode: Episode) -> Episode:
        if (self.known == UNKNOWN).all():
            return episode
        return episode.changed(extras={**episode.extras, MOVES: self.known.copy()})

    def _playable(self, step: int, action: int) -> bool:
        if self._replay is None or (self._masks is not None and not self._masks[step, action]):
            return False
        if self._has_snapshots:
            return True
        return self._has_equal_moves and self._replay is not None and self._within(MOST_SECONDS)

    def _within(self, seconds: float) -> bool:
        return self._replayed < MOST_REPLAYED and self._seconds < seconds

    @cached_property
    def _has_equal_moves(self) -> bool:
        for step, action in self._sample():
            if self.known[step, action] == UNKNOWN:
                self._work_out(step, action)
            known = self.known[step][self.known[step] != UNKNOWN]
            if len(set(known)) < len(known):
                return True
            if self._replay is None or not self._within(SAMPLE_SECONDS):
                break
        return False

    def _sample(self) -> Iterator[tuple[int, int]]:
        rng = np.random.default_rng(0)
        for step in np.sort(rng.permutation(min(len(self), SAMPLE_FROM))[:SAMPLE_STEPS]).tolist():
            allowed = np.arange(self.shape[1]) if self._masks is None else np.flatnonzero(self._masks[step])
            yield from ((step, action) for action in rng.permutation(allowed)[:SAMPLE_ACTIONS].tolist())

    def _work_out(self, step: int, action: int) -> None:
        while len(self._traces) > MOST_TRACES:
            del self._traces[next(iter(self._traces))]
        row = self.known[step]
        ids, examples = np.unique(row, return_index=True)
        try:
            equal = (other for other in examples[ids != UNKNOWN].tolist() if self._same(step, action, other))
            twin = next(equal, None)
        except WhyrlError:  # The environment went another way, or cannot be made here.
            self._replay = None
            return
        row[action] = row.max() + 1 if twin is None else row[twin]

    def _same(self, step: int, action: int, other: int) -> bool:
        for depth in range(LAG):
            ours, theirs = self._after(step, action, depth), self._after(step, other, depth)
            if ours.shown != theirs.shown:
                return False
            if ours.last or (ours.hidden is not None and ours.hidden == theirs.hidden):
                return True
        return ours.hidden is None

    def _after(self, step: int, action: int, depth: int) -> _After:
        """What follows the action and then `depth` of the episode's own next actions, of which the last repeats."""
        replay = self._replay
        assert replay is not None
        trace = self._traces.setdefault((step, action), [])
        if depth == len(trace) and _on_record(replay, step, action, depth):
            with replay.at(step + depth + 1) as game:  # This also moves the emulator on, for the next question.
                trace.append(_seen(replay, game, replay.episode.rewards[step + depth], last=False))
        elif depth == len(trace):
            following = replay.actions[np.arange(step + 1, step + LAG).clip(max=len(self) - 1)]
            actions, before, start = [action, *following], replay.replayed, monotonic()
            with replay.at(step) as game:
                if replay.emulator and trace:
                    replay.emulator.restore(trace[-1].mark)
                # Without snapshots, getting here costs far more than playing on.
                for number in [depth] if replay.emulator else range(LAG):
                    if not (trace and trace[-1].last):
                        trace.append(_played(replay, game, actions[number:]))
            self._replayed += replay.replayed - before + LAG
            self._seconds += monotonic() - start
        return trace[depth]


def _on_record(replay: Replay, step: int, action: int, depth: int) -> bool:
    episode, stop = replay.episode, step + depth + 1
    if not replay.emulator or action != replay.actions[step] or stop >= len(episode):
        return False
    return episode.rewards is not None and episode.ends is not None and not episode.ends[step:stop].any()


def _played(replay: Replay, game: Game, actions: list[int]) -> _After:
    """After the first of the actions. The second must be allowed for play to go on."""
    (reward,), _, (going,) = game.step(np.array(actions[:1]))
    after = _seen(replay, game, reward, last=not going)
    stuck = len(actions) > 1 and after.masks is not None and not after.masks[0, actions[1]]
    return after._replace(last=after.last or stuck)


def _seen(replay: Replay, game: Game, reward: float, *, last: bool) -> _After:
    sight, emulator = game.observe(), replay.emulator
    arrays = [*sight.states.values(), *([] if sight.masks is None else [sight.masks])]
    shown = hash((reward, last, *(array.tobytes() for array in arrays)))
    return _After(shown, sight.masks, last, emulator and emulator.hidden_state(), emulator and emulator.mark())
