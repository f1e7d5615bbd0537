"""When a level agent is going nowhere, and why."""

import numpy as np

from whyrl.agent.blueprint import Blueprint
from whyrl.agent.player import Player
from whyrl.core.batches import ONLY
from whyrl.levels.checklist import checklist, problems
from whyrl.levels.level import Level
from whyrl.levels.locks import cells_of
from whyrl.levels.representation import Representation
from whyrl.levels.scope import Scope
from whyrl.levels.search import Search
from whyrl.levels.words import clause, tile_text
from whyrl.play.foresight import Foresight
from whyrl.sensors import Tiles

NAMED_LOCKS = 3


class Progress:
    """Notices when a level has come no nearer to its goal for longer than a working agent ever needs."""

    def __init__(self, view: Representation, shortfall: float) -> None:
        rows, columns = view.rules.size
        cells = rows * columns
        self.patience = max(40, cells // 2) if view.wide else max(300, 2 * cells)  # A cursor has to get there first.
        self._least, self._idle = shortfall, 0

    def stalled_at(self, shortfall: float) -> bool:
        """Give it the shortfall after every step."""
        self._idle = 0 if shortfall < self._least else self._idle + 1
        self._least = min(self._least, shortfall)
        return self._idle >= self.patience


def causes(player: Player, view: Representation, level: Level, *, greedy: bool) -> str:
    """Sentences on what is still wrong with the last level of a run, and on what kept the agent from mending it."""
    left = problems(level.tiles, view.rules)
    if not left or view.rules.goal != "criteria":
        return ""
    scope = scope_of(player.agent, view)
    found = _obstacles(view, level) if view.locked or view.rules != scope.brief else []
    if not found:
        found = [*_drawn_to_locks(player, view, level), *_untrained(scope, view, level)]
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
    if Search(level.tiles, view.rules, view.locks).first() is not None:
        return []
    unlocked = Search(level.tiles, view.rules, np.zeros_like(view.locks)).first() if view.locked else None
    if unlocked is None:
        return ["A search found no way to meet these criteria at this size either. Loosen them, or enlarge the level."]
    in_the_way = cells_of(view.locks & (unlocked != level.tiles))
    if not in_the_way:  # The first search was only unlucky.
        return []
    named = " and ".join(tile_text(level.facts, level.tiles, cell) for cell in in_the_way[:NAMED_LOCKS])
    if len(in_the_way) > NAMED_LOCKS:
        named += f" and {len(in_the_way) - NAMED_LOCKS} more"
    return [f"The locks are in the way: a search finishes the level only without them. Unlock {named}."]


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
