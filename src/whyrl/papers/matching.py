"""The damaged-level experiment: do the maps from before the first action agree with what the agent then does?"""

from functools import partial
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError, require
from whyrl.evaluation.statistics import interval
from whyrl.levels.batch import LevelBatch
from whyrl.levels.games import CHANGES_IN_PLAY, WALL
from whyrl.levels.level import Level
from whyrl.methods.explaining import explain
from whyrl.papers.damage import KINDS, damage
from whyrl.play.playouts import play_out
from whyrl.sensors.tiles import tiles_sensor

STEPS = 100
TOP = 8
MEASURES = ("match, top 1", f"match, top {TOP}", "match, upper half", "predicts the edit", "finds the damage")


def experiment(agent: Agent, each: int, rng: np.random.Generator) -> tuple[dict[str, Any], list[Level]]:
    """Results by action mode, then by damage kind or "all", then by map. Also returns the damaged levels."""
    view = tiles_sensor(agent.sensors, "The experiment", "zelda").view
    boards = LevelBatch(view, max(100, 8 * each), CHANGES_IN_PLAY)
    boards.start(np.arange(len(boards.tiles)), boards.random_tiles(len(boards.tiles), rng), rng)
    made = play_out(agent, boards, rng)
    if made.solved.sum() < 2:
        raise WhyrlError(f"{agent.name} finished too few levels for any to be damaged. Use a better-trained agent.")
    cases = damage(made.tiles[made.solved], each, rng)
    boards, everyone = LevelBatch(view, len(cases.tiles), 1), np.arange(len(cases.tiles))
    boards.start(everyone, cases.tiles, rng)
    levels, positions = [boards.level(n) for n in range(len(everyone))], boards.positions.copy()
    standing = {name: _standing(maps, cases.cells, rng) for name, maps in _maps(agent, levels, positions, rng).items()}
    results: dict[str, Any] = {}
    for mode in ("greedy", "sampled"):
        boards.start(everyone, cases.tiles, rng)
        boards.positions[:] = positions
        outcome = play_out(agent, boards, rng, greedy=mode == "greedy", steps=STEPS)
        edited = outcome.edited.reshape(len(everyone), -1)[everyone, cases.cells]
        groups = {"all": everyone, **{kind: everyone[cases.kinds == kind] for kind in KINDS if kind in cases.kinds}}
        results[mode] = {
            kind: {
                "cases": len(chosen),
                "edited": float(edited[chosen].mean()),
                "repaired": float(outcome.solved[chosen].mean()),
                "maps": {
                    name: _measures(ranks[chosen], edited[chosen], cases.bases[chosen] if kind == "all" else None)
                    for name, ranks in standing.items()
                },
            }
            for kind, chosen in groups.items()
        }
    return results, levels


def _maps(agent: Agent, levels: list[Level], positions: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    tiles = np.stack([level.tiles for level in levels])
    return {
        **{method: explain(agent, levels, method).maps for method in ("action-based", "reward-based")},
        "random": rng.random(tiles.shape),
        "nearness to the agent": -np.abs(np.indices(tiles.shape[1:]) - positions[..., None, None]).sum(1),
        "any tile but floor and wall": tiles > WALL,
        "always low": np.zeros(tiles.shape),
    }


def _standing(maps: np.ndarray, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each damaged cell: its rank with ties averaged, and whether it is high in each of three senses.

    Ties at the edge of the top fall at random, and a cell at its map's minimum is never high.
    """
    flat = maps.reshape(len(maps), -1).astype(float)
    own, low, high = flat[np.arange(len(flat)), cells], flat.min(1), flat.max(1)
    above, tied = (flat > own[:, None]).sum(1), (flat == own[:, None]).sum(1)
    place = np.where(own > low, above + rng.integers(tied), np.inf)
    return np.stack([-above - (tied - 1) / 2, place < 1, place < TOP, own > (low + high) / 2], 1)


def _measures(standing: np.ndarray, edited: np.ndarray, bases: np.ndarray | None) -> dict[str, Any]:
    def measure(number: int, chosen: Any = slice(None)) -> float:
        ranks, high, did = standing[chosen, 0], standing[chosen, 1:].astype(bool), edited[chosen]
        return (
            _auc(ranks, did) if number == 3 else float((high[:, 1] if number == 4 else high[:, number] == did).mean())
        )

    found: dict[str, Any] = {}
    for number, name in enumerate(MEASURES):
        known = bool(np.isfinite(measure(number)))
        low, high = interval(partial(measure, number), bases) if known and bases is not None else (None, None)
        found[name] = {"mean": measure(number) if known else None, "low": low, "high": high}
    return found


def _auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that an edited cell outranks an unedited one."""
    yes, no = positive.sum(), (~positive).sum()
    ranks = require("scipy.stats", "evaluate").rankdata(scores)
    return float((ranks[positive].sum() - yes * (yes + 1) / 2) / (yes * no)) if yes and no else np.nan
