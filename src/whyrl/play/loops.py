"""Greedy play that goes round in circles."""

from typing import Any

import numpy as np


class Loops:
    """Notices when a level agent that always takes its best action can never do anything new again."""

    def __init__(self, representation: str) -> None:
        self._put_at_random = representation == "narrow"
        self._places: dict[bytes, set[Any]] = {}  # Where it has stood on each level.

    def closed_by(self, tiles: np.ndarray, position: Any) -> bool:
        """Give it every state in turn."""
        level = tiles.tobytes()
        if self._put_at_random and level not in self._places:
            self._places.clear()  # Chance may lead elsewhere from an earlier level.
        places = self._places.setdefault(level, set())
        stuck = len(places) == tiles.size if self._put_at_random else position in places
        places.add(position)
        return stuck
