"""What images and grids share: rows and columns, with any channels before or after them."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Literal, Self

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor

Layout = Literal["channels-first", "channels-last"]
FIRST: Layout = "channels-first"
LAST: Layout = "channels-last"


@dataclass(frozen=True)
class Spatial(Sensor):
    """A further leading axis, such as a stack of colour frames has, counts as more channels."""

    layout: Layout | None = None  # None while nothing has shown it. The network can be run all the same.

    @property
    def has_channels(self) -> bool:
        return len(self.shape) > 2

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        rows, columns = self.shape[-3:-1] if self.layout == LAST else self.shape[-2:]
        return prod(self.shape) // (rows * columns), rows, columns

    def laid_out(self, layout: Layout | None) -> Self:
        return self if layout == self.layout or not self.has_channels else replace(self, layout=layout)

    def as_encoded(self) -> Self:
        """The sensor whose raw states are this one's encoded states."""
        return replace(self, shape=self.encoded_shape, layout=FIRST)

    def encode(self, raw: np.ndarray) -> np.ndarray:
        return super().encode(np.moveaxis(raw, -1, -3) if self.layout == LAST else raw)

    def present(self, encoded: Any) -> Any:
        if self.layout != LAST:
            return super().present(encoded)
        *stack, rows, columns, channels = self.shape
        return encoded.reshape(len(encoded), *stack, channels, rows, columns).movedim(-3, -1).contiguous()

    def check_explainable(self) -> None:
        if self.has_channels and self.layout is None:
            raise WhyrlError(
                f"The states have shape {self.shape}, and neither the network nor the environment shows which axis "
                'is the channels. Load the agent with layout="channels-first" or "channels-last" (--layout).'
            )

    def adopt(self, episode: Episode, name: str) -> Episode:
        """Where the network's layout is known, states in the other one are taken too, if their shape shows it."""
        seen, shape = episode.sensors.get(name), episode.states[name].shape[1:]
        kind = seen if isinstance(seen, Spatial) else self
        if shape == self.shape:
            return episode.sensed_by(name, kind.laid_out(self.layout or kind.layout))
        for layout in (LAST, FIRST) if self.layout and len(shape) > 2 else ():
            other = replace(kind, shape=shape, layout=layout)
            if other.encoded_shape == self.encoded_shape:
                return episode.sensed_by(name, other)
        return super().adopt(episode, name)


def layout_by_shape(shape: tuple[int, ...]) -> Layout | None:
    """Channels are plain to see if they are the shortest axis, and are a picture's 1, 3 or 4 or lie beside a square."""
    for layout, (channels, rows, columns) in ((LAST, shape[:-4:-1]), (FIRST, shape[-3:])):
        if channels < min(rows, columns) and (rows == columns or channels in (1, 3, 4)):
            return layout
    return None
