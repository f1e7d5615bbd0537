"""How the numbers of a map become colours, on one scale for the whole episode."""

from dataclasses import dataclass

import numpy as np

from whyrl.show.colours import AMBER, BLUE, GAMMA, PALETTES, Colour

MEANINGS = {
    "value": "what makes the situation good, whatever it does",
    "advantage": "what makes this action better than the others",
    "for": "speaks for the action",
    "against": "speaks against it",
    "relevance": "the stronger the colour, the more it counted",
}


@dataclass
class Layer:
    """One colour of a picture: the positive (`sign` 1), negative (-1) or absolute (0) part of a track."""

    name: str
    track: int
    sign: int
    colour: Colour
    scale: float = 1.0  # The value that gets the full colour.

    def part(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values * self.sign, 0) if self.sign else np.abs(values)

    def strength(self, values: np.ndarray) -> np.ndarray:
        """From 0 to 1."""
        return np.minimum(self.part(values) / self.scale, 1) ** GAMMA


def layers_for(style: str, streams: list[str], palette: str) -> list[Layer]:
    """A layer for each stream, or those that the method's style calls for."""
    if streams:
        return [Layer(name, track, 0, PALETTES[palette][name]) for track, name in enumerate(streams)]
    if style == "sign":
        return [Layer("for", 0, 1, AMBER), Layer("against", 0, -1, BLUE)]
    if style == "size":
        return [Layer("relevance", 0, 0, AMBER)]
    return [Layer(style.replace("-", " "), 0, 1, AMBER)]


def brightest(sizes: np.ndarray, saturated: float) -> float:
    """The value of one map that deserves the full colour, if that share of its places may exceed it."""
    few = int(sizes.size * saturated)
    top = np.partition(sizes.ravel(), -1 - few)[-1 - few :]
    return float(max(top[0], 0.2 * top.max()))
