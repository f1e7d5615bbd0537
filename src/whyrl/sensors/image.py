"""Pixels."""

from dataclasses import dataclass

import numpy as np

from whyrl.sensors.spatial import Spatial

LARGEST_GRID = 32  # Rows or columns. Anything larger is an image.
LARGEST_CODE = 31  # Whole numbers up to this name things. Above it, they are brightness.


@dataclass(frozen=True)
class Image(Spatial):
    kind = "image"
    unit = "pixel"
    reasoning_method = "objects"
    fine_grained = True

    def holds_bytes(self, raw: np.ndarray) -> bool:
        top = raw.max()
        if raw.dtype == np.uint8:
            return bool(top > 1)
        if not LARGEST_CODE < top <= 255 or raw.min() < 0:
            return False
        return min(self.map_shape) > LARGEST_GRID or not (raw % 1).any()

    def holds_fractions(self, raw: np.ndarray) -> bool:
        return raw.dtype.kind == "f" and bool(raw.min() >= 0 and 0 < raw.max() <= 1)
