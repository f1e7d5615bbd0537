"""`mistakes` and `review`: what went wrong in an episode, and where the most was at stake."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from whyrl.answers.branching import replay_of
from whyrl.answers.escapes import Search
from whyrl.answers.losing import Scoring, Setback, setbacks
from whyrl.answers.stakes import APART, at_stake
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.explanation import Explanation
from whyrl.core.hindsight import Loss, with_hindsight
from whyrl.core.merging import merged
from whyrl.core.progress import track
from whyrl.core.reason import Reason
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import one_thread
from whyrl.methods.default import reasoning_method
from whyrl.methods.query import Query, Request
from whyrl.play.moves import Moves
from whyrl.play.replay import CannotReplay, Replay

MOST_MOMENTS = 1000
FEWEST_SEARCHED = 5  # Losses that a review looks into, or as many as it has moments.
REVIEW_SHARE = 0.25  # Of a search's budget, where there is no emulator: a review has several to do in seconds.
TRIFLING = 0.2  # Of all the points won and lost.
SEARCH_SECONDS, REVIEW_SECONDS = 60, 30  # For a slow environment: one search, and all of a review's.


class Mistakes(list[Loss]):
    """The losses that could have been avoided, in time order. The others are in `unavoidable`."""

    def __init__(self, losses: Sequence[Loss] = ()) -> None:
        super().__init__(loss for loss in losses if loss.step is not None)
        self.unavoidable = [loss for loss in losses if loss.step is None]

    def __str__(self) -> str:
        losses = sorted([*self, *self.unavoidable], key=lambda loss: loss.lost_at)
        return "\n".join(map(str, losses)) or "It lost no life, point or game."


@one_thread()
def mistakes(agent: Any, episode: Episode, *, env: Any = None) -> Mistakes:
    """For each lost life, lost point or failed game, the last step at which another action avoids the loss.

    Each has `lost_at`, that `step`, the `action` taken there with its `reason`, and the `instead` and `hold` that
    avoid the loss when given to `what_if`. Printing the result also tells of the losses that nothing avoided.
    """
    replay = replay_of(agent, episode, env)
    replay.fill_in()
    scoring, moves = Scoring.of(replay.episode), Moves.along(replay)
    losses = _searched(replay, moves, scoring, setbacks(replay, scoring), 1, SEARCH_SECONDS)
    return Mistakes(_with_reasons(replay, moves, losses, None))


@overload
def review(agent: Any, results: Explanation, *, moments: int = 5, env: Any = None) -> Explanation: ...
@overload
def review(agent: Any, results: Sequence[Explanation], *, moments: int = 5, env: Any = None) -> list[Explanation]: ...
@one_thread()
def review(agent: Any, results: Any, *, moments: int = 5, env: Any = None) -> Any:
    """The same explanations, with their episode's mistakes and key moments, which pages and videos then show.

    An episode that cannot be played again is left as it is, unless `env` is given: then that is an error.
    """
    listed = list(results) if isinstance(results, list | tuple) else [results]
    if not listed or not all(isinstance(result, Explanation) for result in listed):
        raise WhyrlError("review takes what whyrl.explain returns, or a list of those. For an episode, use mistakes.")
    moments = whole_number("moments", moments, 1, MOST_MOMENTS)
    episode = merged([result.episode for result in listed])
    try:
        reviewed = _reviewed(replay_of(agent, episode, env), listed, moments)
    except CannotReplay:
        if env is not None:
            raise
        return results
    listed = [replace(result, episode=episode.changed(extras=reviewed.extras)) for result in listed]
    return listed[0] if isinstance(results, Explanation) else listed


def _reviewed(replay: Replay, results: list[Explanation], count: int) -> Episode:
    replay.fill_in()
    scoring, moves = Scoring.of(replay.episode), Moves.along(replay)
    if moves:
        for result in results:
            moves.learn_from(result.episode)
    gravest = sorted(setbacks(replay, scoring), key=lambda setback: setback.kind == "point")
    chosen = gravest[: max(count, FEWEST_SEARCHED)]
    if replay.emulator:
        losses = _searched(replay, moves, scoring, chosen, 1, SEARCH_SECONDS)
    else:
        losses = _searched(replay, moves, scoring, chosen, REVIEW_SHARE, REVIEW_SECONDS / max(1, len(chosen)))
    whole_actions = (result for result in results if result.component is None)
    as_played = (result for result in whole_actions if np.array_equal(result.actions, replay.actions))
    losses = _with_reasons(replay, moves, losses, next((r.reasons for r in as_played if r.reasons), None))
    steps = _worth_showing(losses, replay.episode.rewards)
    steps = [*steps, *at_stake(replay, moves, results[0].outputs, count - len(steps), steps)][:count]
    return with_hindsight(moves.kept_in(replay.episode) if moves else replay.episode, losses, steps)


def _worth_showing(losses: list[Loss], rewards: np.ndarray) -> list[int]:
    """The last chances. Where lost points are a small part of the score, one stands for them all."""
    trifling = -rewards.clip(max=0).sum() < TRIFLING * np.abs(rewards).sum()
    steps: list[int] = []
    for loss in losses:  # Points come last.
        if loss.step is not None and all(abs(loss.step - other) >= APART for other in steps):
            steps.append(loss.step)
            if loss.kind == "point" and trifling:
                break
    return steps


def _searched(
    replay: Replay, moves: Moves | None, scoring: Scoring, found: list[Setback], share: float, seconds: float
) -> list[Loss]:
    searches = (Search(replay, moves if replay.emulator else None, scoring, setback) for setback in found)
    return [search.run(share, seconds) for search in track(searches, "Looking for last chances", len(found))]


def _with_reasons(replay: Replay, moves: Moves | None, losses: list[Loss], known: list[Reason] | None) -> list[Loss]:
    steps = [loss.step for loss in losses if loss.step is not None]
    reasons = [known[step] for step in steps] if known else _reasons(replay, moves, steps)
    by_step = dict[int | None, Reason](zip(steps, reasons, strict=False))
    return [replace(loss, reason=by_step.get(loss.step)) for loss in losses]


def _reasons(replay: Replay, moves: Moves | None, steps: list[int]) -> list[Reason]:
    """Of those steps alone, with the whole episode to show what is usual. Empty if the method cannot say."""
    if not steps:
        return []
    player, episode = replay.player, replay.episode
    method = reasoning_method(player.sensors.values())
    request = Request(player, episode, replay.actions, episode.masks)
    request.moves = moves
    try:
        with plain_float32(player.agent.device):
            answer = method.start(request, method.defaults)
            return [answer(Query(request, slice(step, step + 1)))["reasons"][0] for step in steps]
    except WhyrlError:  # Such as too few states to know the usual ones. The mistakes hold without reasons.
        return []
