"""Boards of codes and tables of numbers: labelled cells, each coloured by how much it counts."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from whyrl.core.errors import WhyrlError
from whyrl.show.adapters.base import SCALE_STEPS, Adapter
from whyrl.show.colours import BACKGROUND, BRIGHT, DIM, WELL
from whyrl.show.marks import outlined, plot_outlines
from whyrl.show.text import fitted, font, length, short

SIDE, HEADING = 460, 22  # Pixels.
NARROWEST = 8  # Pixels of a cell.
MOST_LABELS = 32 * 32
LONGEST = 1024  # Rows or columns.


class GridAdapter(Adapter):
    form = "table"
    fps = 4
    inches = 4.2, 3.6
    opacity = 0.7

    @cached_property
    def headings(self) -> tuple[list[str], list[str]]:
        """Of the rows, and of the columns."""
        if max(self.sensor.map_shape) > LONGEST:
            raise WhyrlError(
                f"A table of shape {self.sensor.map_shape} is too long to draw, as the most is {LONGEST:,} rows or "
                "columns. Read result.maps, or save it as .npz."
            )
        rows, columns = ([str(number + 1) for number in range(size)] for size in self.sensor.map_shape)
        return list(self.sensor.rows) or rows, list(self.sensor.columns) or columns

    @cached_property
    def _flags(self) -> bool:
        """Whether each channel only says that something is there."""
        states = self.episode.states[self.name]
        return self.sensor.has_channels and bool(((states == 0) | (states == 1)).all())

    @cached_property
    def _channels(self) -> list[str]:
        return list(self.sensor.channels) or [f"channel {number}" for number in range(self.sensor.encoded_shape[0])]

    def _cells(self, step: int) -> list[tuple[float, ...]]:
        """Each cell's channels, row by row."""
        (state,) = self.sensor.encode(self.episode.states[self.name][step : step + 1])
        return [tuple(cell) for cell in state.reshape(len(state), -1).T.astype(float).tolist()]

    def _word(self, channel: int, value: float) -> str:
        codes = getattr(self.sensor, "codes", ())
        names = codes[channel] if channel < len(codes) else ()
        return names[int(value)] if value in range(len(names)) else short(value)

    def _label(self, cell: tuple[float, ...]) -> str:
        if self._flags:
            names = self.sensor.channels or range(len(cell))
            return " ".join(str(name) for name, value in zip(names, cell, strict=True) if value)
        if getattr(self.sensor, "codes", ()):
            return self._word(0, cell[0])
        return " ".join(short(round(value, self._decimals)) for value in cell)

    @cached_property
    def _decimals(self) -> int:
        """Enough for three figures of a usual number. A cell has no room for 4.66e-05."""
        sizes = np.abs(self.episode.states[self.name][:SCALE_STEPS].astype(float))
        return 2 - int(np.floor(np.log10(min(1, np.median(sizes[sizes > 0]))))) if sizes.any() else 0

    def _reading(self, cell: tuple[float, ...]) -> str:
        """In full, for a page to show on request."""
        if not self.sensor.has_channels:
            return f"{cell[0]:.6g}"
        if self._flags:
            return ", ".join(name for name, value in zip(self._channels, cell, strict=True) if value) or "nothing"
        return ", ".join(f"{self._channels[channel]}: {self._word(channel, v)}" for channel, v in enumerate(cell))

    def labels(self, step: int) -> list[str]:
        cells = self._cells(step)
        known = {cell: self._label(cell) for cell in set(cells)}
        return [known[cell] for cell in cells]

    def _common(self, labels: list[str]) -> str | None:
        """A board's usual cell is written faintly, so that what lies on the board stands out."""
        return Counter(labels).most_common(1)[0][0] if self.sensor.has_channels else None

    def _written(self, step: int) -> list[tuple[int, int, str, bool]]:
        """Each cell's row, column and label, and whether it is the usual one. A large table has no room for them."""
        if np.prod(self.sensor.map_shape) > MOST_LABELS:
            return []
        labels = self.labels(step)
        common, cells = self._common(labels), np.ndindex(self.sensor.map_shape)
        return [(row, column, label, label == common) for (row, column), label in zip(cells, labels, strict=True)]

    def picture(self, step: int) -> np.ndarray:
        (rows, columns), (row_names, column_names) = self.sensor.map_shape, self.headings
        width = max(NARROWEST, min(76, SIDE // columns))
        height = max(NARROWEST, min(width, 52 if self.sensor.has_channels else 32, 4 * SIDE // rows))
        size = int(np.clip(min(width // 4, height), 8, 13))
        colours, (track,) = np.tile(np.array(WELL, float), (rows, columns, 1)), self.tracks(step)
        for layer in self.layers:
            colours += self.opacity * layer.strength(track)[..., None] * np.subtract(layer.colour, WELL)
        cells = colours.astype(np.uint8).repeat(height, 0).repeat(width, 1)
        cells[::height], cells[:, ::width] = BACKGROUND, BACKGROUND
        left = int(min(150, max(length(name, size) for name in row_names))) + 16
        image = Image.new("RGB", (left + columns * width + 4, HEADING + rows * height + 4), BACKGROUND)
        image.paste(Image.fromarray(outlined(cells, self.outlines(step), -1)), (left, HEADING))
        pen = ImageDraw.Draw(image)
        for row, name in enumerate(row_names):
            pen.text((left - 8, HEADING + (row + 0.5) * height), fitted(name, size, left - 14), DIM, font(size), "rm")
        for column, name in enumerate(column_names):
            pen.text((left + (column + 0.5) * width, HEADING / 2), fitted(name, size, width), DIM, font(size), "mm")
        for row, column, label, common in self._written(step):
            middle = left + (column + 0.5) * width, HEADING + (row + 0.5) * height
            pen.text(middle, fitted(label, size, width - 2), DIM if common else BRIGHT, font(size), "mm")
        return np.asarray(image)

    def plot(self, ax: Any, step: int, scales: list[Any]) -> None:
        (rows, columns), (row_names, column_names) = self.sensor.map_shape, self.headings
        aspect = "equal" if self.sensor.has_channels else "auto"
        colours = {"cmap": scales[0].cmap, "norm": scales[0].norm}
        image = ax.imshow(self.shown(step)[0], aspect=aspect, interpolation="none", **colours)
        size = float(np.clip(44 / columns, 3, 8))
        for row, column, label, common in self._written(step):
            ink = "0.55" if common else "black"
            ax.text(column, row, label, color=ink, size=size, ha="center", va="center", parse_math=False)
        ax.set_xticks(range(columns), column_names, size=size, parse_math=False)
        ax.set_yticks(range(rows), row_names, size=size, parse_math=False)
        ax.tick_params(length=0)
        plot_outlines(ax, self.outlines(step), image.get_extent())

    def spec(self) -> dict[str, Any]:
        rows, columns = self.headings
        return super().spec() | {"rows": rows, "columns": columns, "square": self.sensor.has_channels}

    def words(self, step: int) -> dict[str, Any]:
        cells, labels = self._cells(step), self.labels(step)
        known = {cell: self._reading(cell) for cell in set(cells)}
        readings = [known[cell] for cell in cells]
        said = {"labels": labels, "readings": readings, "common": self._common(labels), "named": self.named(step)}
        return super().words(step) | said
