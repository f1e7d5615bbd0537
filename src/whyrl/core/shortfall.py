"""Notice when an agent plays far worse than its file says that it did in training."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from whyrl.core.episode import Episode

EXPECTED = "score"  # In an agent's metadata: the `mean` and `deviation` of some `games`, and perhaps more.
FEWEST_GAMES = 3
FEWEST_POINTS = 10  # An unfinished game is judged only once it should have earned this much.


def expected_from_games(games: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """From Stable-Baselines3's records of each game's return `r` and length `l`."""
    returns, lengths = np.array([(game["r"], game["l"]) for game in games], float).reshape(-1, 2).T
    if len(returns) < FEWEST_GAMES or not np.isfinite(returns).all():
        return {}
    figures = {"mean": returns.mean(), "deviation": returns.std(), "lowest": returns.min(), "length": lengths.mean()}
    return {"games": len(returns), **{name: float(value) for name, value in figures.items()}}


def shortfall(metadata: Mapping[str, Any], episode: Episode) -> str:
    """A sentence with the likely causes, or nothing if the score is within reach of the expected one."""
    expected = metadata.get(EXPECTED) or {}
    rescaled = episode.lives is not None and episode.preprocessing is None  # Atari's wrappers clip rewards.
    if not {"mean", "deviation"} <= expected.keys() or episode.rewards is None or episode.ends is None or rescaled:
        return ""
    played = _finished_games(expected, episode) if episode.ends.any() else _unfinished_game(expected, episode)
    if not played:
        return ""
    if episode.preprocessing:
        causes = "another game, frame skip (--skip), sticky actions (--sticky) or preprocessing"
    else:
        causes = "missing VecNormalize statistics (--normalization), or another environment or wrappers (--env)"
    return (
        f"The agent scored {played}, but about {expected['mean']:,.4g} a game in training. It may not be seeing what "
        f"it was trained on, and then its explanations mislead. Likely causes: {causes}."
    )


def _far_below(expected: Mapping[str, float], games: int) -> float:
    """Three standard errors, and at least half of the score. One or two games must also be worse than any before."""
    mean, deviation = expected["mean"], expected["deviation"]
    line = mean - max(3 * deviation / games**0.5, abs(mean) / 2)
    return min(line, expected.get("lowest", line)) if games < FEWEST_GAMES else line


def _finished_games(expected: Mapping[str, float], episode: Episode) -> str:
    games = int(episode.ends.sum())
    mean = episode.rewards[: np.flatnonzero(episode.ends)[-1] + 1].sum() / games
    return f"{mean:,.4g} a game here" if mean < _far_below(expected, games) else ""


def _unfinished_game(expected: Mapping[str, float], episode: Episode) -> str:
    """Atari's points come throughout a game. Elsewhere they may all come at its end."""
    if "length" not in expected:
        return ""
    total, settings = episode.rewards.sum(), episode.preprocessing
    share = len(episode) * (settings.skip / settings.gap if settings else 1) / expected["length"]
    if share >= 1:
        short = total < _far_below(expected, 1)
    else:
        due = share * expected["mean"]
        short = settings is not None and due >= FEWEST_POINTS and total < due / 20
    return f"{total:,.4g} in {len(episode):,} steps here" if short else ""
