"""The sizes and criteria that a generator was trained for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from whyrl.levels.blocks import Areas, Difference
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import range_text
from whyrl.levels.game import MAX_SIDE, Range, Size, check_size, size_text

AS_GIVEN = 0.3  # How often a criterion that may vary is left as it is.


class Span(NamedTuple):
    """The values that a criterion's lower end takes. On a small level it is at most `share` of the cells."""

    least: int
    most: int
    share: float

    def top(self, size: Size) -> int:
        return max(self.least, min(self.most, int(self.share * size[0] * size[1])))


@dataclass(frozen=True)
class Scope:
    """Sizes from `smallest` to `largest`, and the criteria of `brief`, of which those in `spans` vary."""

    brief: Brief
    smallest: Size
    largest: Size
    spans: Mapping[str, Span]

    @classmethod
    def exactly(cls, brief: Brief) -> Self:
        return cls(brief, brief.size, brief.size, {})

    @classmethod
    def around(cls, brief: Brief) -> Self:
        """Sides from 3/4 to 3/2 of the brief's, and numbers and lengths from half to twice its own."""
        rows, columns = brief.size
        wanted = {**{name: (gain, None) for name, gain in brief.gains.items()}, **brief.ranges}
        spans = {}
        for name, (low, high) in wanted.items():
            most = max(low, high or 0)
            if most > 1 and not isinstance(brief.facts.block_of[name], Areas | Difference):
                spans[name] = Span(low // 2, 2 * most, 1.5 * most / (rows * columns))
        smallest = math.ceil(0.75 * rows), math.ceil(0.75 * columns)
        largest = min(3 * rows // 2, MAX_SIDE), min(3 * columns // 2, MAX_SIDE)
        return cls(brief, smallest, largest, spans)

    def sizes(self, count: int, rng: np.random.Generator) -> list[Size]:
        """Spread from the smallest to the largest, with more of the small ones, which teach as much for less."""
        shares = np.linspace(0, 1, count)[:, None] ** 1.5 * rng.uniform(0.7, 1.3, (count, 2))
        sides = self.smallest + np.subtract(self.largest, self.smallest) * np.minimum(shares, 1)
        return [check_size(size) for size in sides.round().astype(int)]

    def draw(self, size: Size, rng: np.random.Generator) -> Brief:
        """A brief of that size with random criteria. Of those with no upper end, half get one."""
        criteria: dict[str, Range] = {}
        for name, span in self.spans.items():
            given = self.brief.ranges.get(name)
            if given and given[0] <= span.top(size) and rng.random() < AS_GIVEN:
                continue
            low = int(rng.integers(span.least, span.top(size) + 1))
            open_ended = (given is None or given[1] is None) and rng.random() < 0.5
            criteria[name] = low, None if open_ended else low + int(rng.integers(max(2, low // 3) + 1))
        return self.brief.resized(size).adjusted(criteria)

    def departures(self, brief: Brief, criteria: Collection[str]) -> list[str]:
        """How a brief's size and these of its criteria lie outside the scope, as clauses after "it was trained"."""
        found = []
        sides = zip(self.smallest, brief.size, self.largest, strict=True)
        if not all(least <= side <= most for least, side, most in sides):
            sizes = " to ".join(dict.fromkeys(map(size_text, (self.smallest, self.largest))))
            found.append(f"on {sizes} levels, and this one is {size_text(brief.size)}")
        for name, wanted in brief.ranges.items():
            own, span = self.brief.ranges.get(name), self.spans.get(name)
            if name not in criteria or wanted == own or (name in self.brief.gains and span is None):
                continue
            asked = range_text(wanted)
            if span is None:
                trained = f"for {name} {range_text(own)}" if own else f"with no criterion for {name}"
                found.append(f"{trained}, not {asked}")
            elif wanted[0] > span.top(brief.size) or (wanted[1] is not None and wanted[1] < span.least):
                found.append(f"for {name} from {span.least} to {span.top(brief.size)} at this size, not {asked}")
        return found

    def settings(self) -> dict[str, Any]:
        return {"smallest": self.smallest, "largest": self.largest, "spans": dict(self.spans)}

    @classmethod
    def restored(cls, brief: Brief, settings: Mapping[str, Any]) -> Self:
        spans = {name: Span(*span) for name, span in settings["spans"].items()}
        return cls(brief, check_size(settings["smallest"]), check_size(settings["largest"]), spans)
