"""A game with a designer's own size, criteria and reward weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.levels.entries import shown
from whyrl.levels.game import ANY, FAR, Game, Needs, Range, check_size, closed
from whyrl.levels.game_file import as_data, as_game
from whyrl.levels.games import game_named

GOALS = ("criteria", "gym-pcgrl")


@dataclass(frozen=True)
class Brief:
    """game: one of our games by name, or a designer's: its `.toml` file, its `Game`, or its data from `settings`.
    criteria: ranges by statistic, such as `{"enemies": (1, 3), "path-length": (20, None)}`.
    weights: reward weights by statistic.
    goal: "criteria" ends an episode when all hold. "gym-pcgrl" uses that project's looser test.
    """

    game: Any
    size: Any = None
    criteria: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    goal: str = "criteria"

    def __post_init__(self) -> None:
        facts = as_game(self.game)
        _check_names(facts, "criteria", self.criteria, [stat.name for stat in facts.stats if not stat.corrects])
        _check_names(facts, "weights", self.weights, [stat.name for stat in facts.stats])
        for name, weight in self.weights.items():
            if not isinstance(weight, Real) or not abs(float(weight)) <= 1e6:
                raise WhyrlError(f"The weight of {name} must be a number within a million of 0, not {weight!r}.")
        goals = GOALS if facts.loose_goal else GOALS[:1]
        if self.goal not in goals:
            raise unknown("goal", self.goal, goals)
        object.__setattr__(self, "game", facts.handle)
        object.__setattr__(self, "size", check_size(facts.size if self.size is None else self.size))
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
    def tested_on(self) -> dict[str, str]:
        """For each criterion, the statistic that decides it: its own, unless the game has a more exact one."""
        exact = {stat.corrects: stat.name for stat in self.facts.stats}
        return {name: exact.get(name, name) for name in self.ranges}

    @cached_property
    def limits(self) -> dict[str, Range]:
        """By deciding statistic, the figures that meet its criterion."""
        blocks = self.facts.block_of
        return {stat: blocks[stat].limits(self.ranges[name], self.size) for name, stat in self.tested_on.items()}

    @cached_property
    def needs(self) -> tuple[Needs, ...]:
        """Each block's needs, widened to whatever the criteria allow. Else "no enemies" could never be met."""
        return tuple(
            tuple((name, _spanning(needed, self.criteria.get(name, needed))) for name, needed in block.needs)
            for block in self.facts.blocks
        )

    @cached_property
    def reward_table(self) -> np.ndarray:
        """Low, high and weight for each statistic. A trend is a range that can never be reached."""
        rows, ranges = [], {**self.ranges, **self.limits}
        for stat in self.facts.stats:
            low, high = ranges.get(stat.name, (0, None))
            if high is None and stat.trend:
                low = high = stat.trend * FAR
            rows.append((*closed((low, high)), self.weights.get(stat.name, stat.weight)))
        return np.array(rows, float)

    @cached_property
    def rewarded(self) -> frozenset[str]:
        """The statistics that rewards depend on."""
        return frozenset(stat.name for stat in self.facts.stats if self.weights.get(stat.name, stat.weight))

    @cached_property
    def gains(self) -> dict[str, int]:
        """The goals that move with an episode's start: how far each of these statistics must rise."""
        return {stat.name: stat.gain for stat in self.facts.stats if stat.gain and stat.name not in self._goal}

    @cached_property
    def _goal(self) -> dict[str, Range]:
        if self.goal == "criteria":
            return self.limits
        return {name: self.ranges[name] for name in self.facts.loose_goal}

    @cached_property
    def _goal_table(self) -> np.ndarray:
        return np.array([[closed(self._goal.get(stat.name, ANY)) for stat in self.facts.stats]])

    def goal_ranges(self, start: np.ndarray) -> np.ndarray:
        """`(levels, statistics, 2)`: what ends an episode that starts with these statistics."""
        table = self._goal_table.repeat(len(start), 0)
        for name, gain in self.gains.items():
            number = self.facts.numbers[name]
            table[:, number, 0] = start[:, number] + gain
        return table

    def adjusted(self, criteria: Any = None, weights: Any = None) -> "Brief":
        """This brief, with some criteria and weights changed."""
        if criteria is None and weights is None:
            return self
        given = Brief(self.game, self.size, {} if criteria is None else criteria, {} if weights is None else weights)
        return replace(self, criteria={**self.criteria, **given.criteria}, weights={**self.weights, **given.weights})

    def resized(self, size: Any) -> "Brief":
        return self if tuple(size) == self.size else replace(self, size=size)

    def settings(self) -> dict[str, Any]:
        """Plain data, from which `Brief(**settings)` makes the same brief. A designer's game is in it whole."""
        return {
            "game": as_data(self.facts),
            "size": self.size,
            "criteria": dict(self.criteria),
            "weights": dict(self.weights),
            "goal": self.goal,
        }


def _check_names(game: Game, what: str, given: Any, names: list[str]) -> None:
    if not isinstance(given, Mapping):
        raise WhyrlError(f"{what} must be a dict by statistic, such as {{{names[0]!r}: 1}}, not {shown(given)}.")
    strange = [name for name in given if name not in names]
    if strange:
        raise unknown(f"statistic of {game.name}", strange[0], names)


def _range(name: str, given: Any) -> Range:
    pair = given if isinstance(given, tuple | list) or np.shape(given) else (given, given)
    if len(pair) != 2:
        raise WhyrlError(f"The criterion for {name} is a number or (least, most), not {shown(given)}.")
    low = whole_number(f"The least {name}", pair[0], 0, FAR)
    if pair[1] is None or pair[1] == np.inf:
        return low, None
    return low, whole_number(f"The most {name}", pair[1], low, FAR)


def _spanning(first: Range, second: Range) -> Range:
    return min(first[0], second[0]), max(closed(first)[1], closed(second)[1])
