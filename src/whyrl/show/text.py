"""Strips of text for pictures."""

from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from whyrl.show.drawing import Colour

BACKGROUND, BRIGHT, DIM = (22, 24, 31), (240, 241, 245), (158, 164, 180)
Span = tuple[str, Colour] | tuple[None, Colour]  # Without text, a swatch.


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def blank(height: int, width: int) -> np.ndarray:
    return np.array(Image.new("RGB", (width, height), BACKGROUND))


@lru_cache(maxsize=512)
def strip(width: int, size: int, *spans: Span) -> np.ndarray:
    """One line. It shrinks to fit."""
    height = size + 10
    while size > 8 and sum(font(size).getlength(text or "M ") + 7 for text, _ in spans) > width - 8:
        size -= 1
    image, x = Image.new("RGB", (width, height), BACKGROUND), 8.0
    pen = ImageDraw.Draw(image)
    for text, colour in spans:
        if text is None:
            pen.rounded_rectangle((x, height / 2 - 5, x + 10, height / 2 + 5), 2, colour)
        else:
            pen.text((x, height / 2), text, colour, font(size), anchor="lm")
        x += 15 if text is None else font(size).getlength(text) + 10
    return np.asarray(image)


def stack(parts: list[np.ndarray], axis: int, gap: int = 0) -> np.ndarray:
    """Pictures below (axis 0) or beside (1) each other."""
    size = [
        sum(part.shape[a] + gap for part in parts) - gap if a == axis else max(p.shape[a] for p in parts)
        for a in (0, 1)
    ]
    canvas, corner = blank(*size), [0, 0]
    for part in parts:
        canvas[corner[0] : corner[0] + part.shape[0], corner[1] : corner[1] + part.shape[1]] = part
        corner[axis] += part.shape[axis] + gap
    return canvas
