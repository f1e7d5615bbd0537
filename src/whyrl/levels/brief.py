"""A game with a designer's own size, criteria and reward weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.levels.games import Game, Range, game_named

MAX_SIDE = 128
FAR = 10**9  # Beyond any statistic.
GOALS = ("criteria", "gym-pcgrl")
PATH_GAIN = 20  # Binary's goal: a path this much longer than at the start.


@dataclass(frozen=True)
class Brief:
    """criteria: ranges by statistic, such as `{"enemies": (1, 3), "path-length": (20, None)}`.
    weights: reward weights by statistic.
    goal: "criteria" ends an episode when all hold. "gym-pcgrl" uses that project's looser test.
    """

    game: str
    size: Any = None
    criteria: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    goal: str = "criteria"

    def __post_init__(self) -> None:
        facts = self.facts
        names = [stat.name for stat in facts.stats]
        for name in {*self.criteria, *self.weights} - {*names}:
            raise unknown(f"statistic of {facts.name}", name, names)
        for name, weight in self.weights.items():
            if not isinstance(weight, Real) or not abs(float(weight)) <= 1e6:
                raise WhyrlError(f"The weight of {name} must be a number within a million of 0, not {weight!r}.")
        if self.goal not in GOALS:
            raise unknown("goal", self.goal, GOALS)
        object.__setattr__(self, "game", facts.name)
        object.__setattr__(self, "size", check_size(self.size or facts.size))
        object.__setattr__(self, "criteria", {name: _range(name, given) for name, given in self.criteria.items()})

    @property
    def facts(self) -> Game:
        return game_named(self.game)

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """Every criterion in force."""
        given = {stat.name: self.criteria.get(stat.name, stat.wanted) for stat in self.facts.stats}
        return {name: wanted for name, wanted in given.items() if wanted}

    @cached_property
    def reward_table(self) -> np.ndarray:
        """Low, high and weight for each statistic. A trend is a range that can never be reached."""
        rows = []
        for stat in self.facts.stats:
            low, high = self.ranges.get(stat.name, (0, None))
            if high is None:
                low, high = (stat.trend * FAR,) * 2 if stat.trend else (low, FAR)
            rows.append((low, high, self.weights.get(stat.name, stat.weight)))
        return np.array(rows, float)

    def goal_ranges(self, start: np.ndarray) -> np.ndarray:
        """`(levels, statistics, 2)`: what ends an episode that starts with these statistics."""
        tested = self.ranges if self.goal == "criteria" else self.facts.loose_goal
        ranges = [self.ranges[stat.name] if stat.name in tested else (-FAR, None) for stat in self.facts.stats]
        table = np.tile([(low, FAR if high is None else high) for low, high in ranges], (len(start), 1, 1))
        if self.game == "binary" and "path-length" not in tested:
            table[:, 1, 0] = start[:, 1] + PATH_GAIN
        return table

    def adjusted(self, criteria: Any = None, weights: Any = None) -> "Brief":
        """These rules, with some criteria and weights changed."""
        if not criteria and not weights:
            return self
        return replace(
            self, criteria={**self.criteria, **(criteria or {})}, weights={**self.weights, **(weights or {})}
        )

    def settings(self) -> dict[str, Any]:
        return asdict(self)


def check_size(size: Any) -> tuple[int, int]:
    if np.shape(size) != (2,):
        raise WhyrlError(f"A level's size is (rows, columns), not {size!r}.")
    return whole_number("A level's height", size[0], 1, MAX_SIDE), whole_number("A level's width", size[1], 1, MAX_SIDE)


def _range(name: str, given: Any) -> Range:
    pair = given if isinstance(given, tuple | list) else (given, given)
    if len(pair) != 2:
        raise WhyrlError(f"The criterion for {name} is a number or (least, most), not {given!r}.")
    low = whole_number(f"The least {name}", pair[0], 0, FAR)
    return low, None if pair[1] in (None, np.inf) else whole_number(f"The most {name}", pair[1], low, FAR)
