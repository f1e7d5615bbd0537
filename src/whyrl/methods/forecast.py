"""The chance that each tile is the next one changed, and a sentence on that change."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from whyrl.core.reason import Part, Reason
from whyrl.levels.checklist import Check, checklist
from whyrl.levels.game import EMPTY, WALL, Cell
from whyrl.levels.level import Level
from whyrl.levels.locks import cells_of
from whyrl.levels.nouns import indefinite
from whyrl.levels.words import change_text, clause, errand_text, percent, place_text, tile_text
from whyrl.methods.query import Arrays, Query
from whyrl.play.foresight import Forecast, Foresight
from whyrl.sensors.tiles import levels_of, tiles_sensor

CANDIDATES = 12  # Other tiles that are edited, to see whether the change depends on them.
NO_CHANGE = 1e-6  # Below this total chance, it never changes anything.
SLOW = 200  # Expected steps from which the sentence mentions them.


def forecast(query: Query, *, greedy: bool | None = None, reasons: bool = True) -> Arrays:
    """Exact, from one forward pass for each place where the agent could stand.

    greedy: it always takes its likeliest action, and does not sample. By default, as the episode was played.
    reasons: False leaves out the sentences, which take most of the time.
    """
    view = tiles_sensor(query.player.sensors, "forecast", "another method").view
    greedy = bool(query.episode.origin.get("greedy") if greedy is None else greedy)
    foresight, levels = Foresight(query.player, view, greedy), levels_of(query.episode)
    forecasts = [foresight.forecast(level.tiles, level.position) for level in levels]
    chances = np.stack([each.chances for each in forecasts])
    held = np.stack([level.tiles for level in levels])[..., None] == np.arange(chances.shape[3])
    best_tiles = np.where(held, -1, chances).argmax(3).astype(np.int8)
    found: Arrays = {"maps": chances.sum(3).astype(np.float32), "best_tiles": best_tiles}
    if reasons:
        found["reasons"] = [
            Intent(replace(foresight, view=view.starting_from(level.tiles)), level, each).reason()
            for level, each in zip(levels, forecasts, strict=True)
        ]
    return found


def likeliest(forecast: Forecast) -> tuple[Cell, int]:
    """The cell that is likeliest to change, and the tile that is likeliest to be put there."""
    by_cell = forecast.chances.sum(2)
    cell = divmod(int(by_cell.argmax()), by_cell.shape[1])
    return cell, int(forecast.chances[cell].argmax())


@dataclass
class Intent:
    """The likeliest next change to one level."""

    foresight: Foresight
    level: Level
    forecast: Forecast

    def __post_init__(self) -> None:
        self.view, self.game, self.tiles = self.foresight.view, self.level.facts, self.level.tiles
        self.cell, self.new = likeliest(self.forecast)
        self.chance = float(self.forecast.chances[self.cell].sum())

    @cached_property
    def checks(self) -> list[Check]:
        return checklist(self.tiles, self.view.rules)

    @cached_property
    def faults(self) -> list[Check]:
        """The unmet criteria, with those that only wait for others last."""
        return sorted((check for check in self.checks if not check.met), key=lambda check: not check.measured)

    def reason(self) -> Reason:
        if self.forecast.chances.sum() < NO_CHANGE:
            return Reason(self._idleness())
        helped, outcome = self._outcome()
        since = f", since {clause(helped.sentence)}" if helped else ""
        sentences = [f"{self._aim()} ({percent(self.chance)}){since}.", outcome]
        if self.forecast.steps > SLOW:
            sentences.append(f"It is in no hurry: its next change is {_roughly(self.forecast.steps)} steps away.")
        if not self.faults:
            sentences.insert(0, "The level is finished, so a run would stop here.")
        return self._with_dependence(" ".join(sentences), helped)

    def _idleness(self) -> str:
        if not self.faults:
            return "The level is finished, so it changes nothing."
        why = "every tile is locked" if self.view.locks.all() else "it never chooses another tile where it may write"
        return f"It will change nothing, as {why}. What is left: {clause(self.faults[0].sentence)}."

    def _aim(self) -> str:
        change = self.game, self.tiles, self.cell, self.new
        if self.view.representation == "turtle" and self.cell != self.level.position:
            return f"It is {'heading' if self.chance >= 0.5 else 'likeliest to head'} for {errand_text(*change)}"
        return f"It is {'about' if self.chance >= 0.5 else 'likeliest'} to {change_text(*change)}"

    def _outcome(self) -> tuple[Check | None, str]:
        """The fault that the change helps, if any, and a sentence on what it does to the checklist."""
        changed = _edited(self.tiles, self.cell, self.new)
        after = {check.criterion: check for check in checklist(changed, self.view.rules)}
        nearer = self._distances(changed) < self._distances(self.tiles)
        mendable = (check for check in self.faults if check.measured)
        deciding = {criterion: self.game.numbers[name] for criterion, name in self.view.rules.tested_on.items()}
        helped = next((check for check in mendable if nearer[deciding[check.criterion]]), None)
        broken = [after[check.criterion] for check in self.checks if _worsens(check, after[check.criterion])]
        harm = clause(max(broken, key=lambda check: check.measured).sentence) if broken else ""
        if helped is None:
            outcome = f"That helps no criterion, and then {harm}." if harm else "That helps no criterion."
            return None, f"{outcome} What is left: {clause(self.faults[0].sentence)}." if self.faults else outcome
        if all(check.met for check in after.values()):
            return helped, "That finishes the level."
        now = after[helped.criterion]
        gain = "That meets this criterion" if now.met else f"After that, {clause(now.fact)}"
        return helped, f"{gain}, but then {harm}." if harm else f"{gain}."

    def _distances(self, tiles: np.ndarray) -> np.ndarray:
        return self.view.goal.distances(self.view.goal.statistics(tiles))

    def _with_dependence(self, sentence: str, helped: Check | None) -> Reason:
        """Name the one other tile without which the change is at most half as likely, if those tried hold one."""
        cells = self._candidates(helped)
        if not cells:
            return Reason(sentence)
        levels = np.stack([_edited(self.tiles, cell, _stand_in(self.tiles, cell)) for cell in cells])
        writes = self.foresight.writes_at(levels, self.cell)
        keenness = np.delete(writes, self.tiles[self.cell], 1).sum(1)
        best = int(np.argmax(keenness <= 2 * keenness.min()))  # Of those that do about as much, the first in line.
        without = self.foresight.revised(self.forecast, levels[best], cells[best], self.level.position)
        chance, cell = float(without.chances[self.cell].sum()), cells[best]
        if chance > self.chance / 2:
            return Reason(sentence)
        instead = "change nothing"
        if without.chances.sum() >= NO_CHANGE:
            instead = change_text(self.game, levels[best], *likeliest(without))
        name, effect = tile_text(self.game, self.tiles, cell), self.chance - chance
        part = Part(name, effect, {"box": [*cell, cell[0] + 1, cell[1] + 1]})
        kind = self.game.words[self.tiles[cell]]
        return Reason(f"{sentence} {self._without(cell, levels[best], chance)}", [part], instead, {kind: effect})

    def _without(self, cell: Cell, edited: np.ndarray, chance: float) -> str:
        tile = self.tiles[cell]
        twin = tile == self.tiles[self.cell] and np.sum(self.tiles == tile) == 2
        if tile == EMPTY:
            condition = f"With {indefinite(self.game.words[WALL])} at {place_text(cell)},"
        elif twin:
            condition = f"Without the other {self.game.words[tile]}, at {place_text(cell)},"
        else:
            condition = f"Without {tile_text(self.game, self.tiles, cell)},"
        leaves = f"it would leave this {'one' if twin else 'tile'}"
        if self.faults and not self._distances(edited).any() and chance == 0:
            return f"{condition} the level would be finished, and {leaves}."
        if chance < self.chance / 10:
            return f"{condition} {leaves} ({percent(chance)})."
        return f"{condition} the chance would fall to {percent(chance)}."

    def _candidates(self, helped: Check | None) -> list[Cell]:
        """The fault's own tiles, the neighbours, and other things, nearest first.

        An edit that makes a new fault, such as erasing the only player, would distract the agent and explain nothing.
        """
        things, at_fault = self.tiles > WALL, set(helped.cells if helped else ())
        rows, columns = np.indices(self.tiles.shape)
        distance = np.maximum(abs(rows - self.cell[0]), abs(columns - self.cell[1]))
        cells = cells_of((distance == 1) | (things & (distance > 1)))
        cells.sort(key=lambda cell: (not (things[cell] and cell in at_fault), distance[cell]))
        cells = cells[: 4 * CANDIDATES]
        places = np.array([np.ravel_multi_index(cell, self.tiles.shape) for cell in cells], int)[:, None]
        new = np.array([_stand_in(self.tiles, cell) for cell in cells], int)[:, None]
        goal = self.view.goal
        stats = goal.statistics(self.tiles)
        harmless = (goal.distances(goal.after(self.tiles, stats, places, new)) <= goal.distances(stats)).all(1)
        return list(compress(cells, np.ravel(harmless)))[:CANDIDATES]


def _roughly(number: float) -> str:
    return "over a million" if number > 1e6 else f"about {float(f'{number:.2g}'):,.0f}"


def _worsens(before: Check, after: Check) -> bool:
    """A criterion that held is broken, or one that could not be measured turns out to be."""
    return not after.met and (before.met or (after.measured and not before.measured))


def _stand_in(tiles: np.ndarray, cell: Cell) -> int:
    """What a cell becomes when its tile is taken away."""
    return WALL if tiles[cell] == EMPTY else EMPTY


def _edited(tiles: np.ndarray, cell: Cell, new: int) -> np.ndarray:
    edited = tiles.copy()
    edited[cell] = new
    return edited
