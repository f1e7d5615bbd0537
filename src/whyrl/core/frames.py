"""Pictures, kept compressed: 10,000 Atari screens take 1 GB raw and about 30 MB here."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from typing import overload

import numpy as np

from whyrl.core.errors import WhyrlError


@dataclass(eq=False)
class Frames:
    """A list of byte arrays of one shape."""

    shape: tuple[int, ...]
    packed: list[bytes] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self.packed)

    @overload
    def __getitem__(self, steps: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, steps: slice) -> "Frames": ...
    def __getitem__(self, steps: int | slice) -> "np.ndarray | Frames":
        if isinstance(steps, slice):
            return Frames(self.shape, self.packed[steps])
        data = zlib.decompressobj().decompress(self.packed[steps], prod(self.shape))
        return np.frombuffer(data, np.uint8).reshape(self.shape)

    def append(self, frame: np.ndarray) -> None:
        if frame.shape != self.shape:
            raise WhyrlError(f"A frame of shape {frame.shape} follows one of {self.shape}. They must match.")
        self.packed.append(zlib.compress(np.ascontiguousarray(frame, np.uint8).data, 1))

    def unpacked(self) -> np.ndarray:
        return np.fromiter((self[step] for step in range(len(self))), (np.uint8, self.shape), len(self))


def colour_frames(pictures: Iterable[np.ndarray]) -> Frames | None:
    """The user's own pictures, grey, RGB or RGBA, as RGB."""
    frames = None
    for picture in map(np.asarray, pictures):
        channels = picture.shape[2] if picture.ndim == 3 else 1
        if picture.dtype != np.uint8 or picture.ndim not in (2, 3) or channels not in (1, 3, 4):
            raise WhyrlError(
                f"A frame is {picture.dtype} of shape {picture.shape}. Frames are uint8 (rows, columns, 3), "
                "from 0 to 255: convert them first."
            )
        colour = as_rgb(picture)
        frames = frames or Frames(colour.shape)
        frames.append(colour)
    return frames


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """From grey, RGB or RGBA."""
    return np.broadcast_to(np.atleast_3d(picture)[..., :3], (*picture.shape[:2], 3))
