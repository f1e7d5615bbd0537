"""A small board of codes, or a table of numbers. Each cell means something."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Regions
from whyrl.sensors.image import LARGEST_CODE
from whyrl.sensors.spatial import Spatial


@dataclass(frozen=True)
class Grid(Spatial):
    rows: tuple[str, ...] = ()  # Names, where they are known.
    columns: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    hidden: float = 0.0
    codes: tuple[tuple[str, ...], ...] = ()  # For each channel, what its values from 0 stand for.

    kind = "grid"
    unit = "cell"

    @property
    def blank(self) -> float:
        return self.hidden

    def regions(self) -> Regions:
        height, width = self.map_shape
        rows = self.rows or [f"row {number + 1}" for number in range(height)]
        columns = self.columns or [f"column {number + 1}" for number in range(width)]
        form = "the cell ({}, {})" if self.codes else "{}, {}"
        names = [form.format(row, column) for row in rows for column in columns]
        return Regions(names, np.arange(height * width).reshape(height, width))

    @classmethod
    def restored(cls, settings: dict[str, Any]) -> Self:
        return super().restored(settings | {"codes": [tuple(names) for names in settings.get("codes", ())]})

    def holds_bytes(self, raw: np.ndarray) -> bool:
        return self.has_channels and raw.dtype == np.uint8 and bool(raw.max() > LARGEST_CODE)

    def named(self, names: list[str]) -> Self:
        """A table's columns, or a board's channels."""
        what, count = ("channels", self.encoded_shape[0]) if self.has_channels else ("columns", self.shape[1])
        if len(names) != count:
            raise WhyrlError(f"There are {len(names)} feature names, but a state has {count} {what}.")
        return replace(self, channels=tuple(names)) if self.has_channels else replace(self, columns=tuple(names))
