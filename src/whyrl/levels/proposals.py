"""The changes that search tries on a level."""

from typing import Any, NamedTuple

import numpy as np

from whyrl.levels.game import EMPTY, WALL, Game

MOST_TRIED = 2048  # Of each kind of change, at one step.
HEADINGS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


class Changes(NamedTuple):
    """Each row of `cells`, numbered in reading order, gets its row of `new` tiles. Short changes repeat a cell."""

    cells: np.ndarray
    new: np.ndarray

    def take(self, which: Any) -> "Changes":
        return Changes(self.cells[which], self.new[which])

    def made(self, row: Any, tiles: np.ndarray) -> np.ndarray:
        """A copy of the tiles, with one of the changes."""
        changed = tiles.copy()
        changed.flat[self.cells[row]] = self.new[row]
        return changed


class Proposals:
    """Each method lists changes in random order. None of them touches a locked cell."""

    def __init__(self, game: Game, locks: np.ndarray, rng: np.random.Generator) -> None:
        self.twins, self.locks, self.rng = np.array(game.twins), locks.ravel(), rng
        self.free = np.flatnonzero(~self.locks)

    def edits(self, tiles: np.ndarray) -> Changes:
        """Every other tile in every cell. Of tiles that play the same part, such as enemies, one is drawn."""
        kinds = np.unique(self.twins)
        cells, new = np.repeat(self.free, len(kinds)), np.tile(kinds, len(self.free))
        which = self.rng.permutation(np.flatnonzero(self.twins[tiles.ravel()[cells]] != new))[:MOST_TRIED]
        drawn = [self.rng.choice(np.flatnonzero(self.twins == twin)) if twin > WALL else twin for twin in self.twins]
        return Changes(cells[which, None], np.array(drawn)[new[which], None])

    def pairs(self, tiles: np.ndarray) -> Changes:
        """A tile moves by changing places with another, or two are erased. Rare tiles come up as often as others."""
        flat, count = tiles.ravel(), min(len(self.free), MOST_TRIED // 3)
        rarity = 1 / np.bincount(flat[self.free])[flat[self.free]]
        picked = self.rng.choice(self.free, (2 * count, 2), p=rarity / rarity.sum())
        swapped = np.stack([picked[:, 0], self.rng.choice(self.free, 2 * count)], 1)
        cells = np.concatenate([swapped, picked[:count]])
        new = np.concatenate([flat[swapped[:, ::-1]], np.full((count, 2), EMPTY)])
        return Changes(cells, new).take(self.rng.permutation(np.flatnonzero((flat[cells] != new).all(1))))

    def lines(self, tiles: np.ndarray) -> Changes:
        """Straight runs of floor or wall, mostly short, that leave all other tiles as they are."""
        count, longest = min(len(self.free), MOST_TRIED), max(tiles.shape)
        starts = np.stack(np.divmod(self.rng.choice(self.free, count), tiles.shape[1]), 1)
        lengths = 1 + (longest * self.rng.random((count, 1)) ** 2).astype(int)
        along = np.minimum(np.arange(longest), lengths)[..., None] * self.rng.choice(HEADINGS, (count, 1))
        cells = np.ravel_multi_index(tuple((starts[:, None] + along).transpose(2, 0, 1)), tiles.shape, mode="clip")
        old = tiles.ravel()[cells]
        new = np.where(self.locks[cells] | (old > WALL), old, self.rng.choice([EMPTY, WALL], (count, 1)))
        return Changes(cells, new).take((new != old).any(1))
