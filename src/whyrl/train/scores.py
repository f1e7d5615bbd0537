"""How good a trained agent is, on seeds that training never sees."""

from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.progress import track
from whyrl.levels.batch import LevelBatch
from whyrl.levels.env import changes_in_play
from whyrl.levels.representation import Representation
from whyrl.play.design import designs_levels
from whyrl.play.playouts import play_out
from whyrl.play.recording import record

FIRST_SEED = 1_000_000  # Training's environments get seeds from 2**31 up.


def measure(agent: Agent, count: int | None = None) -> dict[str, Any]:
    view = designs_levels(agent)
    return _design_rates(agent, view, count or 1000) if view else _game_scores(agent, count or 30)


def _game_scores(agent: Agent, games: int) -> dict[str, Any]:
    """Whole games, with no-op starts and 1% random actions."""
    seeds = track(range(FIRST_SEED, FIRST_SEED + games), "Scoring", games)
    totals = np.array([record(agent, seed=seed, frames=False).rewards.sum() for seed in seeds])
    return {"mean": round(float(totals.mean()), 1), "deviation": round(float(totals.std()), 1), "games": games}


def _design_rates(agent: Agent, view: Representation, count: int) -> dict[str, Any]:
    """How often it finishes from random starts, sampling and greedily, and from finished levels with one wrong tile."""
    rng, everyone = np.random.default_rng(FIRST_SEED), np.arange(count)
    boards, rates = LevelBatch(view, count, changes_in_play(view)), {}
    for name in ("greedy success", "success"):
        boards.start(everyone, boards.random_tiles(count, rng), rng)
        outcome = play_out(agent, boards, rng, greedy=name != "success")
        rates[name] = float(outcome.solved.mean())
    if outcome.solved.any() and not boards.rules.gains:
        finished = outcome.tiles[outcome.solved]
        boards.start(everyone, finished[everyone % len(finished)], rng)
        _spoil(boards, rng)
        rates["repair success"] = float(play_out(agent, boards, rng).solved.mean())
    return {**rates, "episodes": count}


def _spoil(boards: LevelBatch, rng: np.random.Generator) -> None:
    """Replace one random tile in each level, trying again until that breaks a criterion."""
    finished = boards.tiles.copy()
    for _ in range(100):
        which = np.flatnonzero(boards.solved())
        tiles = finished[which]
        cells = rng.integers(boards.rules.size, size=(len(which), 2))
        tiles[np.arange(len(which)), *cells.T] = rng.integers(len(boards.rules.facts.tiles), size=len(which))
        boards.start(which, tiles, rng)
