"""Arrays for a page, in blocks of steps that are deflated apart, so that the page unpacks only what it shows."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import cv2
import numpy as np

BLOCK = 32  # Steps.
MAP_BYTES = 1600  # For one map of an image at one step. Dense maps are rounded more coarsely to stay near it.
FRAME_BYTES = 8000  # Frames that take more, as renders of 3D scenes do, are stored as JPEG.
LEVELS = (127, 63, 31, 15, 7)


@dataclass
class Series:
    """An array for each step, or None where a step has none."""

    at: Callable[[int], np.ndarray | None]
    like: np.ndarray  # One of them.

    def describe(self) -> dict[str, Any]:
        return {"shape": self.like.shape, "type": self.like.dtype.name, "coding": "plain"}

    def until(self, stop: int) -> "Series":
        """The same, with zeros from that step on."""
        return type(self)(lambda step: self.at(step) if step < stop else np.zeros_like(self.like), self.like)

    def pack(self, steps: range) -> bytes:
        """Empty if none of the steps has an array."""
        arrays = [self.at(step) for step in steps]
        if all(array is None for array in arrays):
            return b""
        nothing = np.zeros_like(self.like)
        return self._packed([nothing if array is None else array for array in arrays])

    def _packed(self, arrays: list[np.ndarray]) -> bytes:
        packer = zlib.compressobj(strategy=zlib.Z_RLE)
        return packer.compress(np.stack(arrays).data) + packer.flush()


class Changes(Series):
    """Pictures, as a bit for each pixel that says whether it changed, followed by the new pixels."""

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"coding": "changes"}

    def _packed(self, arrays: list[np.ndarray]) -> bytes:
        flags, values, before = [], [], np.zeros_like(self.like)
        for picture in arrays:
            changed = reduce(cv2.bitwise_or, cv2.split(cv2.bitwise_xor(picture, before))).ravel() > 0
            flags.append(np.packbits(changed).tobytes())
            values.append(picture.reshape(len(changed), -1).compress(changed, 0).tobytes())
            before = picture
        return zlib.compress(b"".join(flags + values))


class Sparse(Series):
    """Maps that are mostly zero, as a bit for each number that says whether it is, followed by the others.

    Each place's steps stand together, since a place changes little from one step to the next.
    """

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"coding": "sparse"}

    def _packed(self, arrays: list[np.ndarray]) -> bytes:
        values = np.stack(arrays, -1).ravel()
        return zlib.compress(np.packbits(values != 0).tobytes() + values.compress(values).tobytes(), 4)


class Photographs(Series):
    """Pictures as JPEG files, after the length of each."""

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"coding": "jpeg"}

    def _packed(self, arrays: list[np.ndarray]) -> bytes:
        colour = (cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) for picture in arrays)
        files = [cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 72])[1].tobytes() for picture in colour]
        return zlib.compress(np.array([len(file) for file in files], "<u4").tobytes() + b"".join(files), 1)


def pictures(at: Callable[[int], np.ndarray | None], count: int) -> Series:
    """Exact, unless that would make the page too large."""
    like = at(0)
    assert like is not None
    exact, sample = Changes(at, like), range(count // 2, min(count, count // 2 + 8))
    large = like.ndim == 3 and len(sample) > 1 and len(exact.pack(sample)) > FRAME_BYTES * len(sample)
    return Photographs(at, like) if large else exact


def rounded(at: Callable[[int, int], np.ndarray], count: int) -> tuple[Series, int]:
    """`at(levels, step)` with the most levels that fit, and their number."""
    samples = [range(start, min(count, start + 16)) for start in range(0, count, max(16, -(-count // 5)))]
    allowed = MAP_BYTES * sum(map(len, samples)) * max(1, 1000 / count)  # A short episode can afford more.
    for levels in LEVELS:
        series = Sparse(lambda step, levels=levels: at(levels, step), at(levels, 0))  # type: ignore[misc]
        if sum(len(series.pack(sample)) for sample in samples) <= allowed:
            break
    return series, levels
