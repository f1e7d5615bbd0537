"""Many levels under design at once: the state that both environments and the trainer share."""

from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, positive_number, whole_number
from whyrl.levels.game import size_text
from whyrl.levels.level import Level
from whyrl.levels.measure import Meter
from whyrl.levels.representation import Representation
from whyrl.levels.stepping import play
from whyrl.levels.walks import walled

MAX_CELLS = 2**24  # Over all boards.


class LevelBatch:
    """`change_percentage` is the share of a board's tiles that an episode may change. It always allows one."""

    def __init__(self, view: Representation, count: int, change_percentage: float) -> None:
        self.view, self.rules = view, view.rules
        facts, (rows, columns) = self.rules.facts, self.rules.size
        whole_number(f"The number of {size_text(self.rules.size)} boards", count, 1, MAX_CELLS // (rows * columns))
        if change_percentage != 0:
            positive_number("change_percentage", change_percentage)
        self.change_percentage = min(float(change_percentage), 1)
        self.max_changes = max(1, int(self.change_percentage * columns * rows))
        self.max_steps = self.max_changes * rows * columns
        self._grids = walled(np.zeros((count, rows, columns), np.int8))
        self._pitch = columns + 2
        self._meter = Meter(self.rules)
        self._tile_count = len(facts.tiles)
        self.positions: np.ndarray = np.zeros((count, 2), np.int64)
        self.stats = np.zeros((count, len(facts.stats)), np.int64)
        self.goals = self.rules.goal_ranges(self.stats)
        self.changes, self.steps = np.zeros(count, np.int64), np.zeros(count, np.int64)

    @property
    def tiles(self) -> np.ndarray:
        return self._grids.reshape(len(self._grids), -1, self._pitch)[:, 1:-1, 1:-1]

    def random_tiles(self, count: int, rng: np.random.Generator, *, first: bool = False) -> np.ndarray:
        """Levels to start from. In an environment's `first` episode the share of floor never varies."""
        game, shape = self.rules.facts, (count, *self.rules.size)
        if game.varied_start and not first:
            return rng.random(shape) > rng.random((count, 1, 1))
        return game.random_tiles(shape, rng)

    def start(self, which: np.ndarray, tiles: np.ndarray, rng: np.random.Generator) -> None:
        """Begin episodes on the boards numbered `which`, with the agent on a random cell."""
        self.tiles[which] = tiles
        self.positions[which] = rng.integers(self.rules.size, size=(len(which), 2))
        self.stats[which] = self._meter.statistics(self.tiles[which])
        self.goals[which] = self.rules.goal_ranges(self.stats[which])
        self.changes[which] = self.steps[which] = 0

    def step(self, actions: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rewards, which boards are solved, and which have run out of changes or steps."""
        count = len(self.view.action_names)
        well_formed = actions.shape == self.steps.shape and actions.dtype.kind in "iu"
        if not well_formed or actions.min() < 0 or actions.max() >= count:
            raise WhyrlError(
                f"Each of the {len(self.steps)} actions must be a whole number from 0 to {count - 1}: {actions}."
            )
        rewards, solved = play(
            self._meter.blocks,
            self.view.acting,
            self._tile_count,
            self._grids,
            self._pitch,
            self.positions,
            self.stats,
            actions.astype(np.int64),
            self.rules.reward_table,
            self.goals,
            self.changes,
        )
        self.steps += 1
        if self.view.representation == "narrow":
            self.positions = rng.integers(self.rules.size, size=self.positions.shape)
        return rewards, solved, ~solved & ((self.changes >= self.max_changes) | (self.steps >= self.max_steps))

    def solved(self) -> np.ndarray:
        return np.asarray(((self.stats >= self.goals[..., 0]) & (self.stats <= self.goals[..., 1])).all(1))

    def observe(self, which: Any = slice(None)) -> np.ndarray:
        return self.view.observe(self.tiles[which], self.positions[which], self.goals[which])

    def look(self, which: Any = slice(None)) -> tuple[np.ndarray, np.ndarray | None]:
        """The observations, and the masks of allowed actions."""
        observations = self.observe(which)
        return observations, self.view.masks(self.tiles[which], self.positions[which], observations)

    def shortfalls(self) -> np.ndarray:
        """How far each board is from its goal, as `Goal` counts it."""
        return self.view.goal.shortfall(self.stats, self.goals)

    def level(self, n: int) -> Level:
        return Level(self.rules.game, self.tiles[n], None if self.view.wide else self.positions[n])
