"""What a level agent will change next."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyrl.agent.player import Player
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError
from whyrl.levels.chain import narrow_visits, turtle_visits
from whyrl.levels.game import Cell
from whyrl.levels.representation import Representation


class Forecast(NamedTuple):
    chances: np.ndarray  # `(rows, columns, tile types)`. They add up to 1, less the chance that nothing ever changes.
    steps: float  # Expected, up to and with that change.
    policy: np.ndarray  # The chance of each action, at each place where the agent could stand.


@dataclass(frozen=True)
class Foresight:
    """A policy is taken to sample its actions, unless `greedy`. Any other agent takes its best one."""

    player: Player
    view: Representation
    greedy: bool = False

    def __post_init__(self) -> None:
        if self.player.agent.memory:
            raise WhyrlError(f"{self.player.agent.name} has a memory, so its next change cannot be solved exactly.")

    def forecast(self, tiles: np.ndarray, position: Cell | None) -> Forecast:
        return self._solved(tiles, position, self._policy_at(tiles, self._places()))

    def revised(self, before: Forecast, tiles: np.ndarray, edited: Cell, position: Cell | None) -> Forecast:
        """`forecast`, for tiles that differ from an earlier one's in one cell. It asks only where that is in sight."""
        places = self._places()
        in_window = self.view.origins_at(places) + edited
        in_sight = ((in_window >= 0) & (in_window < self.view.window)).all(1)
        policy = before.policy.copy()
        policy[in_sight] = self._policy_at(tiles, places[in_sight])
        return self._solved(tiles, position, policy)

    def writes_at(self, levels: np.ndarray, cell: Cell) -> np.ndarray:
        """`(levels, tile types)`: the chance that the very next action writes each tile there, were the agent on it."""
        policy = self._policy(levels, np.tile(cell, (len(levels), 1)))
        if self.view.wide:
            return policy.reshape(*levels.shape, -1)[:, *cell]
        return policy[:, self.view.first_write :]

    def _places(self) -> np.ndarray:
        return np.argwhere(np.ones((1, 1) if self.view.wide else self.view.rules.size, bool))

    def _solved(self, tiles: np.ndarray, position: Cell | None, policy: np.ndarray) -> Forecast:
        if self.view.wide:
            changes = self._changes(tiles, policy)
            total = changes.sum()
            return Forecast(changes / total, 1 / total, policy) if total else Forecast(changes, np.inf, policy)
        assert position is not None
        changes = self._changes(tiles, policy[:, self.view.first_write :])
        if self.view.representation == "turtle":
            moves = policy[:, : self.view.first_write].reshape(*tiles.shape, -1)
            visits = turtle_visits(moves, changes.sum(2), position)
        else:
            visits = narrow_visits(changes.sum(2), position)
        return Forecast(visits[..., None] * changes, float(visits.sum()), policy)

    def _policy_at(self, tiles: np.ndarray, places: np.ndarray) -> np.ndarray:
        return self._policy(np.broadcast_to(tiles, (len(places), *tiles.shape)), places)

    def _policy(self, tiles: np.ndarray, positions: np.ndarray) -> np.ndarray:
        actions, size, parts = self.player.actions, self.player.graph.chunk, []
        for first in range(0, len(tiles), size):
            boards = tiles[first : first + size], positions[first : first + size]
            observations = self.view.observe(*boards)
            masks = self.view.masks(*boards, observations)
            scores = self.player.run({ONLY: observations})[0].astype(float)
            if actions.policy and not self.greedy:
                parts.append(actions.predictions(scores, masks))
            else:
                parts.append((np.arange(actions.size) == actions.best(scores, masks)[:, None]).astype(float))
        return np.concatenate(parts)

    def _changes(self, tiles: np.ndarray, writes: np.ndarray) -> np.ndarray:
        """Writing the tile that is there already changes nothing."""
        writes = writes.reshape(*tiles.shape, -1)
        return np.asarray(writes * (tiles[..., None] != np.arange(writes.shape[2])))
