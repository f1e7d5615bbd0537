"""The criteria as a checklist in plain words, with the cells concerned."""

from dataclasses import dataclass

import numpy as np

from whyrl.levels.brief import Brief
from whyrl.levels.game import Cell, Finding, Game, Range, within
from whyrl.levels.measure import Meter


@dataclass
class Check:
    """`fact` is what was found, and `sentence` adds what a level needs. The rest is as in `Finding`."""

    criterion: str
    met: bool
    figure: int
    fact: str
    sentence: str
    cells: list[Cell]
    measured: bool
    blame: str


class Problem(str):
    """A sentence, with the `criterion` that it is about and the `cells` (row, column) concerned."""

    criterion: str
    cells: list[Cell]


def checklist(tiles: np.ndarray, brief: Brief) -> list[Check]:
    """One check for each criterion. All are met just when an environment would call the level finished."""
    brief = brief.resized(tiles.shape)
    figures = Meter(brief, brief.limits).figures(tiles)
    return [_check(criterion, tiles, brief, figures) for criterion in brief.ranges]


def _check(criterion: str, tiles: np.ndarray, brief: Brief, figures: dict[str, int]) -> Check:
    name, wanted = brief.tested_on[criterion], brief.ranges[criterion]
    block = brief.facts.block_of[name]
    needs = brief.needs[brief.facts.blocks.index(block)]
    if all(within(figures[other], needed) for other, needed in needs):
        found = block.describe(name, tiles, figures, wanted)
    else:
        found = Finding(block.waiting(name), measured=False)
    met = within(figures[name], brief.limits[name]) and (found.measured or wanted[0] == 0)
    says_all = met or found.complete or not found.measured
    sentence = f"{found.fact}." if says_all else f"{found.fact}; a level needs {range_text(wanted)}."
    return Check(criterion, met, figures[name], found.fact, sentence, found.cells, found.measured, found.blame)


def problems(tiles: np.ndarray, brief: Brief) -> list[Problem]:
    """What cannot be measured yet is left out while the faults that cause it are listed."""
    unmet = [check for check in checklist(tiles, brief) if not check.met]
    causes = [check for check in unmet if check.measured]
    return [_problem(check) for check in causes or unmet]


def route(tiles: np.ndarray, game: Game) -> list[Cell]:
    """The game's first walk, as far as it goes in this level."""
    return next(filter(None, (block.route(tiles) for block in game.blocks)), [])


def range_text(wanted: Range) -> str:
    low, high = wanted
    if high is None:
        return f"at least {low}"
    return f"exactly {low}" if low == high else f"{low} to {high}"


def _problem(check: Check) -> Problem:
    problem = Problem(check.sentence)
    problem.criterion, problem.cells = check.criterion, check.cells
    return problem
