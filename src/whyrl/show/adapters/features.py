"""Features: a bar for each, with its reading and its recent past."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from whyrl.show.adapters.base import Adapter
from whyrl.show.colours import BACKGROUND, BRIGHT, DIM, WELL, fractions
from whyrl.show.layers import Layer
from whyrl.show.text import fitted, font, length, short

MOST_ROWS = 12
HISTORY = 72  # Steps.
ROW, HEADING, READINGS, BARS = 28, 24, 72, 170  # Pixels.


class FeaturesAdapter(Adapter):
    form = "rows"
    fps = 25
    across = 1

    @cached_property
    def names(self) -> list[str]:
        """One for each place of the map."""
        return self.sensor.regions().names

    def reading(self, step: int, place: int) -> str:
        return short(float(self.episode.states[self.name][step].flat[place]))

    def rows(self, step: int) -> list[int]:
        """All places in order or, if they are many, those that count most at this step."""
        if len(self.names) <= MOST_ROWS:
            return list(range(len(self.names)))
        sizes = self._sizes(self.tracks(step)[0])
        sizes[self.named(step)] += sizes.max() + 1
        return np.argsort(-sizes, kind="stable")[:MOST_ROWS].tolist()

    @property
    def heading(self) -> str:
        return "" if len(self.names) <= MOST_ROWS else f"top {MOST_ROWS} of {len(self.names):,}"

    @property
    def scale_note(self) -> str:
        return f"A full bar is {short(self.layers[0].scale)}, or the step's largest number if that is more."

    def layers_at(self, step: int) -> list[Layer]:
        """Bars that were cut off at one length would pass for equals."""
        top = float(self._sizes(self.tracks(step)[0]).max())
        return [replace(layer, scale=max(layer.scale, top)) for layer in self.layers]

    def picture(self, step: int) -> np.ndarray:
        rows, named, layers = self.rows(step), self.named(step), self.layers_at(step)
        past = np.stack([self.shown(t)[0][rows] for t in range(max(0, step + 1 - HISTORY), step + 1)], 1)
        image = self._frame.copy()
        pen, bars = ImageDraw.Draw(image), self._names_width + READINGS
        for row, (place, history) in enumerate(zip(rows, past, strict=True)):
            top = HEADING + row * ROW
            if place in named:
                pen.rounded_rectangle((2, top - 2, bars - 4, top + 23), 5, outline=BRIGHT)
            pen.text((8, top + 11), fitted(self.names[place], 13, self._names_width - 8), BRIGHT, font(13), "lm")
            pen.text((bars - 10, top + 11), self.reading(step, place), DIM, font(12), "rm")
            heat = np.tile(np.array(WELL, float), (len(history), 1))
            for layer in layers:
                amounts = np.minimum(layer.part(history) / layer.scale, 1)
                heat += amounts[:, None] * np.subtract(layer.colour, WELL)
                if amounts[-1]:
                    ends = sorted([bars + BARS / 2, bars + BARS / 2 * (1 + (layer.sign or 1) * amounts[-1])])
                    pen.rectangle((ends[0], top, ends[1], top + 21), layer.colour)
            band = Image.fromarray(np.tile(heat.repeat(2, 0).astype(np.uint8), (22, 1, 1)))
            image.paste(band, (image.width - 8 - band.width, top))
        return np.asarray(image)

    @cached_property
    def _names_width(self) -> int:
        longest = max(self.names, key=len)
        return int(np.clip(length(longest, 13) + 18, 96, 230))

    @cached_property
    def _frame(self) -> Image.Image:
        """What is the same at every step."""
        count, bars = min(len(self.names), MOST_ROWS), self._names_width + READINGS
        past = bars + BARS + 12
        image = Image.new("RGB", (past + 2 * HISTORY + 8, HEADING + ROW * count), BACKGROUND)
        pen = ImageDraw.Draw(image)
        pen.text((8, 11), self.heading, DIM, font(11), "lm")
        pen.text((bars - 10, 11), "reading", DIM, font(11), "rm")
        pen.text((bars + BARS // 2, 11), "how much it counts", DIM, font(11), "mm")
        pen.text((past + HISTORY, 11), f"last {HISTORY} steps", DIM, font(11), "mm")
        for top in range(HEADING, image.height, ROW):
            pen.rectangle((bars, top, bars + BARS, top + 21), WELL)
            pen.rectangle((past, top, past + 2 * HISTORY - 1, top + 21), WELL)
            pen.line((bars + BARS // 2, top, bars + BARS // 2, top + 21), DIM)
        return image

    def plot(self, ax: Any, step: int, scales: list[Any]) -> None:
        rows, named = self.rows(step), self.named(step)
        values = self.shown(step)[0][rows]
        edges = [fractions(self.layers[0 if value >= 0 else -1].colour) for value in values]
        ax.barh(range(len(rows)), values, color=scales[0].to_rgba(values), edgecolor=edges, linewidth=0.8)
        labels = [f"{fitted(self.names[place], 12, 220)} = {self.reading(step, place)}" for place in rows]
        ax.set_yticks(range(len(rows)), labels, parse_math=False)
        for label, place in zip(ax.get_yticklabels(), rows, strict=True):
            label.set_fontweight("bold" if place in named else "normal")
        ax.axvline(0, color="0.4", linewidth=0.8)
        ax.set(ylim=(len(rows) - 0.4, -0.6), ylabel=self.heading)
        ax.spines[["top", "right"]].set_visible(False)

    def spec(self) -> dict[str, Any]:
        return super().spec() | {"names": self.names, "heading": self.heading, "history": HISTORY}

    def words(self, step: int) -> dict[str, Any]:
        rows = self.rows(step)
        readings = [self.reading(step, place) for place in rows]
        return super().words(step) | {"rows": rows, "readings": readings, "named": self.named(step)}
