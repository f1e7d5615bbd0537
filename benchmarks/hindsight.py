"""Key moments against HIGHLIGHTS, and what `mistakes` costs, for the tables in docs/debugging.md."""

import time

import numpy as np

import whyrl
from benchmarks.timing import GAMES, table
from whyrl.answers.branching import replay_of
from whyrl.answers.stakes import HORIZON, at_stake, cost_of_chance
from whyrl.core.hindsight import moments_of
from whyrl.play.moves import Moves
from whyrl.show.highlights import key_moments

STEPS, SEEDS, MOMENTS, DRAWS = 1000, range(4), 5, 3


def choices(agent, episode):
    """Each way's moments."""
    result, replay = whyrl.explain(agent, episode), replay_of(agent, episode, None)
    return {
        "HIGHLIGHTS": key_moments(result.outputs, episode.observations, MOMENTS),
        "Mistakes, then most at stake": moments_of(whyrl.review(agent, result, moments=MOMENTS).episode, MOMENTS),
        "Most at stake alone": at_stake(replay, Moves.along(replay), result.outputs, MOMENTS),
    }


def returns_lost(agent, seed):
    """Scored with other draws than those that chose the moments, on a run long enough for the last one's horizon."""
    run = whyrl.record(agent, steps=STEPS + HORIZON, seed=seed, frames=False)
    chosen, rng = choices(agent, run[:STEPS]), np.random.default_rng([seed, 7])
    steps = sorted({step for own in chosen.values() for step in own})
    costs = dict(zip(steps, cost_of_chance(replay_of(agent, run, None), steps, DRAWS, rng).mean(1), strict=True))
    return {name: [costs[step] for step in own] for name, own in chosen.items()}


def moments_row(game):
    runs = [returns_lost(whyrl.load(game), seed) for seed in SEEDS]
    lost = (np.concatenate([run[name] for run in runs]) for name in runs[0])
    return [game, *(f"{own.mean():.1f} ± {own.std(ddof=1) / len(own) ** 0.5:.1f}" for own in lost)]


def mistakes_row(game):
    agent, seconds, avoided, losses = whyrl.load(game), [], 0, 0
    for seed in SEEDS:
        episode = whyrl.record(agent, steps=STEPS, seed=seed)
        whyrl.explain(agent, episode[:4], "objects")  # Loads the kernels.
        start = time.process_time()
        found = whyrl.mistakes(agent, episode)
        seconds.append(time.process_time() - start)
        avoided, losses = avoided + len(found), losses + len(found) + len(found.unavoidable)
    return [game, f"{avoided} of {losses}", sum(seconds) / losses]


def main():
    header = "", "Losses with a last chance", "CPU seconds a loss, all included"
    table("Mistakes", header, map(mistakes_row, GAMES))
    header = "", "HIGHLIGHTS", "Mistakes, then most at stake", "Most at stake alone"
    table("Return lost to random play at a key moment", header, map(moments_row, GAMES))
