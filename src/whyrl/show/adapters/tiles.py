"""Levels: darker boxes for higher saliency, as in Tian and Liao's figures 2 and 3."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from whyrl.core.episode import Episode
from whyrl.levels import art
from whyrl.levels.level import Level
from whyrl.show.adapters.base import Adapter
from whyrl.show.colours import DIM, RAMPS, Colour, fractions, shade
from whyrl.show.layers import Layer
from whyrl.show.legend import Key, hatch, padlock
from whyrl.show.marks import outlined, plot_outlines
from whyrl.show.packing import Series
from whyrl.show.pages import FAINTEST, insets, png_url, tile_art
from whyrl.show.text import blank, font, short

AGENT: Colour = ImageColor.getrgb(art.AGENT)[:3]
RULER = 20  # Pixels.
INSET = RAMPS[1][-1]


class TilesAdapter(Adapter):
    form = "level"
    fps = 4
    across = 3
    inches = 4.2, 2.9

    @property
    def shows_screen(self) -> bool:
        return True

    @cached_property
    def levels(self) -> list[Level]:
        return self.episode.levels or []

    @cached_property
    def _unseen(self) -> np.ndarray | None:
        """A map that suggests tiles is of the whole level, whatever the agent can see."""
        unseen = self.explanation.unseen
        return unseen if unseen is not None and unseen.any() and self.explanation.best_tiles is None else None

    @cached_property
    def _locks(self) -> np.ndarray | None:
        """For each step, the tiles that the agent may not change."""
        locks = self.episode.extras.get("locks", self.sensor.view.locks)
        return np.broadcast_to(locks, (len(self.episode), *self.sensor.map_shape)) if locks.any() else None

    def locked(self, step: int) -> list[list[int]]:
        return [] if self._locks is None else np.argwhere(self._locks[step]).tolist()

    def suggestions(self, step: int) -> list[tuple[int, int, int]]:
        best = self.explanation.best_tiles
        return [] if best is None else insets(self.tracks(step)[0], best[step])

    @property
    def _of_chances(self) -> bool:
        return self.explanation.method == "forecast"

    def layer_name(self, layer: Layer, step: int) -> str:
        return "chance" if self._of_chances else super().layer_name(layer, step)

    def keys(self, step: int) -> list[Key]:
        scale = self.layers[0].scale
        top = f"{short(100 * scale)}%" if self._of_chances else short(scale)
        keys = [replace(key, text=f"{key.text} 0 to {top}", shape="ramp", meaning="") for key in super().keys(step)]
        if self.levels[0].position:
            keys.append(Key("the agent", "ring", AGENT, "where it stands"))
        if self._unseen is not None:
            keys.append(Key("unseen", "hatch", DIM, "it cannot see these tiles"))
        if self.explanation.best_tiles is not None:
            keys.append(Key("suggested tile", "inset", RAMPS[1][2], "the small picture is what would go there"))
        if self.explanation.reasons:
            keys.append(Key("what the change depends on", "outline", DIM))
        if self._locks is not None:
            keys.append(Key("locked", "lock", DIM, "it may not change these tiles"))
        return keys

    @property
    def scale_note(self) -> str:
        return ""

    def scene(self, episode: Episode, step: int) -> np.ndarray:
        return np.array(art.draw((episode.levels or [])[step]))

    def picture(self, step: int) -> np.ndarray:
        level, (track,) = self.levels[step], self.tracks(step)
        image, side = art.draw(level, agent=False), art.tile_side(level)
        pen = ImageDraw.Draw(image, "RGBA")
        for layer in self.layers:
            strength = layer.strength(track)
            for row, column in np.argwhere(strength >= FAINTEST):
                amount = strength[row, column]
                box = column * side + 1, row * side + 1, (column + 1) * side - 2, (row + 1) * side - 2
                colour, width = shade(amount, layer.sign), max(1, round(side * (0.02 + 0.09 * amount)))
                pen.rounded_rectangle(box, side // 7, (*colour, int(85 * amount)))
                pen.rounded_rectangle(box, side // 7, outline=(*colour, int(min(255, 520 * amount))), width=width)
        if self._unseen is not None:
            for row, column in np.argwhere(self._unseen[step]):
                hatch(pen, column * side, row * side, side)
        for row, column, tile in self.suggestions(step):
            x, y = (column + 1) * side - side // 2 - 1, (row + 1) * side - side // 2 - 1
            image.paste(Image.fromarray(art.sprites(level.game, side // 2)[tile]), (x, y))
            pen.rectangle((x - 1, y - 1, x + side // 2, y + side // 2), outline=INSET, width=2)
        lock = padlock(max(4, side * 2 // 5))
        for row, column in self.locked(step):
            image.paste(lock, (column * side + 1, row * side + 1), lock)
        if level.position:
            art.mark_agent(image, level.position, side)
        return outlined(np.array(image), self.outlines(step), 2)

    def framed(self, step: int) -> np.ndarray:
        """Sentences cite rows and columns by number."""
        pixels, side = self.picture(step), art.tile_side(self.levels[step])
        image = Image.fromarray(blank(pixels.shape[0] + RULER, pixels.shape[1] + RULER))
        image.paste(Image.fromarray(pixels), (RULER, RULER))
        pen, (rows, columns) = ImageDraw.Draw(image), self.rulers
        for number in rows:
            pen.text((RULER / 2, RULER + (number - 0.5) * side), str(number), DIM, font(10), "mm")
        for number in columns:
            pen.text((RULER + (number - 0.5) * side, RULER / 2), str(number), DIM, font(10), "mm")
        return np.asarray(image)

    @cached_property
    def rulers(self) -> list[list[int]]:
        """The rows and the columns that are numbered, from 1."""
        every = next(n for n in (1, 2, 5, 10) if max(self.sensor.map_shape) <= 20 * n)
        return [list(range(every, size + 1, every)) for size in self.sensor.map_shape]

    def rgba(self, layer: Layer, strength: float) -> tuple[float, ...]:
        return *fractions(shade(strength, layer.sign)), float(strength >= FAINTEST) * min(1, 2 * strength)

    def plot(self, ax: Any, step: int, scales: list[Any]) -> None:
        """The axes count tiles from 0, and are labelled from 1."""
        level, (shown,) = self.levels[step], self.shown(step)
        rows, columns = shown.shape
        extent = -0.5, columns - 0.5, rows - 0.5, -0.5
        ax.imshow(art.draw(level, agent=False), extent=extent, interpolation="none")
        for row, column in np.ndindex(rows, columns):
            *colour, alpha = scales[0].to_rgba(shown[row, column])
            corners = _square(row, column, 0.88)
            if alpha:
                ax.fill(*corners, facecolor=(*colour, alpha / 5), edgecolor=(*colour, alpha), linewidth=18 / columns)
            if self._unseen is not None and self._unseen[step, row, column]:
                ax.fill(*_square(row, column, 1), fill=False, hatch="////", edgecolor="0.4", linewidth=0)
        for row, column, tile in self.suggestions(step):
            corner = column, column + 0.48, row + 0.48, row
            ax.imshow(art.sprites(level.game, 48)[tile], extent=corner, interpolation="none", zorder=2)
            ax.fill(*_square(row + 0.24, column + 0.24, 0.48), fill=False, edgecolor=fractions(INSET), zorder=2)
        for row, column in self.locked(step):
            ax.imshow(padlock(48), extent=(column - 0.48, column - 0.08, row - 0.08, row - 0.48), zorder=2)
        if level.position:
            turn = np.linspace(0, 2 * np.pi, 49)
            ax.plot(level.position[1] + 0.56 * np.cos(turn), level.position[0] + 0.56 * np.sin(turn), color=art.AGENT)
        plot_outlines(ax, self.outlines(step), extent)
        ax.set(xlim=extent[:2], ylim=extent[2:])
        for axis, numbers in zip((ax.yaxis, ax.xaxis), self.rulers, strict=True):
            axis.set_ticks(np.subtract(numbers, 1), map(str, numbers))
        ax.tick_params(length=0)

    def spec(self) -> dict[str, Any]:
        return super().spec() | {
            "art": tile_art(self.levels[0].game),
            "lock": png_url(np.asarray(padlock(48))),
            "rulers": self.rulers,
        }

    def series(self) -> dict[str, Series]:
        arrays = {"unseen": self._unseen, "best": self.explanation.best_tiles}
        known = {name: array.astype(np.uint8) for name, array in arrays.items() if array is not None}
        return super().series() | {name: Series(array.__getitem__, array[0]) for name, array in known.items()}

    def scenery(self) -> dict[str, Series]:
        def at(step: int) -> np.ndarray:
            return self.levels[step].tiles.astype(np.uint8)

        return {"tiles": Series(at, at(0))}

    def words(self, step: int) -> dict[str, Any]:
        marks = {"position": self.levels[step].position, "locked": self.locked(step), "insets": self.suggestions(step)}
        return super().words(step) | marks


def _square(row: float, column: float, side: float) -> np.ndarray:
    """The corners' x, then their y."""
    return np.array([[column], [row]]) + side / 2 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
