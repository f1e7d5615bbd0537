"""A legend as pixels."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from whyrl.show.colours import BACKGROUND, DIM, GAMMA, WHITE, Colour, shade
from whyrl.show.text import MARGIN, fitted, font, length

LINE, SIZE, SWATCH = 19, 12, 12
HATCH = (60, 62, 76, 150)


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    text: str
    shape: str  # "fill" or "ramp" for a layer. Marks are "ring", "hatch", "inset", "outline" and "lock".
    colour: Colour
    meaning: str = ""
    sign: int = 1


def legend(keys: list[Key], width: int) -> np.ndarray:
    """Two entries to a line, if there is room."""
    across = 2 if width >= 440 else 1
    entries = [_entry(key, width // across) for key in keys]
    entries += [np.full_like(entries[0], BACKGROUND)] * (-len(entries) % across)
    return np.vstack([np.hstack(entries[start : start + across]) for start in range(0, len(entries), across)])


@lru_cache(maxsize=512)
def _entry(key: Key, width: int) -> np.ndarray:
    image = Image.new("RGB", (width, LINE), BACKGROUND)
    pen, top = ImageDraw.Draw(image, "RGBA"), (LINE - SWATCH) // 2
    right = MARGIN + (4 * SWATCH if key.shape == "ramp" else SWATCH)
    box = MARGIN, top, right, top + SWATCH
    if key.shape == "ramp":
        for x, amount in enumerate(np.linspace(0, 1, right - MARGIN), MARGIN):
            pen.line((x, top, x, top + SWATCH), shade(amount**GAMMA, key.sign))
    elif key.shape == "ring":
        pen.ellipse(box, outline=key.colour, width=3)
    elif key.shape == "hatch":
        hatch(pen, MARGIN, top, SWATCH, (*key.colour, 255))
    elif key.shape == "lock":
        image.paste(padlock(SWATCH + 2), (MARGIN - 1, top - 1), padlock(SWATCH + 2))
    elif key.shape == "outline":
        pen.rectangle(box, outline=WHITE, width=2)
    elif key.shape == "inset":
        pen.rectangle(box, (240, 235, 220), key.colour, 2)
    else:
        pen.rounded_rectangle(box, 3, key.colour)
    room, in_full = width - right - 9, f"{key.text}: {key.meaning}"
    text = in_full if key.meaning and length(in_full, SIZE) <= room else fitted(key.text, SIZE, room)
    pen.text((right + 7, LINE / 2), text, DIM, font(SIZE), "lm")
    return np.asarray(image)


def hatch(pen: ImageDraw.ImageDraw, x: int, y: int, side: int, colour: tuple[int, ...] = HATCH) -> None:
    pen.rectangle((x, y, x + side - 1, y + side - 1), (*colour[:3], 60))
    for k in np.linspace(0, side, 5)[1:]:
        pen.line((x, y + k, x + k, y), colour, 1 + (side > 20))
        pen.line((x + k, y + side, x + side, y + k), colour, 1 + (side > 20))


@lru_cache(maxsize=8)
def padlock(side: int) -> Image.Image:
    """White, on a dark disc."""
    image = Image.new("RGBA", (96, 96))
    pen = ImageDraw.Draw(image)
    pen.ellipse((0, 0, 95, 95), (38, 41, 56))
    pen.rounded_rectangle((33, 17, 62, 60), 14, outline="white", width=8)
    pen.rounded_rectangle((25, 42, 70, 75), 6, "white")
    return image.resize((side, side), Image.Resampling.LANCZOS)
