"""The moments with the most at stake: where a short spell of random play would cost the most of what followed."""

from collections.abc import Sequence
from time import monotonic

import numpy as np

from whyrl.core.hindsight import CONTEXT, clip
from whyrl.play.futures import Future, play
from whyrl.play.moves import Moves
from whyrl.play.replay import Replay
from whyrl.play.rollout import bounded

APART = 2 * CONTEXT  # Steps between two moments.
HORIZON = 200  # Steps from the start of a spell, over which its cost is counted.
EMULATOR_TRIALS, OTHER_TRIALS = 2, 16  # Spells tried for each moment that is wanted.
MOST_DRAWS = 4  # For one candidate.
MOST_REPLAYED, MOST_SECONDS = 100_000, 15  # Without an emulator: steps to reach the spells, and time for them all.


def at_stake(
    replay: Replay, moves: Moves | None, predictions: np.ndarray, count: int, taken: Sequence[int] = ()
) -> list[int]:
    """Up to `count` steps, the most important first, away from each other and from those `taken`.

    What the episode itself shows makes a short list, and spells of random play decide among those.
    """
    episode = replay.episode
    if count < 1 or episode.rewards is None:
        return []
    trials = count * (EMULATOR_TRIALS if replay.emulator else OTHER_TRIALS)
    sureness = _sureness(replay, predictions)
    promise = _promise(replay, sureness)
    steps = _short_list(replay, moves, _decisions(sureness, promise), trials, taken)
    if not steps:
        return []
    draws = min(MOST_DRAWS, trials // len(steps))
    costs = _tried(replay, steps, draws)
    tried, untried = steps[: len(costs)], steps[len(costs) :]
    # One spell is too noisy to overrule the short list's order alone.
    worth = _standard(costs) + _standard(promise[tried]) / draws**2
    return [*(tried[n] for n in np.argsort(-worth, kind="stable")), *untried][:count]


def _tried(replay: Replay, steps: list[int], draws: int) -> np.ndarray:
    """The mean cost at each step, or at the first few where the environment is slow to play."""
    rng = np.random.default_rng(0)
    if replay.emulator:
        return cost_of_chance(replay, steps, draws, rng).mean(1)
    costs, deadline, limit = [], monotonic() + MOST_SECONDS, replay.replayed + MOST_REPLAYED
    for step in steps:
        costs.append(cost_of_chance(replay, [step], draws, rng).mean())
        if replay.replayed > limit or monotonic() > deadline:
            break
    return np.array(costs)


def cost_of_chance(replay: Replay, steps: Sequence[int], draws: int, rng: np.random.Generator) -> np.ndarray:
    """`(steps, draws)`: the return lost when play is random through the clip round each step."""
    earned, starts, futures = _earned(replay), _game_starts(replay), []
    for step in steps:
        spell = clip(step, len(earned))
        start = max(spell.start, starts[step])
        for _ in range(draws):
            futures.append(Future(start, _random(replay, spell.stop - start, rng), min(start + HORIZON, len(earned))))
    play(replay, sorted(futures, key=lambda future: future.step))
    return np.reshape([earned[future.step] - sum(future.rewards) for future in futures], (len(steps), draws))


def _random(replay: Replay, count: int, rng: np.random.Generator) -> np.ndarray:
    """Actions without bounds are drawn from the episode's own."""
    space = replay.player.actions
    return space.random(count, None, rng) if bounded(space) else rng.choice(replay.actions, count)


def _game_starts(replay: Replay) -> np.ndarray:
    """For each step, the first of its game."""
    ends, steps = replay.episode.ends, np.arange(len(replay.episode))
    return 0 * steps if ends is None else np.maximum.accumulate(np.where(np.roll(ends, 1), steps, 0))


def _earned(replay: Replay) -> np.ndarray:
    """From each step to the horizon, or to the end of its game."""
    starts, totals = _game_starts(replay), np.cumsum([0, *replay.episode.rewards])
    steps = np.arange(len(starts))
    return totals[np.minimum(steps + HORIZON, np.searchsorted(starts, starts, "right"))] - totals[steps]


def _promise(replay: Replay, sureness: np.ndarray) -> np.ndarray:
    """How much a spell round each step may cost: only what was earned can be lost, and sure choices tend to matter."""
    first = np.maximum(np.arange(len(sureness)) - CONTEXT, _game_starts(replay))
    through_spell = np.array([sureness[clip(step, len(first))].mean() for step in range(len(first))])
    return _standard(_earned(replay)[first]) + _standard(through_spell) / 2


def _decisions(sureness: np.ndarray, promise: np.ndarray) -> list[np.ndarray]:
    """Stretches of steps, the most promising first, each with the steps that the agent is surest of first."""
    starts = range(0, len(promise), APART)
    stretches = [start + np.argsort(-sureness[start : start + APART], kind="stable") for start in starts]
    return sorted(stretches, key=lambda steps: -promise[steps[0]])


def _sureness(replay: Replay, predictions: np.ndarray) -> np.ndarray:
    """How far the best choices lead the average, or how far a continuous action lies from the usual one."""
    space, masks = replay.player.actions, replay.episode.masks
    if space.outputs == "actions":
        return np.linalg.norm(predictions - predictions.mean(0), axis=1)
    allowed = predictions if masks is None else np.where(masks, predictions, np.nan)
    return np.sum([np.nanmax(allowed[:, span], 1) - np.nanmean(allowed[:, span], 1) for span in space.spans], 0)


def _short_list(
    replay: Replay, moves: Moves | None, stretches: list[np.ndarray], count: int, taken: Sequence[int]
) -> list[int]:
    """From each stretch, the first step that is free and at which the choice matters."""
    chosen: list[int] = []
    for steps in stretches:
        free = (step for step in steps.tolist() if all(abs(step - other) >= APART for other in [*taken, *chosen]))
        step = next((step for step in free if moves is None or moves.matters(step, replay.actions[step])), None)
        if step is not None:
            chosen.append(step)
        if len(chosen) == count:
            break
    return chosen


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
