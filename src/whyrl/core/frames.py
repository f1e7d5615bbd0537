"""Colour frames, kept compressed: 10,000 Atari screens take 1 GB raw and about 30 MB here."""

import zlib
from dataclasses import dataclass, field
from math import prod

import numpy as np

from whyrl.core.errors import WhyrlError


@dataclass(eq=False)
class Frames:
    shape: tuple[int, ...]
    packed: list[bytes] = field(default_factory=list, repr=False)

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, step: int) -> np.ndarray:
        data = zlib.decompressobj().decompress(self.packed[step], prod(self.shape))
        return np.frombuffer(data, np.uint8).reshape(self.shape)

    def append(self, frame: np.ndarray) -> None:
        if frame.shape != self.shape:
            raise WhyrlError(f"The environment drew a {frame.shape} frame after a {self.shape} one. They must match.")
        self.packed.append(zlib.compress(np.ascontiguousarray(frame, np.uint8).data, 1))
