"""From one agent's games to rows, verdicts and sentences."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import stats

from whyrl.core.phrases import listed
from whyrl.evaluation.writing import Row

NOTHING = "nothing"
SURE = 0.99  # How sure, on one side, it must be that a change is no chance. Many parts are tried, so 95% is too lax.
SMALL = 0.1  # A change under this share of what the agent earns over random play is small,
TRIFLE = 0.02  # and one under this share is no need, however sure.
REACTS = 0.05  # The share of changed actions from which it cannot be said to ignore a part.
FEWEST_TO_CLEAR = 5  # Games. Fewer can all agree by luck.
MOST_NAMED = 8  # In one sentence.
NEEDS, MISLED, IGNORES, SPARE, UNCLEAR = "needs", "does better without", "ignores", "can do without", "not clear"
Played = dict[str, np.ndarray]  # Each game's "scores", "lengths" and number of "changed" actions.


@dataclass(frozen=True)
class Findings:
    agent: str
    env: str
    steps: int
    played: dict[str, Played] = field(repr=False)  # By part.
    chance: Played | None = field(repr=False)  # Of random play.
    pictures: dict[str, np.ndarray | None] = field(repr=False)

    @property
    def scores(self) -> np.ndarray:
        return self.played[NOTHING]["scores"]

    @cached_property
    def beats_chance(self) -> bool:
        return self.chance is not None and _surely_positive(self.scores - self.chance["scores"])

    @cached_property
    def earned(self) -> float:
        """What a change is small or large beside: the lead over random play, or else the score."""
        floor = self.chance["scores"].mean() if self.chance and self.beats_chance else 0
        return float(abs(self.scores.mean() - floor))

    @cached_property
    def rows(self) -> list[Row]:
        return [self._row(part, games) for part, games in self.played.items()]

    def _row(self, part: str, games: Played) -> Row:
        changes, changed = games["scores"] - self.scores, float(games["changed"].sum() / games["lengths"].sum())
        (low, high), (change_low, change_high) = _interval(games["scores"]), _interval(changes)
        return {
            "agent": self.agent,
            "part": part,
            "score": float(games["scores"].mean()),
            "low": low,
            "high": high,
            "actions_changed": changed,
            "change": float(changes.mean()),
            "change_low": change_low,
            "change_high": change_high,
            "verdict": "" if part == NOTHING else self._verdict(changes, changed),
            "episodes": len(changes),
        }

    def _verdict(self, changes: np.ndarray, changed: float) -> str:
        notable = abs(changes.mean()) > TRIFLE * self.earned
        if notable and _surely_positive(-changes):
            return NEEDS
        if notable and _surely_positive(changes):
            return MISLED
        small = len(changes) >= FEWEST_TO_CLEAR and np.abs(np.array(_interval(changes))).max() <= SMALL * self.earned
        if small or not (changed or changes.any()):
            return IGNORES if changed < REACTS else SPARE
        return UNCLEAR

    @property
    def sentences(self) -> list[str]:
        """What it needs, what it ignores, and what is not clear."""
        by: dict[str, list[Row]] = defaultdict(list)
        for row in self.rows[1:]:
            by[row["verdict"]].append(row)
        for verdict in (NEEDS, MISLED):
            by[verdict].sort(key=lambda row: -abs(row["change"]))
        told = [self._effect(f"It needs {_quoted(row)}", row) for row in by[NEEDS][:MOST_NAMED]]
        if more := by[NEEDS][MOST_NAMED:]:
            told.append(f"It also needs {_names(more)}.")
        if not by[NEEDS]:
            told.append("No one part is clearly needed.")
        told += [self._effect(f"It does better without {_quoted(row)}", row) for row in by[MISLED][:MOST_NAMED]]
        if more := by[MISLED][MOST_NAMED:]:
            told.append(f"It also does better without {_names(more)}.")
        if by[IGNORES]:
            told.append(f"It ignores {_names(by[IGNORES])}: its actions and its score hardly change.")
        if by[SPARE]:
            told.append(f"It can do without {_names(by[SPARE])}: some actions change, but its score hardly does.")
        if by[UNCLEAR]:
            told.append(
                f"From {_games(len(self.scores))} it is not clear whether it needs {_names(by[UNCLEAR], 'or')}. "
                "More episodes would tell."
            )
        return [*told, self._setting]

    @property
    def _setting(self) -> str:
        told = f"With nothing hidden it scores {amount(self.scores.mean())}"
        told += f" over {_games(len(self.scores))} of up to {self.steps:,} steps"
        if self.chance is None:
            return f"{told}."
        chance = amount(self.chance["scores"].mean())
        if self.beats_chance:
            return f"{told}; random play scores {chance}."
        return f"{told}, which is not clearly better than random play's {chance}."

    def _effect(self, opening: str, row: Row) -> str:
        own, score = self.scores.mean(), row["score"]
        share = f" ({row['change'] / own:+.0%})" if own > 0 and score >= 0 else ""
        return f"{opening}: with that hidden, its score goes from {amount(own)} to {amount(score)}{share}."


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def _margin(values: np.ndarray, level: float) -> float:
    """Student's, for the mean."""
    quantile = stats.t.ppf(level, len(values) - 1)
    return float(quantile * values.std(ddof=1) / len(values) ** 0.5)


def _interval(values: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    if len(values) < 2:
        return None, None
    mean, margin = float(values.mean()), _margin(values, 0.975)
    return mean - margin, mean + margin


def _surely_positive(values: np.ndarray) -> bool:
    return len(values) > 2 and bool(values.mean() > _margin(values, SURE))


def _quoted(row: Row) -> str:
    return f"“{row['part']}”"


def _names(rows: list[Row], word: str = "and") -> str:
    names = [*map(_quoted, rows)]
    if len(names) > MOST_NAMED + 1:
        names[MOST_NAMED:] = [f"{len(names) - MOST_NAMED} more"]
    return listed(names) if word == "and" or len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def _games(count: int) -> str:
    return "1 game" if count == 1 else f"{count:,} games"
