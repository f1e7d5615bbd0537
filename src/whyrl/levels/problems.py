"""The criteria as a checklist in plain words, with the cells concerned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.levels import walks
from whyrl.levels.brief import Brief
from whyrl.levels.games import BAT, CRATE, DOOR, ENEMY_TILES, KEY, PLAYER, TARGET, Range, game_named
from whyrl.levels.level import Level
from whyrl.levels.measure import BLOCKING, DOORS, KEYS, WALLS, statistics

Cell = tuple[int, int]
COUNTED = {  # Singular, plural and tiles.
    "player": ("player", "players", [PLAYER]),
    "key": ("key", "keys", [KEY]),
    "door": ("door", "doors", [DOOR]),
    "enemies": ("enemy", "enemies", ENEMY_TILES),
    "crate": ("crate", "crates", [CRATE]),
    "target": ("target", "targets", [TARGET]),
}


class Problem(str):
    """A sentence, with the `criterion` that it is about and the `cells` (row, column) concerned."""

    criterion: str
    cells: list[Cell]


@dataclass
class Check:
    criterion: str
    met: bool
    measured: bool  # False while other faults leave nothing to measure.
    sentence: str
    cells: list[Cell]


def all_stats(level: Level) -> dict[str, int]:
    level.check()
    game = game_named(level.game)
    values = statistics(game, level.tiles[None])[0]
    return {stat.name: int(value) for stat, value in zip(game.stats, values, strict=True)}


def problems(level: Level, rules: Brief) -> list[Problem]:
    """What cannot be measured yet is left out while the faults that cause it are listed."""
    unmet = [check for check in checklist(level, rules) if not check.met]
    found = []
    for check in [check for check in unmet if check.measured] or unmet:
        found.append(Problem(check.sentence))
        found[-1].criterion, found[-1].cells = check.criterion, check.cells
    return found


def checklist(level: Level, rules: Brief) -> list[Check]:
    stats, checks = all_stats(level), []
    for name, (low, high) in rules.ranges.items():
        met = low <= stats[name] and (high is None or stats[name] <= high)
        waiting = _waiting_for(name, level.game, stats)
        fact, cells = (waiting, []) if waiting else _describe(name, level, stats, low)
        need = (
            "" if met or waiting or name in ("door-reachable", "ratio") else f"; a level needs {_wanted((low, high))}"
        )
        checks.append(Check(name, met, not waiting, f"{fact}{need}.", cells))
    return checks


def _wanted(wanted: Range) -> str:
    low, high = wanted
    return f"at least {low}" if high is None else f"exactly {low}" if low == high else f"{low} to {high}"


def _waiting_for(name: str, game: str, stats: dict[str, int]) -> str:
    ready = stats.get("player") == stats["regions"] == 1
    if name == "nearest-enemy" and not (ready and stats["enemies"]):
        return "The distance to enemies needs one player, an enemy and one connected area"
    if (
        game == "zelda"
        and name in ("path-length", "door-reachable")
        and not (ready and stats["key"] == stats["door"] == 1)
    ):
        what = "The path" if name == "path-length" else "Reaching the door"
        return f"{what} needs one player, one key, one door and one connected area"
    if name in ("sol-length", "dist-win") and not (ready and stats["crate"] == stats["target"] > 0):
        return "A solution needs one player, a target for each crate and one connected area"
    return ""


def _describe(name: str, level: Level, stats: dict[str, int], least: int) -> tuple[str, list[Cell]]:
    value, walker = stats[name], _Walker(level)
    steps = f"{value} step{'s' * (value != 1)}"
    match name:
        case "regions":
            labels = walker.regions()
            largest = np.bincount(labels[labels >= 0], minlength=1).argmax()
            fact = {0: "There is no floor", 1: "All the floor is connected"}.get(
                value, f"There are {value} separate areas"
            )
            return fact, _cells((labels >= 0) & (labels != largest))
        case "nearest-enemy" if value == level.tiles.size:
            return "No enemy can reach the player", []
        case "nearest-enemy":
            distances = walker.distances(PLAYER, WALLS | DOORS | KEYS)
            near = (level.tiles >= BAT) & (distances >= 0) & (distances <= max(value, least - 1))
            return f"The nearest enemy is {steps} from the player", _cells(near)
        case "path-length" if level.game == "binary":
            return f"The longest path is {steps}", []
        case "path-length":
            end = (
                "the key and on to the door" if stats["door-reachable"] else "the key, less one for the closed-in door,"
            )
            return f"The walk from the player to {end} takes {steps}", route(level)
        case "door-reachable":
            return "The door can be reached" if value else "The door is walled in", _holding(level, [DOOR])
        case "ratio":
            fact = f"Crates and targets differ in number: {stats['crate']} and {stats['target']}"
            return fact if value else "There are as many crates as targets", _holding(level, [CRATE, TARGET])
        case "sol-length":
            fact = f"The solution takes {steps}" if value else "The solver finds no solution, so 0 steps"
            return fact, _holding(level, [CRATE])
        case "dist-win":
            return f"At best the crates end {steps} from their targets", _holding(level, [CRATE])
    one, many, tiles = COUNTED[name]
    return f"There is 1 {one}" if value == 1 else f"There are {value or 'no'} {many}", _holding(level, tiles)


def route(level: Level) -> list[Cell]:
    """A shortest walk from player to key to door, as far as there is one."""
    if level.game != "zelda" or any((level.tiles == tile).sum() != 1 for tile in (PLAYER, KEY, DOOR)):
        return []
    walker = _Walker(level)
    to_key = walker.path(PLAYER, KEY, WALLS | DOORS)
    return to_key + walker.path(KEY, DOOR, WALLS)[1:] if to_key else []


def _cells(mask: np.ndarray) -> list[Cell]:
    return [(row, column) for row, column in np.argwhere(mask).tolist()]


def _holding(level: Level, tiles: Sequence[int]) -> list[Cell]:
    return _cells(np.isin(level.tiles, tiles))


class _Walker:
    """The compiled walks, with their results as grids."""

    def __init__(self, level: Level) -> None:
        self.level, self.grid, self.pitch = level, walks.walled(level.tiles[None])[0], level.tiles.shape[1] + 2
        self.work = walks.workspace(len(self.grid))

    def _row(self, row: int) -> Any:
        return self.work[row].reshape(-1, self.pitch)[1:-1, 1:-1]

    def regions(self) -> Any:
        walks.regions(self.grid, self.pitch, BLOCKING[game_named(self.level.game).number], self.work)
        return self._row(walks.REGION)

    def distances(self, tile: int, blocked: int) -> Any:
        walks.walk(self.grid, self.pitch, int((self.grid == tile).argmax()), blocked, 0, self.work)
        return self._row(walks.DISTANCE)

    def path(self, start: int, end: int, blocked: int) -> list[Cell]:
        self.distances(start, blocked)
        distance, cells = self.work[walks.DISTANCE], [int((self.grid == end).argmax())]
        if distance[cells[0]] < 0:
            return []
        while distance[cells[-1]]:
            near = (cells[-1] + step for step in (-1, 1, -self.pitch, self.pitch))
            cells.append(next(cell for cell in near if distance[cell] == distance[cells[-1]] - 1))
        return [(cell // self.pitch - 1, cell % self.pitch - 1) for cell in reversed(cells)]
