"""Text and layout for pictures."""

from functools import cache, lru_cache
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from whyrl.show.colours import BACKGROUND, Colour

MARGIN = 8
Span = tuple[str, Colour]


def short(value: float) -> str:
    """A number to about three figures."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value + 0.0:.3g}"


def figures(value: float) -> float:
    """Rounded to as many figures as a page can use."""
    return float(f"{value:.4g}")


def percent(share: float) -> str:
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has the Latin, Greek and Cyrillic letters. Importing Matplotlib would take half a second."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), size, layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=4096)
def length(text: str, size: int) -> float:
    return font(size).getlength(text)


def fitted(text: str, size: int, width: float) -> str:
    """Cut short, if it is too wide."""
    text = " ".join(text.split())[: int(width)]
    if length(text, size) <= width:
        return text
    while text and length(f"{text}…", size) > width:
        text = text[:-1]
    return f"{text}…"


def blank(height: int, width: int) -> np.ndarray:
    row = np.full((1, width, 3), BACKGROUND, np.uint8)
    return row.repeat(height, 0)  # Many times as fast as filling the whole.


@lru_cache(maxsize=512)
def strip(width: int, size: int, *spans: Span) -> np.ndarray:
    """One line. It shrinks to fit."""
    height, spans = size + 10, tuple(span for span in spans if span[0])
    while size > 10 and sum(length(text, size) + 10 for text, _ in spans) > width - MARGIN:
        size -= 1
    image, x = Image.new("RGB", (width, height), BACKGROUND), float(MARGIN)
    pen = ImageDraw.Draw(image)
    for text, colour in spans:
        pen.text((x, height / 2), fitted(text, size, max(width - x, 0)), colour, font(size), anchor="lm")
        x += length(text, size) + 10
    return np.asarray(image)


def wrapped(text: str, size: int, width: int) -> list[str]:
    lines: list[str] = []
    used = float(width)
    for word in text.split():
        room = length(f"{word} ", size)
        if used + room > width - 2 * MARGIN:
            lines.append(word)
            used = room
        else:
            lines[-1] += f" {word}"
            used += room
    return lines


def paragraph(width: int, size: int, text: str, colour: Colour, height: int) -> np.ndarray:
    """Always `height` lines, so that a video's frames keep their size."""
    lines = wrapped(text, size, width) + [""] * height
    lines[height - 1] = " ".join(lines[height - 1 :]).strip()
    return np.vstack([strip(width, size, (line, colour))[2:-1] for line in lines[:height]])


def stack(parts: list[np.ndarray], axis: int, gap: int = 0) -> np.ndarray:
    """Pictures below (axis 0) or beside (1) each other."""
    size = np.max([part.shape[:2] for part in parts], 0)
    size[axis] = sum(part.shape[axis] + gap for part in parts) - gap
    canvas, corner = blank(*size.tolist()), [0, 0]
    for part in parts:
        canvas[corner[0] : corner[0] + part.shape[0], corner[1] : corner[1] + part.shape[1]] = part
        corner[axis] += part.shape[axis] + gap
    return canvas
