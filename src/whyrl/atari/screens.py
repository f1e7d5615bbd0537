"""The raw screens behind an Atari state, as colour numbers: how they are preprocessed, and how an episode keeps them.

A *frame* is what one step adds to the stack: two screens, in the order shown. A state is packed as its frames, oldest
first, so that any slice of an episode stands alone. Neighbouring states repeat frames, which an `.npz` compresses away.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import SIZE, Pipeline

SCREENS = "screens"  # Their name among an episode's extras.
COLUMNS, MOST_ROWS, COLOURS = 160, 300, 256
UNKNOWN = 255  # The emulator's colour numbers are even, so this one is free.
DAMAGED = "The episode's raw screens are damaged. Record it again."
GREY = np.array([0.2989, 0.587, 0.114])  # The emulator's weights.


def greys(palette: np.ndarray) -> np.ndarray:
    return np.rint(palette @ GREY).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Frame:
    screens: np.ndarray  # (2, rows, columns)
    palette: np.ndarray  # (256, 3), right for the colours in these screens.

    def colours(self) -> np.ndarray:
        """The colour maximum of the two screens; one alone drops bullets and ghosts."""
        first, second = (cv2.applyColorMap(screen, self.palette[:, None]) for screen in self.screens)
        return cv2.max(first, second)

    def preprocessed(self, pipeline: Pipeline) -> np.ndarray:
        if pipeline == "grey-resize":
            return _resize(cv2.cvtColor(self.colours(), cv2.COLOR_RGB2GRAY))
        if pipeline == "resize-grey":
            return cv2.cvtColor(_resize(self.colours()), cv2.COLOR_RGB2GRAY)
        shades = greys(self.palette)
        first, second = (cv2.LUT(screen, shades) for screen in self.screens)
        if pipeline == "emulator-grey":
            return _resize(np.maximum(first, second))
        return np.maximum(_resize(first, cv2.INTER_LINEAR), _resize(second, cv2.INTER_LINEAR))

    @cached_property
    def packed(self) -> bytes:
        """The colours in use, how each row of the first screen differs from the one above, and the second from it."""
        first, changes = self.screens[0], self.screens.copy()
        changes[0, 1:] ^= first[:-1]
        changes[1] ^= first
        counts = cv2.calcHist([self.screens.reshape(-1, COLUMNS)], [0], None, [COLOURS], [0, COLOURS])
        palette = self.palette * (counts.reshape(COLOURS, 1) > 0)
        packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
        packed = packer.compress(palette.tobytes() + changes.tobytes()) + packer.flush()
        return len(packed).to_bytes(4, "little") + packed

    @staticmethod
    def unpack(packed: bytes) -> "Frame":
        data = _inflated(packed, 3 * COLOURS + 2 * MOST_ROWS * COLUMNS)
        if len(data) <= 3 * COLOURS or (len(data) - 3 * COLOURS) % (2 * COLUMNS):
            raise WhyrlError(DAMAGED)
        palette, changes = data[: 3 * COLOURS].reshape(COLOURS, 3), data[3 * COLOURS :].reshape(2, -1, COLUMNS)
        first = np.bitwise_xor.accumulate(changes[0].view(np.uint64)).view(np.uint8)
        return Frame(np.stack([first, first ^ changes[1]]), palette.copy())


def _inflated(packed: bytes, most: int) -> np.ndarray:
    try:
        return np.frombuffer(zlib.decompressobj().decompress(packed[4:], most), np.uint8)
    except zlib.error as error:
        raise WhyrlError(DAMAGED) from error


def _resize(screen: np.ndarray, interpolation: int = cv2.INTER_AREA) -> np.ndarray:
    return cv2.resize(screen, (SIZE, SIZE), interpolation=interpolation)


def frames_of(state: bytes) -> list[bytes]:
    """A packed state's packed frames."""
    frames, start = [], 0
    while start < len(state):
        stop = start + 4 + int.from_bytes(state[start : start + 4], "little")
        frames.append(state[start:stop])
        start = stop
    return frames


@dataclass(frozen=True)
class Film:
    """The frames behind some states, each once and in order."""

    frames: Sequence[bytes]
    stacks: np.ndarray  # (states, stack): the frames of each state, or -1 where the stack still starts black.

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, number: int) -> Frame:
        return Frame.unpack(self.frames[number])

    @cached_property
    def palette(self) -> np.ndarray:
        """Every colour that it uses."""
        palette = np.zeros(3 * COLOURS, np.uint8)
        for packed in self.frames:
            own = _inflated(packed, 3 * COLOURS)
            palette[: len(own)] |= own
        return palette.reshape(COLOURS, 3)

    @staticmethod
    def of(states: Sequence[bytes], stack: int) -> "Film":
        frames: list[bytes] = []
        stacks = np.full((len(states), stack), -1)
        for t, state in enumerate(states):
            own = frames_of(state)[-stack:]
            follows = len(own) > 1 and frames[1 - len(own) :] == own[:-1]
            frames += own[-1:] if follows else own
            stacks[t, stack - len(own) :] = range(len(frames) - len(own), len(frames))
        return Film(frames, stacks)
