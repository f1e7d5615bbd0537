"""The criteria as a checklist in plain words, with the cells concerned."""

from dataclasses import dataclass

import numpy as np

from whyrl.levels.brief import Brief
from whyrl.levels.game import Cell, Finding, Game, Range
from whyrl.levels.measure import Meter


@dataclass
class Check:
    criterion: str
    met: bool
    measured: bool  # False while other faults leave nothing to measure.
    sentence: str
    cells: list[Cell]
    figure: int
    blame: str  # As in `Finding`.


class Problem(str):
    """A sentence, with the `criterion` that it is about and the `cells` (row, column) concerned."""

    criterion: str
    cells: list[Cell]


def checklist(tiles: np.ndarray, brief: Brief) -> list[Check]:
    """One check for each criterion. All are met just when an environment would call the level finished."""
    brief = brief.resized(tiles.shape)
    game, checks = brief.facts, []
    measured = Meter(brief, brief.limits).statistics(tiles[None])[0].tolist()
    figures = {stat.name: figure for stat, figure in zip(game.stats, measured, strict=True)}
    blocks = {
        stat.name: (block, needs) for block, needs in zip(game.blocks, brief.needs, strict=True) for stat in block.stats
    }
    for criterion, name in brief.tested_on.items():
        (block, needs), wanted = blocks[name], brief.ranges[criterion]
        if all(_within(figures[other], needed) for other, needed in needs):
            finding = block.describe(name, tiles, figures, wanted)
        else:
            finding = Finding(block.waiting(name), measured=False)
        met = _within(figures[name], brief.limits[name]) and (finding.measured or wanted[0] == 0)
        sentence = f"{finding.fact}; a level needs {range_text(wanted)}."
        if met or finding.complete or not finding.measured:
            sentence = f"{finding.fact}."
        checks.append(Check(criterion, met, finding.measured, sentence, finding.cells, figures[name], finding.blame))
    return checks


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


def _within(figure: int, wanted: Range) -> bool:
    low, high = wanted
    return low <= figure and (high is None or figure <= high)


def _problem(check: Check) -> Problem:
    problem = Problem(check.sentence)
    problem.criterion, problem.cells = check.criterion, check.cells
    return problem
