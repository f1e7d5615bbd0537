"""Let an agent work on many levels at once, for statistics."""

from collections import deque
from collections.abc import Callable
from itertools import islice

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.levels.batch import LevelBatch
from whyrl.play.loops import Loops
from whyrl.play.rollout import Habit, Result, Sight, rollout
from whyrl.sensors import Tiles

OnEdit = Callable[[np.ndarray, np.ndarray], None]  # Gets the levels about to change, and which of their cells did.


class Playout:
    """A batch of levels as a world, and how each has turned out."""

    def __init__(self, boards: LevelBatch, rng: np.random.Generator, on_edit: OnEdit | None, *, greedy: bool) -> None:
        count = len(boards.tiles)
        self.solved = np.zeros(count, bool)
        self.tiles = boards.tiles.copy()  # The last levels.
        self.edited = np.zeros(boards.tiles.shape, bool)  # The cells that were ever changed.
        self.first_edit = np.full(count, -1)  # The first of them, in reading order's numbers.
        self._boards, self._rng, self._on_edit, self._live = boards, rng, on_edit, np.arange(count)
        self._loops = [Loops(boards.view.representation) for _ in range(count)] if greedy else []

    def observe(self) -> Sight:
        observations, masks = self._boards.look(self._live)
        return Sight({ONLY: observations}, masks)

    def step(self, actions: np.ndarray) -> Result:
        boards, live = self._boards, self._live
        everyones = np.zeros(len(boards.tiles), np.int64)
        everyones[live] = actions
        rewards, solved, spent = (part[live] for part in boards.step(everyones, self._rng))
        changed = boards.tiles[live] != self.tiles[live]
        edits = changed.any((1, 2))
        if self._on_edit and edits.any():
            self._on_edit(self.tiles[live][edits], changed[edits])
        self.tiles[live], self.solved[live] = boards.tiles[live], solved
        self.edited[live] |= changed
        first = edits & (self.first_edit[live] < 0)
        self.first_edit[live[first]] = changed.reshape(len(live), -1)[first].argmax(1)
        ends = solved | spent
        if self._loops:
            ends |= [self._loops[n].closed_by(boards.tiles[n], tuple(boards.positions[n])) for n in live]
        self._live = live[~ends]
        return Result(rewards, ends, ~ends)


def play_out(
    agent: Agent,
    boards: LevelBatch,
    rng: np.random.Generator,
    *,
    greedy: bool = False,
    steps: int | None = None,
    on_edit: OnEdit | None = None,
) -> Playout:
    """Play every board to its end, or for so many `steps`."""
    player, _ = agent.meet(Tiles.of(boards.view).episode([boards.level(0)]))
    playout = Playout(boards, rng, on_edit, greedy=greedy)
    habit = Habit(player.actions, rng, greedy, epsilon=0)
    deque(islice(rollout(player, playout, habit), steps or boards.max_steps), maxlen=0)
    return playout
