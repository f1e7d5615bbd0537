"""What `mistakes` costs, and key moments against HIGHLIGHTS, for the tables in docs/debugging.md."""

import time

import numpy as np

import whyrl
from benchmarks.timing import GAMES, table
from whyrl.answers.branching import replay_of
from whyrl.answers.stakes import HORIZON, at_stake, cost_of_chance
from whyrl.core.hindsight import moments_of
from whyrl.play.moves import Moves
from whyrl.show.highlights import key_moments

STEPS, MOMENTS, DRAWS = 1000, 5, 3
SEEDS = range(2, 6)  # Seeds 0 and 1 served to design the short list of moments.
WAYS = "HIGHLIGHTS", "Mistakes, then most at stake", "Most at stake alone"


def moments(agent, episode):
    """Those of each of the `WAYS`."""
    result, replay = whyrl.explain(agent, episode), replay_of(agent, episode, None)
    return [
        key_moments(result.outputs, episode.observations, MOMENTS),
        moments_of(whyrl.review(agent, result, moments=MOMENTS).episode, MOMENTS),
        at_stake(replay, Moves.along(replay), result.outputs, MOMENTS),
    ]


def measured(agent, seed):
    """Moments are scored with other draws than those that chose them, on a run that outlasts their horizon."""
    run = whyrl.record(agent, steps=STEPS + HORIZON, seed=seed)
    whyrl.explain(agent, run[:4], "objects")  # Loads the kernels.
    start = time.process_time()
    found = whyrl.mistakes(agent, run[:STEPS])
    seconds = time.process_time() - start
    chosen, rng = moments(agent, run[:STEPS]), np.random.default_rng([seed, 7])
    steps = sorted({step for own in chosen for step in own})
    costs = dict(zip(steps, cost_of_chance(replay_of(agent, run, None), steps, DRAWS, rng).mean(1), strict=True))
    return found, seconds, [[costs[step] for step in own] for own in chosen]


def rows(game):
    found, seconds, costs = zip(*(measured(whyrl.load(game), seed) for seed in SEEDS), strict=True)
    avoided = sum(map(len, found))
    losses = avoided + sum(len(own.unavoidable) for own in found)
    lost = (np.concatenate(own) for own in zip(*costs, strict=True))
    means = [f"{own.mean():.1f} ± {own.std(ddof=1) / len(own) ** 0.5:.1f}" for own in lost]
    return [game, f"{avoided} of {losses}", sum(seconds) / losses], [game, *means]


def main():
    of_mistakes, of_moments = zip(*map(rows, GAMES), strict=True)
    table("Mistakes", ("", "Losses with a last chance", "CPU seconds a loss"), of_mistakes)
    table("Return lost to random play at a key moment", ("", *WAYS), of_moments)
