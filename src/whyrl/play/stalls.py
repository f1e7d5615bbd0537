"""When a level agent is going nowhere, and why."""

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.agent.blueprint import Blueprint
from whyrl.agent.player import Player
from whyrl.core.batches import ONLY
from whyrl.levels.checklist import checklist, problems
from whyrl.levels.game import Cell
from whyrl.levels.level import Level
from whyrl.levels.locks import cells_of
from whyrl.levels.representation import Representation
from whyrl.levels.scope import Scope
from whyrl.levels.search import THOROUGH, Search
from whyrl.levels.words import abridged, clause, tile_text
from whyrl.play.foresight import Foresight
from whyrl.sensors import Tiles

NAMED_LOCKS = 3
# Steps without progress: the least, and so many for each cell. A turtle has to walk there, and a narrow agent to wait.
PATIENCE = {"controllable": (80, 0.5), "wide": (100, 1), "turtle": (200, 1), "narrow": (300, 4)}
FROZEN = 20_000  # Expected steps until the next change.


class Progress:
    """Notices when a run is going nowhere, which starts with the level coming no nearer to its goal for a while.

    At the very task that it was trained for, a narrow, turtle or wide agent may dawdle for a thousand steps and still
    finish. There it is stopped only once the forecast says that it has all but stopped changing things.
    """

    def __init__(self, agent: Agent, view: Representation, shortfall: float) -> None:
        self.agent, self.view, self._least, self._idle = agent, view, shortfall, 0
        cells = view.rules.size[0] * view.rules.size[1]
        least, steps_a_cell = PATIENCE[view.representation]
        self.patience = max(least, int(steps_a_cell * cells))

    def stalled_at(self, level: Level, shortfall: float) -> bool:
        """Give it the level after every step."""
        self._idle = 0 if shortfall < self._least else self._idle + 1
        self._least = min(self._least, shortfall)
        if not self._idle or self._idle % self.patience:
            return False
        return not self._may_dawdle() or self._is_frozen(level)

    def _may_dawdle(self) -> bool:
        view = self.view
        untrained = scope_of(self.agent, view).departures(view.rules, view.rules.ranges)
        return not (view.controllable or view.locked or untrained)

    def _is_frozen(self, level: Level) -> bool:
        if self.agent.memory:
            return False
        player, _ = self.agent.meet(Tiles.of(self.view).episode([level]))
        return Foresight(player, self.view).forecast(level.tiles, level.position).steps > FROZEN


def causes(player: Player, view: Representation, level: Level, *, greedy: bool) -> str:
    """Sentences on what is still wrong with the last level of a run, and on what kept the agent from mending it."""
    left = problems(level.tiles, view.rules)
    if not left or view.rules.goal != "criteria":
        return ""
    scope = scope_of(player.agent, view)
    found = _obstacles(view, level) if view.locked or view.rules != scope.brief else []
    if not found:
        locks = _drawn_to_locks(player, view, level) or _locked_fault(view, level)
        found = [*locks, *_untrained(scope, view, level)]
    if not found:
        remedy = "sampling its actions" if greedy and player.actions.policy else "another seed"
        found = [f"Nothing points to a lock, a criterion or the size, so {remedy} may finish the level."]
    return " ".join([f"What is left: {clause(left[0])}.", *found])


def scope_of(agent: Blueprint, view: Representation) -> Scope:
    """What the agent was trained for. A bare module is taken to be made for the environment that it is in."""
    own = agent.sensors.get(ONLY)
    brief = own.view.rules if isinstance(own, Tiles) else view.rules
    stored = agent.metadata.get("scope")
    return Scope.restored(brief, stored) if stored else Scope.exactly(brief)


def _obstacles(view: Representation, level: Level) -> list[str]:
    """What would stop any agent, as far as search can tell."""
    if level.tiles.size > THOROUGH or Search(level.tiles, view.rules, view.locks).first() is not None:
        return []
    unlocked = Search(level.tiles, view.rules, np.zeros_like(view.locks)).first() if view.locked else None
    if unlocked is None:
        return ["A search found no way to meet these criteria at this size either. Loosen them, or enlarge the level."]
    in_the_way = cells_of(view.locks & (unlocked != level.tiles))
    if not in_the_way:  # The first search was only unlucky.
        return []
    named = _named(level, in_the_way)
    return [f"The locks are in the way: a search finishes the level only without them. Unlock {named}."]


def _locked_fault(view: Representation, level: Level) -> list[str]:
    """Such as a locked enemy beside the player. It can be mended, but only by changing tiles that are not at fault."""
    for check in checklist(level.tiles, view.rules):
        if not check.met and check.blame == "each" and check.cells and all(view.locks[cell] for cell in check.cells):
            named = _named(level, check.cells)
            return [f"It found no way around the lock on {named}. Unlock that, or ask for suggestions."]
    return []


def _named(level: Level, cells: list[Cell]) -> str:
    return abridged((tile_text(level.facts, level.tiles, cell) for cell in cells), NAMED_LOCKS)


def _drawn_to_locks(player: Player, view: Representation, level: Level) -> list[str]:
    """An agent that cannot see locks goes on wanting what they forbid."""
    if not view.locked or view.controllable or player.agent.memory:
        return []
    unlocked = view.asked(locks=np.zeros_like(view.locks))
    wanted = Foresight(player, unlocked).forecast(level.tiles, level.position).chances.sum(2) * view.locks
    if wanted.sum() < 0.5:
        return []
    row, column = divmod(int(wanted.argmax()), wanted.shape[1])
    tile = tile_text(level.facts, level.tiles, (row, column))
    return [f"It wants to change {tile}, which is locked, and it was not trained to work around locks."]


def _untrained(scope: Scope, view: Representation, level: Level) -> list[str]:
    unmet = [check.criterion for check in checklist(level.tiles, view.rules) if not check.met]
    # A criterion that holds is no cause, unless the agent keeps trying to meet its own version of it.
    unmet += [check.criterion for check in checklist(level.tiles, scope.brief) if not check.met and not scope.spans]
    return [f"It was trained {departure}." for departure in scope.departures(view.rules, unmet)]
