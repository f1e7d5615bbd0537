"""A map over a level: darker boxes for higher saliency, as in Tian and Liao's figures 2 and 3."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from whyrl.levels import art
from whyrl.show.drawing import GAMMA, RAMPS, Drawing
from whyrl.show.text import BACKGROUND, DIM, font

FAINTEST = 0.12  # Weaker cells get no box.
SUGGESTIONS = 3
HATCH = (60, 62, 76, 150)


def shade(strength: float, sign: int) -> tuple[int, ...]:
    ramp = np.array(RAMPS[sign or 1])
    return tuple(int(np.interp(strength, np.linspace(0, 1, len(ramp)), channel)) for channel in ramp.T)


def draw(drawing: Drawing, step: int) -> list[np.ndarray]:
    e, tracks = drawing.explanation, drawing.tracks(step)
    assert e.episode.levels is not None
    level = e.episode.levels[step]
    image, side = art.draw(level, agent=False), art.tile_side(level)
    pen = ImageDraw.Draw(image, "RGBA")
    for layer in drawing.layers:
        strength = layer.strength(tracks)
        for row, column in np.argwhere(strength >= FAINTEST):
            amount, box = strength[row, column], _box(row, column, side)
            colour, width = shade(amount, layer.sign), max(1, round(side * (0.02 + 0.09 * amount)))
            pen.rounded_rectangle(box, side // 7, (*colour, int(85 * amount)))
            pen.rounded_rectangle(box, side // 7, outline=(*colour, int(min(255, 520 * amount))), width=width)
    blind = e.unseen is not None and e.best_tiles is None and bool(e.unseen.any())
    for row, column in np.argwhere(e.unseen[step]) if blind and e.unseen is not None else ():
        _hatch(pen, column * side, row * side, side)
    if e.best_tiles is not None:
        for place in np.argsort(-tracks[0], None, kind="stable")[: min(SUGGESTIONS, (tracks[0] > 0).sum())]:
            row, column = divmod(int(place), level.tiles.shape[1])
            x, y = (column + 1) * side - side // 2 - 1, (row + 1) * side - side // 2 - 1
            image.paste(Image.fromarray(art.sprites(level.game, side // 2)[e.best_tiles[step, row, column]]), (x, y))
            pen.rectangle((x - 1, y - 1, x + side // 2, y + side // 2), outline=RAMPS[1][-1], width=2)
    if level.position:
        art.mark_agent(image, level.position, side)
    signs = tuple(layer.sign for layer in drawing.layers)
    keys = ["agent"] * bool(level.position) + ["cannot see"] * blind + ["suggested tile"] * (e.best_tiles is not None)
    return [np.asarray(image), _legend(max(image.width, 320), signs, drawing.layers[0].scale, tuple(keys))]


def _box(row: int, column: int, side: int) -> tuple[int, ...]:
    return column * side + 1, row * side + 1, (column + 1) * side - 2, (row + 1) * side - 2


def _hatch(pen: ImageDraw.ImageDraw, x: int, y: int, side: int, colour: tuple[int, ...] = HATCH) -> None:
    pen.rectangle((x, y, x + side - 1, y + side - 1), (*colour[:3], 60))
    for k in np.linspace(0, side, 5)[1:]:
        pen.line((x, y + k, x + k, y), colour, 2)
        pen.line((x + k, y + side, x + side, y + k), colour, 2)


@lru_cache(maxsize=16)
def _legend(width: int, signs: tuple[int, ...], scale: float, keys: tuple[str, ...]) -> np.ndarray:
    image = Image.new("RGB", (width, 58), BACKGROUND)
    pen, signed = ImageDraw.Draw(image, "RGBA"), -1 in signs
    for x, value in enumerate(np.linspace(-signed, 1, width - 16), 8):
        pen.line((x, 7, x, 16), shade(abs(value) ** GAMMA, -1 if value < 0 else 1))
    pen.text((8, 19), f"against -{scale:.2g}" if signed else "low 0", DIM, font(12))
    pen.text((width - 8, 19), f"{'for' if signed else 'high'} {scale:.2g}+", DIM, font(12), anchor="ra")
    x = 8
    for key in keys:
        if key == "agent":
            pen.ellipse((x, 39, x + 14, 53), outline=art.AGENT, width=3)
        elif key == "cannot see":
            _hatch(pen, x, 39, 14, (*DIM, 255))
        else:
            pen.rectangle((x + 2, 41, x + 13, 52), art.FLOOR, RAMPS[1][2], 2)
        pen.text((x + 20, 46), key, DIM, font(13), anchor="lm")
        x += 36 + int(font(13).getlength(key))
    return np.asarray(image)
