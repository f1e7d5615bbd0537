"""The levels that a controllable generator practises on."""

import numpy as np

from whyrl.levels.game import EMPTY, WALL, Game, Size
from whyrl.levels.goal import Goal
from whyrl.levels.overlays import observe
from whyrl.levels.scope import Scope

REPAIRS = 0.35  # The chance that a level just finished is damaged and set again.
USUAL_STARTS = 0.6  # The share of new levels with the game's own mix of tiles. The rest range from blank to dense.
LOCKS_IN_REPAIRS, LOCKS_IN_NEW_LEVELS = 0.5, 0.15
MOST_LOCKED = 0.4
DAMAGES = 40  # Random edits, from which a fault to lock is chosen.


class Drill:
    """Boards of one size, each with its own criteria and locks. One that is over starts again at once."""

    def __init__(self, scope: Scope, size: Size, count: int, locked_faults: float, rng: np.random.Generator) -> None:
        self.scope, self.size, self.rng, self.game = scope, size, rng, scope.brief.facts
        self.locked_faults = locked_faults
        self.tiles, self.locks = np.zeros((count, *size), np.int8), np.zeros((count, *size), bool)
        self.stats = np.zeros((count, len(self.game.stats)), np.int64)
        self.goals = [Goal(scope.brief)] * count
        self.shortfalls, self.changes = np.zeros(count), np.zeros(count, int)
        for board in range(count):
            self._start(board, repair=False)

    def observe(self) -> np.ndarray:
        return observe(self.game, self.tiles, self.locks, self.stats, np.stack([goal.ranges for goal in self.goals]))

    def try_edits(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For actions `(boards, tries)`, the statistics and the shortfall that each would leave."""
        cells, new = np.divmod(actions[..., None], len(self.game.tiles))
        stats = [goal.after(self.tiles[n], self.stats[n], cells[n], new[n]) for n, goal in enumerate(self.goals)]
        return np.stack(stats), np.stack([goal.shortfall(own) for goal, own in zip(self.goals, stats, strict=True)])

    def step(self, actions: np.ndarray, stats: np.ndarray, shortfalls: np.ndarray) -> np.ndarray:
        """Make one edit on each board, with what `try_edits` found for it. Returns which boards are over."""
        cells, new = np.divmod(actions, len(self.game.tiles))
        self.tiles.reshape(len(cells), -1)[np.arange(len(cells)), cells] = new
        self.stats, self.shortfalls = stats.copy(), shortfalls.copy()
        self.changes += 1
        over: np.ndarray = (shortfalls == 0) | (self.changes >= self.tiles[0].size)
        for board in np.flatnonzero(over).tolist():
            self._start(board, repair=shortfalls[board] == 0 and self.rng.random() < REPAIRS)
        return over

    def _start(self, board: int, *, repair: bool) -> None:
        if repair and self.locked_faults and self.rng.random() < self.locked_faults and self._lock_a_fault(board):
            return
        rng, tiles = self.rng, self.tiles[board]
        for _ in range(100):  # Until there is something to do.
            if repair:
                count = rng.integers(1, 4)
                tiles.flat[rng.integers(tiles.size, size=count)] = rng.integers(len(self.game.tiles), size=count)
            else:
                tiles[:] = _new_level(self.game, self.size, rng)
            if not repair or rng.random() < 0.2:
                self.goals[board] = Goal(self.scope.draw(self.size, rng))
            self.stats[board] = self.goals[board].statistics(tiles)
            self.shortfalls[board] = self.goals[board].shortfall(self.stats[board])
            if self.shortfalls[board]:
                break
        locked = rng.random() < (LOCKS_IN_REPAIRS if repair else LOCKS_IN_NEW_LEVELS)
        self.locks[board] = _new_locks(tiles, rng) if locked else False
        self.changes[board] = 0

    def _lock_a_fault(self, board: int) -> bool:
        """Damage a finished level with one tile and lock it, so that the rest must give way. False if none harms it.

        Each criterion is as likely to be broken as any other, or rare faults would hardly ever be practised.
        """
        rng, tiles, goal = self.rng, self.tiles[board], self.goals[board]
        cells, new = rng.integers((tiles.size, len(self.game.tiles)), size=(DAMAGES, 2)).T
        stats = goal.after(tiles, self.stats[board], cells[:, None], new[:, None])
        unmet = goal.distances(stats) > 0
        faults = np.where(unmet.any(1), unmet.argmax(1), -1)  # The first, as later ones may only wait for it.
        if faults.max() < 0:
            return False
        chosen = rng.choice(np.flatnonzero(faults == rng.choice(np.unique(faults[faults >= 0]))))
        tiles.flat[cells[chosen]] = new[chosen]
        self.locks[board] = _new_locks(tiles, rng) & (tiles <= WALL)
        self.locks[board].flat[cells[chosen]] = True
        self.stats[board], self.shortfalls[board], self.changes[board] = stats[chosen], goal.shortfall(stats[chosen]), 0
        return True


def _new_level(game: Game, size: Size, rng: np.random.Generator) -> np.ndarray:
    shares = np.array(game.start)
    if rng.random() > USUAL_STARTS or game.varied_start:
        things = shares[WALL + 1 :] * rng.choice([0, rng.random()])
        walls = 0 if rng.random() < 0.15 else rng.random() * min(1, 2 * shares[WALL])
        shares[WALL + 1 :] = things
        shares[[EMPTY, WALL]] = (1 - things.sum()) * np.array([1 - walls, walls])
    return np.searchsorted(np.cumsum(shares[:-1]), rng.random(size))


def _new_locks(tiles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Scattered floor and wall, and at most one of each other tile, since two locked keys could never be mended."""
    locks: np.ndarray = (rng.random(tiles.shape) < rng.random() * MOST_LOCKED) & (tiles <= WALL)
    for tile in np.unique(tiles[tiles > WALL]):
        if rng.random() < 0.4:
            locks.flat[rng.choice(np.flatnonzero(tiles == tile))] = True
    return locks
