"""The blocks that criteria are built from: what each measures, and its sentences. `levels.figures` has the kernels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.levels import paths
from whyrl.levels.game import Block, Cell, Finding, Range, Size, Tiles, mask
from whyrl.levels.nouns import indefinite, singular


@dataclass(frozen=True)
class Kind:
    """One tile or several, under one name."""

    tiles: Tiles
    one: str
    many: str


def steps(number: int) -> str:
    return "1 step" if number == 1 else f"{number} steps"


@dataclass(frozen=True)
class Count(Block):
    """How many tiles of a kind there are."""

    kernel = "whyrl.levels.figures:count"
    kind: Kind

    def settings(self) -> list[int]:
        return [mask(self.kind.tiles)]

    def role(self, tile: int) -> Any:
        return tile in self.kind.tiles

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        number = figures[name]
        fact = f"There are {number or 'no'} {self.kind.many}"
        if number == 1:
            fact = f"There is 1 {singular(self.kind.one)}"
        return Finding(fact, paths.holding(tiles, self.kind.tiles), blame="each" if number >= wanted[0] else "none")


@dataclass(frozen=True)
class Difference(Block):
    """By how many two kinds differ in number."""

    kernel = "whyrl.levels.figures:difference"
    first: Kind
    second: Kind

    def settings(self) -> list[int]:
        return [mask(self.first.tiles), mask(self.second.tiles)]

    def role(self, tile: int) -> Any:
        return tile in self.first.tiles, tile in self.second.tiles

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        first, second = paths.holding(tiles, self.first.tiles), paths.holding(tiles, self.second.tiles)
        fact = f"There are as many {self.first.many} as {self.second.many}"
        if figures[name]:
            both = f"{self.first.many} and {self.second.many}"
            fact = f"{both[0].upper()}{both[1:]} differ in number: {len(first)} and {len(second)}"
        return Finding(fact, sorted(first + second), complete=wanted == (0, 0))


@dataclass(frozen=True)
class Areas(Block):
    """How many connected groups some tiles form."""

    kernel = "whyrl.levels.figures:areas"
    tiles: Tiles
    noun: str = "floor"

    def settings(self) -> list[int]:
        return [mask(self.tiles)]

    def role(self, tile: int) -> Any:
        return tile in self.tiles

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        if figures[name] == 0:
            return Finding("There is no floor" if self.noun == "floor" else f"There is no area of {self.noun}")
        if figures[name] == 1:
            return Finding(f"All the {self.noun} is connected")
        fact = f"There are {figures[name]} separate areas"
        if self.noun != "floor":
            fact += f" of {self.noun}"
        apart = sorted(cell for area in paths.areas(tiles, self.tiles)[1:] for cell in area)
        return Finding(fact, apart, blame="area" if figures[name] >= wanted[0] else "none")


@dataclass(frozen=True)
class Walk(Block):
    """The steps in the shortest walk by way of one tile of each stop in turn, or 0 if there is no such walk.

    A stop that is not passable can be entered when it is next, as a door can with its key.
    """

    kernel = "whyrl.levels.figures:walk_length"
    stops: tuple[Kind, ...]
    passable: Tiles

    def settings(self) -> list[int]:
        return [mask(self.passable), *(mask(stop.tiles) for stop in self.stops)]

    def role(self, tile: int) -> Any:
        return tile in self.passable, *(tile in stop.tiles for stop in self.stops)

    def limits(self, wanted: Range, size: Size) -> Range:
        return max(wanted[0], 1), wanted[1]

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        first, second, *others = (f"the {stop.one}" for stop in self.stops)
        walk = " and on to ".join([f"The walk from {first} to {second}", *others])
        missing = [stop.one for stop in self.stops if not paths.holding(tiles, stop.tiles)]
        if missing:
            return Finding(f"{walk} needs {indefinite(missing[0])}", measured=False)
        cells, visited = self._walk(tiles)
        if visited < len(self.stops):
            last, beyond = self.stops[visited - 1 : visited + 1]
            fact = f"No {beyond.one} can be reached from the {last.one}"
            return Finding(fact, paths.holding(tiles, beyond.tiles), complete=True)
        return Finding(f"{walk} takes {steps(figures[name])}", cells, blame="none")

    def route(self, tiles: np.ndarray) -> list[Cell]:
        cells, visited = self._walk(tiles)
        return cells if visited > 1 else []

    def _walk(self, tiles: np.ndarray) -> tuple[list[Cell], int]:
        return paths.walk(tiles, [stop.tiles for stop in self.stops], self.passable)


@dataclass(frozen=True)
class Distance(Block):
    """The steps between the nearest two tiles of two kinds. If no walk joins them, it is the number of cells."""

    kernel = "whyrl.levels.figures:distance"
    start: Kind
    end: Kind
    passable: Tiles

    def settings(self) -> list[int]:
        return [mask(self.passable), mask(self.start.tiles), mask(self.end.tiles)]

    def role(self, tile: int) -> Any:
        return tile in self.passable, tile in self.start.tiles, tile in self.end.tiles

    def limits(self, wanted: Range, size: Size) -> Range:
        low, high = wanted
        cells = size[0] * size[1]
        return min(low, cells), None if high is None else min(high, cells - 1)

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        starts, ends = paths.holding(tiles, self.start.tiles), paths.holding(tiles, self.end.tiles)
        if not starts or not ends:
            missing = self.end if starts else self.start
            fact = f"The distance from the {self.start.one} to the nearest {self.end.one} is not measured"
            return Finding(f"{fact}, as there are no {missing.many}", measured=wanted[1] is None)
        if figures[name] == tiles.size:
            return Finding(f"No {self.end.one} can be reached from the {self.start.one}", ends)
        reached = paths.reach(dict.fromkeys(starts, 0), set(paths.holding(tiles, self.passable)), set(ends))
        too_near = max(figures[name], wanted[0] - 1)
        cells = [cell for cell in ends if cell in reached and reached[cell][0] <= too_near]
        return Finding(f"The nearest {self.end.one} is {steps(figures[name])} from the {self.start.one}", cells)


@dataclass(frozen=True)
class LongestPath(Block):
    """The longest path by two sweeps of each area, as gym-pcgrl has it. Loops can hide a slightly longer one."""

    kernel = "whyrl.levels.figures:longest_path"
    passable: Tiles

    def settings(self) -> list[int]:
        return [mask(self.passable)]

    def role(self, tile: int) -> Any:
        return tile in self.passable

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        return Finding(f"The longest path is {steps(figures[name])}", self.route(tiles), blame="none")

    def route(self, tiles: np.ndarray) -> list[Cell]:
        longest: list[Cell] = []
        for area in paths.areas(tiles, self.passable):
            end = _sweep(area, area[0])[0]
            longest = max(longest, _sweep(area, end), key=len)
        return longest


def _sweep(area: list[Cell], start: Cell) -> list[Cell]:
    """The way back to `start` from the first cell that is farthest from it."""
    reached = paths.reach({start: 0}, set(area))
    return paths.way_back(reached, max(area, key=lambda cell: reached[cell][0]))
