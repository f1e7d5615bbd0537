"""What counts as a loss: a life, a point, or a game that ends in failure."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.hindsight import Kind
from whyrl.play.design import FINISHED, LevelWorld
from whyrl.play.replay import Game, Replay

MARGIN = 20  # Steps after a loss that another future must get through, since putting it off a little is no escape.
LEVEL_MARGIN = 200  # The same for a level, in which to finish it.
BONUS = 5  # A last reward this many times the usual one is a prize.
SUCCESS_KEYS = ("is_success", "success", "solved")


@dataclass(frozen=True)
class Scoring:
    """How a game pays, as far as one episode shows."""

    usual: float  # The median reward of the steps that end no game.
    sparse: bool  # Most steps give just that.

    @classmethod
    def of(cls, episode: Episode) -> "Scoring":
        rewards = np.zeros(0) if episode.rewards is None else episode.rewards
        if episode.ends is not None and len(rewards):
            rewards = rewards[~episode.ends]
        if not len(rewards):
            return cls(0.0, True)
        usual = float(np.quantile(rewards, 0.5, method="higher"))
        return cls(usual, bool(np.mean(rewards == usual) > 0.5))

    def loses_point(self, reward: float) -> bool:
        return self.sparse and reward < min(self.usual, 0)

    def fails_with(self, reward: float) -> bool:
        """Whether a game that its rules end with this reward was lost. An end is good if it stops a cost."""
        if reward < 0:
            return reward < 2 * min(self.usual, 0)
        if reward == 0:
            return self.usual >= 0
        return reward <= BONUS * self.usual

    def lost(self, game: Game, reward: float, lives: int | None, ended: bool) -> Kind | None:
        """What the step that `game` just played lost. `lives` are those before it."""
        if isinstance(game, LevelWorld):
            return "game" if ended and game.outcome != FINISHED else None
        left, is_atari = game.last_info.get("lives"), hasattr(game.env.unwrapped, "ale")
        if lives and left is not None and (left < lives or (is_atari and game.terminated)):
            return "life"
        if ended and not is_atari and self._failed(game.last_info, reward, game.terminated):
            return "game"
        return "point" if self.loses_point(reward) else None

    def _failed(self, info: dict[str, object], reward: float, terminated: bool) -> bool:
        said = [bool(info[key]) for key in SUCCESS_KEYS if key in info]
        if said:
            return not any(said)
        if terminated:
            return self.fails_with(reward)
        return self.sparse and self.usual < 0  # Time ran out, in a game that charges for time.


class Setback(NamedTuple):
    kind: Kind
    lost_at: int
    earliest: int  # The first step that may have caused it.
    stop: int  # A future that reaches this step has avoided it,
    must_win: bool  # unless what was lost was time. Then only a good end does.


def setbacks(replay: Replay, scoring: Scoring) -> list[Setback]:
    episode = replay.episode
    found, timed_out = _losses(replay, scoring)
    ends = [] if episode.ends is None else np.flatnonzero(episode.ends).tolist()
    together = MARGIN if episode.preprocessing else 1  # One crash in a race loses several places.
    points = [step for step, kind in found.items() if kind == "point"]
    repeats = {later for step, later in pairwise(points) if later - step <= together}
    first_points = [step for step in points if step not in repeats]
    # The search for a loss stops at an earlier one that is as bad, and at the start of its game.
    any_loss, grave_loss = sorted([-1, *ends, *found]), sorted([-1, *ends, *found.keys() - set(points)])
    listed = []
    for lost_at, kind in found.items():
        if lost_at in repeats:
            continue
        as_bad = any_loss if kind == "point" else grave_loss
        earliest = 1 + as_bad[bisect_left(as_bad, lost_at) - 1]
        stop = lost_at + 1 + (LEVEL_MARGIN if episode.levels else MARGIN)
        if kind == "point" and lost_at < first_points[-1]:  # The next point is another matter.
            stop = min(stop, first_points[bisect_right(first_points, lost_at)])
        listed.append(Setback(kind, lost_at, earliest, stop, lost_at in timed_out))
    return listed


def _losses(replay: Replay, scoring: Scoring) -> tuple[dict[int, Kind], set[int]]:
    """By step and in order, and those at which time ran out. How a game ended is not recorded, so that is replayed."""
    episode, found, timed_out = replay.episode, dict[int, Kind](), set()
    if episode.rewards is not None and not episode.levels:
        found |= {step: "point" for step, reward in enumerate(episode.rewards) if scoring.loses_point(reward)}
    if episode.lives is not None:
        found |= dict.fromkeys(np.flatnonzero(np.diff(episode.lives.astype(int)) < 0).tolist(), "life")
    for step, game, result in replay.endings():
        found.pop(step, None)
        ended = bool(result.ends[0] or not result.going[0])
        lives = None if episode.lives is None else episode.lives[step]
        if kind := scoring.lost(game, result.rewards[0], lives, ended):
            found[step] = kind
        if ended and (isinstance(game, LevelWorld) or not game.terminated):
            timed_out.add(step)
    return dict(sorted(found.items())), timed_out
