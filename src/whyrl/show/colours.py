"""The colours of every picture, page and plot. Each means one thing wherever it appears."""

import numpy as np

from whyrl.core.errors import unknown

Colour = tuple[int, int, int]
AMBER, BLUE, WHITE = (255, 176, 0), (64, 156, 255), (255, 255, 255)
BACKGROUND, WELL, BRIGHT, DIM = (22, 24, 31), (44, 48, 61), (240, 241, 245), (158, 164, 180)
ACCENT, GOOD, BAD, GOLD = (165, 150, 255), (85, 208, 140), (255, 128, 120), (255, 193, 77)
PALETTES = {
    "paper": {"value": (255, 48, 48), "advantage": (40, 255, 80)},
    "colourblind": {"value": (214, 84, 255), "advantage": (236, 255, 96)},
}
GAMMA = 0.7  # Below 1, so that faint relevance still shows.
RAMPS = {  # For levels, light to dark.
    1: [(255, 226, 138), (250, 150, 60), (214, 48, 78), (84, 10, 92)],
    -1: [(198, 228, 250), (96, 168, 232), (36, 96, 196), (14, 34, 104)],
}


def palette_named(palette: str) -> str:
    name = str(palette).lower().replace("color", "colour").replace("-", "")
    if name not in PALETTES:
        raise unknown("palette", palette, PALETTES)
    return name


def shade(strength: float, sign: int) -> Colour:
    """A place on a ramp."""
    ramp = np.array(RAMPS[sign or 1])
    red, green, blue = (int(np.interp(strength, np.linspace(0, 1, len(ramp)), channel)) for channel in ramp.T)
    return red, green, blue


def fractions(colour: tuple[int, ...]) -> tuple[float, ...]:
    """As Matplotlib takes a colour."""
    return tuple(channel / 255 for channel in colour)
