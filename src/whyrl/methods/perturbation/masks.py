"""Sets of perturbations. Each blends a window of the input towards a fill: x + weight (fill - x)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F

BLOCK_FLOATS = 2**21
BLOCK_MASKS = 1024


@dataclass(frozen=True)
class Block:
    corners: np.ndarray  # (masks, 2): each window's top left cell.
    weights: np.ndarray  # (masks, rows, columns)


@dataclass(frozen=True)
class Masks:
    """Made a block at a time, so that memory does not grow with their number."""

    grid: tuple[int, int]

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def window(self) -> tuple[int, int]:
        raise NotImplementedError

    def make(self, numbers: np.ndarray) -> Block:
        raise NotImplementedError

    def blocks(self) -> Iterator[Block]:
        size = max(1, min(BLOCK_MASKS, BLOCK_FLOATS // (self.window[0] * self.window[1])))
        return (_block(self, start, min(start + size, len(self))) for start in range(0, len(self), size))


@lru_cache(maxsize=12)
def _block(masks: Masks, start: int, stop: int) -> Block:
    return masks.make(np.arange(start, stop))


@dataclass(frozen=True)
class Lattice(Masks):
    """One mask at every `stride`-th row and column."""

    stride: int

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.grid[0] // self.stride), -(-self.grid[1] // self.stride)

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def reach(self) -> int:
        """How far a window extends above and left of its lattice point."""
        return 0

    def weights(self, rows: np.ndarray, columns: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The masks at `points` `(masks, 2)`, over `rows` `(masks, h, 1)` and `columns` `(masks, 1, w)`."""
        raise NotImplementedError

    def make(self, numbers: np.ndarray) -> Block:
        points = np.stack(np.divmod(numbers, self.shape[1]), 1) * self.stride
        corners = (points - self.reach).clip(0, np.subtract(self.grid, self.window))
        rows = corners[:, :1, None] + np.arange(self.window[0])[:, None]
        columns = corners[:, 1:, None] + np.arange(self.window[1])
        return Block(corners, np.ascontiguousarray(self.weights(rows, columns, points), np.float32))


@dataclass(frozen=True)
class Patches(Lattice):
    """Squares that tile the grid."""

    @property
    def window(self) -> tuple[int, int]:
        return min(self.stride, self.grid[0]), min(self.stride, self.grid[1])

    def weights(self, rows: np.ndarray, columns: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.asarray((rows >= points[:, :1, None]) & (columns >= points[:, 1:, None]))

    def enlarge(self, scores: np.ndarray) -> np.ndarray:
        maps = scores.reshape(-1, *self.shape).repeat(self.window[0], 1).repeat(self.window[1], 2)
        return maps[:, : self.grid[0], : self.grid[1]]


@dataclass(frozen=True)
class Discs(Lattice):
    radius: float

    @property
    def reach(self) -> int:
        return int(self.radius)

    @property
    def window(self) -> tuple[int, int]:
        return min(2 * self.reach + 1, self.grid[0]), min(2 * self.reach + 1, self.grid[1])

    def weights(self, rows: np.ndarray, columns: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.asarray((rows - points[:, :1, None]) ** 2 + (columns - points[:, 1:, None]) ** 2 <= self.radius**2)

    def enlarge(self, scores: np.ndarray) -> np.ndarray:
        """Bilinear, with each score exactly on the centre of its mask."""
        down, across = (_interpolation(size, self.stride) for size in self.grid)
        return np.asarray(down @ scores.reshape(-1, *self.shape) @ across.T)


@dataclass(frozen=True)
class Gaussians(Discs):
    """Greydanus et al.'s masks: a cell and its four neighbours, blurred by `radius` and scaled to a peak of 1."""

    @property
    def reach(self) -> int:
        return _cutoff(self.radius) + 1

    @cached_property
    def _spreads(self) -> list[np.ndarray]:
        return [np.pad(gaussian(size, self.radius), ((0, 0), (1, 1))) for size in self.grid]

    def weights(self, rows: np.ndarray, columns: np.ndarray, points: np.ndarray) -> np.ndarray:
        down, across = self._spreads
        y, x = points[:, :1, None] + 1, points[:, 1:, None] + 1
        upright = (down[rows, y - 1] + down[rows, y] + down[rows, y + 1]) * across[columns, x]
        cross = upright + down[rows, y] * (across[columns, x - 1] + across[columns, x + 1])
        return np.asarray(cross / cross.max((1, 2), keepdims=True))


@dataclass(frozen=True)
class Random(Masks):
    """RISE's masks: a coarse random grid, enlarged and shifted. Without `coarse`, each cell is drawn alone."""

    count: int
    coarse: int | None
    keep: float
    seed: int

    def __len__(self) -> int:
        return self.count

    @property
    def window(self) -> tuple[int, int]:
        return self.grid

    def make(self, numbers: np.ndarray) -> Block:
        rng, (rows, columns) = np.random.default_rng([self.seed, numbers[0]]), self.grid
        kept = (rng.random((len(numbers), *([self.coarse] * 2 if self.coarse else self.grid))) < self.keep).astype("f4")
        if self.coarse:
            cell = [-(-size // self.coarse) for size in self.grid]
            size = [(self.coarse + 1) * side for side in cell]
            large = F.interpolate(torch.from_numpy(kept)[None], size, mode="bilinear")[0].numpy()
            shifts = rng.integers(cell, size=(len(numbers), 2))
            kept = np.stack([mask[y : y + rows, x : x + columns] for mask, (y, x) in zip(large, shifts, strict=True)])
        return Block(np.zeros((len(numbers), 2), np.int64), 1 - kept)


def _cutoff(sigma: float) -> int:
    return int(4 * sigma + 0.5)


@lru_cache(maxsize=16)
def gaussian(size: int, sigma: float) -> np.ndarray:
    """A Gaussian blur along one axis as a matrix, with SciPy's cut-off and mirrored edges."""
    return cv2.GaussianBlur(np.eye(size), (1, 2 * _cutoff(sigma) + 1), 0, sigmaY=sigma, borderType=cv2.BORDER_REFLECT)


@lru_cache(maxsize=16)
def _interpolation(size: int, stride: int) -> np.ndarray:
    points = np.arange(0, size, stride)
    return np.stack([np.interp(np.arange(size), points, unit) for unit in np.eye(len(points))], 1)
