"""What the page sends: a level, with the designer's locks and criteria. The server itself keeps nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.edits import NO_TILE, decode
from whyrl.levels.games import REPRESENTATIONS
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation


@dataclass
class Draft:
    view: Representation
    level: Level
    locks: np.ndarray

    @classmethod
    def read(cls, view: Representation, data: Any, criteria: Any = None) -> "Draft":
        if not isinstance(data, dict) or not isinstance(criteria or {}, dict):
            raise WhyrlError(
                'A level is sent as {"tiles": rows of ids, "position": [row, column]}, and criteria by name.'
            )
        level = Level(view.rules.game, data.get("tiles"), None if view.wide else data.get("position"))
        view, cells = view.for_level(level), data.get("locks", [])
        if not isinstance(cells, list) or not all(
            isinstance(cell, int) and 0 <= cell < level.tiles.size for cell in cells
        ):
            raise WhyrlError(f"locks must be a list of cell numbers below {level.tiles.size}.")
        locks = np.isin(np.arange(level.tiles.size), cells).reshape(level.tiles.shape)
        return cls(
            replace(view, rules=view.rules.adjusted(criteria)), level if view.wide else view.placed(level), locks
        )

    def effect(self, action: int) -> tuple[tuple[int, int], int]:
        """Where the action leaves the agent, and the tile that it writes there, if any."""
        kind, tiles = REPRESENTATIONS.index(self.view.representation), len(self.view.rules.facts.tiles)
        (row, column), (rows, columns) = self.level.position or (0, 0), self.level.tiles.shape
        row, column, tile = decode(kind, action, row, column, rows, columns, tiles)
        return (row, column), tile

    def changes(self, action: int) -> bool:
        cell, tile = self.effect(action)
        return tile not in (NO_TILE, self.level.tiles[cell])

    @cached_property
    def forbidden(self) -> list[int]:
        """The actions that would change a locked tile."""
        actions = range(len(self.view.action_names)) if self.locks.any() else ()
        return [action for action in actions if self.locks[self.effect(action)[0]] and self.changes(action)]


def as_data(level: Level) -> dict[str, Any]:
    return {"tiles": level.tiles.tolist(), "position": level.position}
