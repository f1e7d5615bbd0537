"""What the page sends: a level, with the designer's locks and criteria. The server itself keeps nothing of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.levels.brief import Brief
from whyrl.levels.game import Cell, Game
from whyrl.levels.goal import pinned
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation
from whyrl.levels.stepping import NO_TILE, decode
from whyrl.sensors import Tiles
from whyrl.studio.catalogue import view_of

Data = dict[str, Any]
MAPS = ("forecast", "action-based", "reward-based")
MOST_HIDDEN = 40 * 40  # Tiles. The action-based map shows the agent the whole level again for each one.


def own_brief(game: Game, agent: Agent | None) -> Brief:
    """What holds until the designer changes it. Here a level is finished only when the checklist says so."""
    return replace(view_of(agent).rules, goal="criteria") if agent else Brief(game)


@dataclass
class Draft:
    agent: Agent | None
    level: Level
    locks: np.ndarray
    brief: Brief
    pinned: Data  # The criteria that were worked out from this level, such as Binary's 20 more steps of path.

    @classmethod
    def read(cls, game: Game, agent: Agent | None, data: Data) -> "Draft":
        given = data.get("level")
        if not isinstance(given, dict):
            raise WhyrlError('A level is sent as {"tiles": rows of ids, "position": [row, column], "locks": cells}.')
        level, cells = Level(game, given.get("tiles"), given.get("position")), given.get("locks", [])
        if not isinstance(cells, list) or not all(type(c) is int and 0 <= c < level.tiles.size for c in cells):
            raise WhyrlError(f"locks must be a list of cell numbers below {level.tiles.size}.")
        locks = np.zeros(level.tiles.shape, bool)
        locks.flat[cells] = True
        asked = own_brief(game, agent).resized(level.tiles.shape).adjusted(data.get("criteria"))
        brief = pinned(asked, level.tiles)
        if agent and view_of(agent).wide:
            level.position = None
        elif agent:
            level = view_of(agent).placed(level)
        return cls(agent, level, locks, brief, {name: brief.ranges[name] for name in asked.gains})

    @property
    def generator(self) -> Agent:
        if self.agent is None:
            raise WhyrlError("No agent is chosen. Choose one above the board.")
        return self.agent

    @cached_property
    def view(self) -> Representation:
        """How the agent sees this level, with its criteria and locks."""
        return replace(view_of(self.generator).for_level(self.level), rules=self.brief).asked(locks=self.locks)

    @property
    def maps(self) -> list[str]:
        """Those that are quick enough. An agent with a window sees no more of a larger level, but any other does."""
        too_slow = self.agent and view_of(self.agent).wide and self.level.tiles.size > MOST_HIDDEN
        return [name for name in MAPS if not (too_slow and name == "action-based")]

    def episode(self) -> Episode:
        return Tiles.of(self.view).episode([self.level])

    def effect(self, action: int) -> tuple[Cell, int]:
        """Where the action leaves the agent, and the tile that it writes there, if any."""
        (row, column), (rows, columns) = self.level.position or (0, 0), self.level.tiles.shape
        row, column, tile = decode(self.view.acting, action, row, column, rows, columns, len(self.brief.facts.tiles))
        return (row, column), tile

    def changes(self, action: int) -> bool:
        cell, tile = self.effect(action)
        return tile not in (NO_TILE, self.level.tiles[cell])

    def at(self, level: Level) -> "Draft":
        """The same request, at another level of the run."""
        later = replace(self, level=level)
        later.view = self.view
        return later


def as_data(level: Level) -> Data:
    return {"tiles": level.tiles.tolist(), "position": level.position}
