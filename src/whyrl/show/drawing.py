"""What to draw of an explanation, in which colours and how brightly. Pictures and pages both read this."""

from dataclasses import dataclass

import numpy as np

from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.errors import unknown
from whyrl.core.explanation import Explanation

Colour = tuple[int, int, int]
AMBER, BLUE = (255, 176, 0), (64, 156, 255)
PALETTES = {
    "paper": {"value": (255, 48, 48), "advantage": (40, 255, 80)},
    "colourblind": {"value": BLUE, "advantage": AMBER},
}
PANEL_KINDS = {"image": "image", "grid": "image", "features": "vector", "codes": "vector", "tiles": "level"}
FPS = {"image": 15, "vector": 25, "level": 4}
GAMMA = 0.7  # Below 1, so that faint relevance still shows.
RAMPS = {  # For levels, light to dark.
    1: [(255, 226, 138), (250, 150, 60), (214, 48, 78), (84, 10, 92)],
    -1: [(198, 228, 250), (96, 168, 232), (36, 96, 196), (14, 34, 104)],
}


@dataclass
class Tint:
    """One colour of a picture: the positive (`sign` 1), negative (-1) or absolute (0) part of a track."""

    name: str
    track: int
    sign: int
    colour: Colour
    scale: float = 1.0  # The value that gets the full colour, throughout the episode.

    def strength(self, tracks: list[np.ndarray]) -> np.ndarray:
        values = tracks[self.track]
        return np.minimum((np.maximum(values * self.sign, 0) if self.sign else np.abs(values)) / self.scale, 1) ** GAMMA


class Drawing:
    def __init__(self, explanation: Explanation, palette: str = "paper") -> None:
        self.explanation, self.episode = explanation, explanation.episode
        self.sensor = self.episode.sensors[ONLY]
        self.kind = PANEL_KINDS[self.sensor.kind]
        self.apart = bool(explanation.streams) and self.kind == "image" and explanation.style == "size"
        if self.apart:
            self.layers = [
                Tint(name, n, 0, stream_colours(palette)[name]) for n, name in enumerate(explanation.streams)
            ]
        elif explanation.style == "sign":
            self.layers = [Tint("for", 0, 1, AMBER), Tint("against", 0, -1, BLUE)]
        elif explanation.style == "size":
            self.layers = [Tint("relevance", 0, 0, AMBER)]
        else:
            self.layers = [Tint(explanation.style.replace("-", " "), 0, 1, AMBER)]
        found = np.array([[self._heights(track) for track in self.tracks(t)] for t in range(len(explanation))])
        self.peaks = found[..., 0]
        for layer in self.layers:
            bright = found[self.peaks[:, layer.track] > 0, layer.track, 1]
            if len(bright):
                layer.scale = float(np.quantile(bright, 0.75 if self.kind == "image" else 0.95))

    def tracks(self, step: int) -> list[np.ndarray]:
        """The signed maps behind the layers."""
        e = self.explanation
        found = [maps[step] for maps in e.streams.values()] or [e.maps[step]]
        found = [
            track.sum(0) if track.ndim == 3 else track
            for track in (found if self.apart else [sum(found[1:], found[0])])
        ]
        return [track - track.mean() for track in found] if e.style == "above-average" else found

    def _heights(self, track: np.ndarray) -> tuple[float, float]:
        """A map's peak, and the value that deserves the full colour: in an image, a few pixels may saturate."""
        sizes = (track.clip(min=0) if self.explanation.style in ("gain", "above-average") else np.abs(track)).ravel()
        few = len(sizes) // 200 * (self.kind == "image")
        top = np.partition(sizes, -1 - few)[-1 - few :]
        return float(top.max()), float(max(top[0], 0.2 * top.max()))

    def shares(self, tracks: list[np.ndarray]) -> list[float]:
        """Each stream's part of the relevance in the map."""
        totals = [float(np.abs(track).sum()) for track in tracks]
        return [total / (sum(totals) or 1) for total in totals] if self.apart else []

    def note(self, step: int) -> str:
        if self.peaks[step].any():
            return ""
        if self.explanation.style == "gain":
            return "Empty map: no single change gains anything"
        return "Empty map" if self.explanation.unassigned is None else "Empty map: no evidence, all is unassigned"


def stream_colours(palette: str) -> dict[str, Colour]:
    name = palette.lower().replace("color", "colour").replace("-", "")
    if name not in PALETTES:
        raise unknown("palette", palette, PALETTES)
    return PALETTES[name]


def own_input(episode: Episode, step: int) -> np.ndarray:
    """What the agent saw, as bytes: a colour image, or the newest frame of a stack."""
    (state,) = episode.sensors[ONLY].encode(episode.observations[step : step + 1])
    image = state.transpose(1, 2, 0) if len(state) == 3 else state[-1]
    if image.dtype == np.uint8 and image.max() > 1:
        return np.ascontiguousarray(image)
    low, high = min(float(image.min()), 0), max(float(image.max()), 1)
    return np.ascontiguousarray((image - low) * (255 / (high - low)), np.uint8)


def is_aligned(episode: Episode) -> bool:
    """Only our own preprocessing is known to keep the whole screen. Another's may crop or rearrange it."""
    return episode.screens is not None and episode.preprocessing is not None
