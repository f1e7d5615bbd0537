"""Pixels: the map glows over the screen, or over the agent's own input."""

from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.reason import Part
from whyrl.sensors.spatial import LAST
from whyrl.show import packing
from whyrl.show.adapters.base import Adapter
from whyrl.show.colours import GAMMA
from whyrl.show.marks import Box, enlarged, outlined, plot_outlines, screen_box
from whyrl.show.text import figures

GREY = np.array([0.299, 0.587, 0.114])
FAINT = 0.05  # Of the full colour. A map that stays below it looks empty.
BRIGHTEST = 120  # Three quarters of a backdrop are darker than this, so that light colours show on it.


class ImageAdapter(Adapter):
    form = "image"
    across = 4
    inches = 3.0, 3.3
    streams_apart = True
    hides_colours = True
    saturated = 0.005
    quantile = 0.75
    opacity = 0.68  # What mattered most must still show through.
    ground = "0.15"

    @property
    def aligned(self) -> bool:
        """Only our own preprocessing is known to keep the whole screen. Another's may crop or rearrange it."""
        return self.episode.screens is not None and self.episode.preprocessing is not None

    @property
    def shows_screen(self) -> bool:
        return self.aligned or self.episode.screens is None

    def own_input(self, episode: Episode, step: int) -> np.ndarray:
        """What the agent saw, as bytes: a colour image, or the newest frame of a stack."""
        (state,) = self.sensor.encode(episode.states[self.name][step : step + 1])
        shape = self.sensor.shape
        coloured = len(shape) > 2 and shape[-1 if self.sensor.layout == LAST else -3] == 3
        image = state[-3:].transpose(1, 2, 0) if coloured else state[-1]
        if image.dtype == np.uint8 and image.max() > 1:
            return np.ascontiguousarray(image)
        low, high = min(float(image.min()), 0), max(float(image.max()), 1)
        return np.ascontiguousarray((image - low) * (255 / (high - low)), np.uint8)

    def scene(self, episode: Episode, step: int) -> np.ndarray:
        image = episode.screens[step] if episode.screens and self.aligned else self.own_input(episode, step)
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image

    def muting(self, step: int) -> tuple[float, float]:
        """How far the backdrop is drained of colour and dimmed, or green relevance would vanish on grass.

        A reason may name things by their colour, so there they keep most of it. A bright scene is dimmed more.
        """
        drained, dimmed = (0.3, 0.25) if self.explanation.reasons else (0.8, 0.35)
        sample = np.sort(self.own_input(self.episode, step)[::4, ::4], None)
        bright = max(1, int(sample[len(sample) * 3 // 4]))
        return drained, round(max(dimmed, 1 - BRIGHTEST / bright), 2)

    def _backdrop(self, step: int) -> np.ndarray:
        drained, dimmed = self.muting(step)
        return cv2.transform(
            self.scene(self.episode, step), (1 - dimmed) * ((1 - drained) * np.eye(3) + drained * GREY)
        )

    def note(self, step: int) -> str:
        top = max(self._sizes(track).max() for track in self.tracks(step))
        if 0 < top < FAINT * self.layers[0].scale and not self.apart:
            return "Faint map: far less counted here than usual"
        return super().note(step)

    def box(self, part: Part) -> Box | None:
        return (screen_box(part, self.episode) if self.aligned else None) or super().box(part)

    def picture(self, step: int) -> np.ndarray:
        tracks, screen = self.tracks(step), enlarged(self._backdrop(step))
        light, through = np.zeros((*tracks[0].shape, 3), np.float32), np.ones(tracks[0].shape, np.float32)
        for layer in self.layers_at(step):
            cover = self.opacity * layer.strength(tracks[layer.track]) * through
            light += cover[..., None] * np.array(layer.colour, np.float32)
            through -= cover
        shade = cv2.cvtColor(cv2.convertScaleAbs(through, alpha=255), cv2.COLOR_GRAY2RGB)
        glow, shade = (cv2.resize(part, screen.shape[1::-1]) for part in (cv2.convertScaleAbs(light), shade))
        return outlined(cv2.add(cv2.multiply(screen, shade, scale=1 / 255), glow), self.outlines(step))

    def plot(self, ax: Any, step: int, scales: list[Any]) -> None:
        """The axes count the pixels of the backdrop."""
        backdrop = ax.imshow(self._backdrop(step), interpolation="none")
        shown = self.shown(step)
        for track in dict.fromkeys(layer.track for layer in reversed(self.layers)):
            colours = {"cmap": scales[track].cmap, "norm": scales[track].norm}
            ax.imshow(shown[track], extent=backdrop.get_extent(), interpolation="none", **colours)
        plot_outlines(ax, self.outlines(step), backdrop.get_extent())
        ax.set_axis_off()

    @cached_property
    def _rounded(self) -> tuple[packing.Series, int]:
        return packing.rounded(self._quantised, len(self.explanation))

    def _peaks(self, tracks: list[np.ndarray]) -> list[float]:
        return [figures(np.abs(track).max()) for track in tracks]

    def _quantised(self, levels: int, step: int) -> np.ndarray:
        """Each value's share of the step's peak, on the curve that the eye is shown."""
        tracks = self.tracks(step)
        shares = np.stack([track / (peak or 1) for track, peak in zip(tracks, self._peaks(tracks), strict=True)])
        return np.copysign(np.rint(np.abs(shares).clip(max=1) ** GAMMA * levels), shares).astype(np.int8)

    def spec(self) -> dict[str, Any]:
        return super().spec() | {"levels": self._rounded[1], "aligned": self.aligned}

    def series(self) -> dict[str, packing.Series]:
        return {"map": self._rounded[0]}

    def scenery(self) -> dict[str, packing.Series]:
        return {"input": packing.pictures(partial(self.own_input, self.episode), len(self.episode))}

    def words(self, step: int) -> dict[str, Any]:
        return super().words(step) | {"peaks": self._peaks(self.tracks(step)), "muting": self.muting(step)}
