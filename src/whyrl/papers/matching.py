"""The damaged-level experiment: do the maps from before the first action agree with what the agent then does?"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.evaluation.statistics import interval
from whyrl.levels.batch import LevelBatch
from whyrl.levels.game import WALL
from whyrl.levels.games import CHANGES_IN_PLAY
from whyrl.levels.level import Level
from whyrl.methods.explaining import explain
from whyrl.papers.damage import KINDS, damage
from whyrl.play.playouts import play_out
from whyrl.sensors.tiles import tiles_sensor

STEPS = 100
TOP = 8
METHODS = ("action-based", "reward-based", "forecast")
MATCHES = ("match, top 1", f"match, top {TOP}", "match, upper half")  # The paper's measure, for three senses of high.
FAIR_MEASURES = ("predicts the edit", "finds the damage", "points at the next change")
MEASURES = (*MATCHES, *FAIR_MEASURES)


class Standing(NamedTuple):
    """How one kind of map does in each case."""

    rank: np.ndarray  # Of the damaged cell, with ties averaged. Higher is more salient.
    high: np.ndarray  # `(cases, 3)`: whether that cell is high, in the senses of `MATCHES`.
    top: np.ndarray  # The most salient cell.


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
    levels, positions = [boards.level(n) for n in everyone.tolist()], boards.positions.copy()
    standing = {name: _standing(maps, cases.cells, rng) for name, maps in _maps(agent, levels, positions, rng).items()}
    results: dict[str, Any] = {}
    for mode in ("greedy", "sampled"):
        forecasts = explain(agent, levels, "forecast", greedy=mode == "greedy", reasons=False).maps
        standing["forecast"] = _standing(forecasts, cases.cells, np.random.default_rng(0))
        boards.start(everyone, cases.tiles, rng)
        boards.positions[:] = positions
        outcome = play_out(agent, boards, rng, greedy=mode == "greedy", steps=STEPS)
        edited = outcome.edited.reshape(len(everyone), -1)[everyone, cases.cells]
        groups = {"all": everyone, **{kind: everyone[cases.kinds == kind] for kind in KINDS if kind in cases.kinds}}
        results[mode] = {}
        for kind, chosen in groups.items():
            bases = cases.bases if kind == "all" else None
            measured = {
                name: _measures(standing[name], edited, outcome.first_edit, chosen, bases)
                for name in dict.fromkeys([*METHODS, *standing])
            }
            shares = {"edited": float(edited[chosen].mean()), "repaired": float(outcome.solved[chosen].mean())}
            results[mode][kind] = {"cases": len(chosen), **shares, "maps": measured}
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


def _standing(maps: np.ndarray, cells: np.ndarray, rng: np.random.Generator) -> Standing:
    """Ties at the edge of the top fall at random, and a cell at its map's minimum is never high."""
    flat = maps.reshape(len(maps), -1).astype(float)
    own, low, high = flat[np.arange(len(flat)), cells], flat.min(1), flat.max(1)
    above, tied = (flat > own[:, None]).sum(1), (flat == own[:, None]).sum(1)
    place = np.where(own > low, above + rng.integers(tied), np.inf)
    top = ((flat == high[:, None]) * rng.spawn(1)[0].uniform(1, 2, flat.shape)).argmax(1)
    return Standing(-above - (tied - 1) / 2, np.stack([place < 1, place < TOP, own > (low + high) / 2], 1), top)


def _measures(
    standing: Standing, edited: np.ndarray, first_edit: np.ndarray, cases: np.ndarray, bases: np.ndarray | None
) -> dict[str, Any]:
    """Each of `MEASURES` over those cases. With `bases`, intervals come from resampling whole finished levels."""

    def measure(name: str, resampled: Any = slice(None)) -> float:
        chosen = cases[resampled]
        if name == "predicts the edit":
            return _auc(standing.rank[chosen], edited[chosen])
        if name == "finds the damage":
            return float(standing.high[chosen, 1].mean())
        if name == "points at the next change":
            changed = chosen[first_edit[chosen] >= 0]
            return float(np.mean(standing.top[changed] == first_edit[changed])) if len(changed) else np.nan
        return float(np.mean(standing.high[chosen, MATCHES.index(name)] == edited[chosen]))

    found: dict[str, Any] = {}
    for name in MEASURES:
        known = bool(np.isfinite(measure(name)))
        low, high = interval(partial(measure, name), bases) if known and bases is not None else (None, None)
        found[name] = {"mean": measure(name) if known else None, "low": low, "high": high}
    return found


def _auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that an edited cell outranks an unedited one."""
    yes, no = positive.sum(), (~positive).sum()
    ranks = rankdata(scores)
    return float((ranks[positive].sum() - yes * (yes + 1) / 2) / (yes * no)) if yes and no else np.nan
