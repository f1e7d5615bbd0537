"""Numbers that need only maps. NaN stands for undefined, and is never averaged."""

import numpy as np
from scipy.stats import rankdata

from whyrl.core.errors import require


def is_flat(maps: np.ndarray) -> np.ndarray:
    """An empty or constant map ranks nothing."""
    return np.asarray(np.ptp(maps.reshape(len(maps), -1), axis=1) == 0)


def selectivity(maps: np.ndarray, mass: float = 0.9) -> np.ndarray:
    """The share of cells that holds `mass` of each map's absolute total."""
    totals = np.sort(np.abs(maps).reshape(len(maps), -1))[:, ::-1].cumsum(1, dtype=float)
    needed = (totals < mass * totals[:, -1:] * (1 - 1e-9)).sum(1) + 1
    return np.where(is_flat(maps), np.nan, needed / totals.shape[1])


def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's, for each pair of maps."""
    x, y = (maps.reshape(len(maps), -1).astype(float) for maps in (a, b))
    x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    spread = np.sqrt((x * x).sum(1) * (y * y).sum(1))
    return np.asarray((x * y).sum(1) / np.where(is_flat(a) | is_flat(b), np.nan, spread))


class Likeness:
    """Spearman, SSIM and HOG similarity to some reference maps, as Huber, Limmer and André (2022) take them.

    Maps are scaled to [0, 1], and a map's inverse counts as alike too.
    """

    def __init__(self, maps: np.ndarray) -> None:
        self.ssim = require("skimage.metrics", "evaluate").structural_similarity
        self.hog = require("skimage.feature", "evaluate").hog
        self.maps = _unit(maps)
        self.features = self._features(self.maps)

    def __call__(self, others: np.ndarray) -> dict[str, np.ndarray]:
        others = _unit(others)
        found = {name: correlation(self.features[name], features) for name, features in self._features(others).items()}
        found["spearman"] = np.abs(found["spearman"])
        if others[0].size >= 7:  # SSIM's window.
            pairs = zip(self.maps, others, strict=True)
            found["ssim"] = np.array(
                [max(self.ssim(a.ravel(), c.ravel(), data_range=1) for c in (b, 1 - b)) for a, b in pairs]
            )
        return {name: np.where(is_flat(self.maps) | is_flat(others), np.nan, values) for name, values in found.items()}

    def _features(self, maps: np.ndarray) -> dict[str, np.ndarray]:
        features = {"spearman": rankdata(maps.reshape(len(maps), -1), axis=1)}
        if maps.ndim == 3 and min(maps.shape[1:]) >= 3:  # HOG ignores a gradient's sign, so an inverse looks the same.
            block = min(3, min(maps.shape[1:]) // 3)
            features["hog"] = np.stack(
                [self.hog(m, pixels_per_cell=(3, 3), cells_per_block=(block, block)) for m in maps]
            )
        return features


def _unit(maps: np.ndarray) -> np.ndarray:
    flat = maps.reshape(len(maps), -1).astype(float)
    spread = np.ptp(flat, axis=1, keepdims=True)
    return ((flat - flat.min(1, keepdims=True)) / np.where(spread, spread, 1)).reshape(maps.shape)
