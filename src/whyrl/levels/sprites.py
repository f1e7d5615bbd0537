"""A picture of each tile of a game."""

import colorsys
from functools import lru_cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from whyrl.levels.drawings import DRAWINGS, FLOOR, INK, WHITE, ZOOM, Pen
from whyrl.levels.game import EMPTY, WALL, Game, Tile
from whyrl.levels.games import game_named
from whyrl.levels.pictures import opened

STONE = "#8e99ad"
GOLDEN = 0.381966  # Hues this far apart stay distinct for longest.


@lru_cache(maxsize=64)
def sprites(game: str | Game, side: int) -> np.ndarray:
    """`(tile types, side, side, 3)`."""
    palette = game_named(game).palette
    floor = _sprite(Pen(), EMPTY, palette[EMPTY])
    drawn = [floor, *(_sprite(Pen(floor), number, tile) for number, tile in enumerate(palette) if number != EMPTY)]
    return np.stack([np.asarray(image.resize((side, side), Image.Resampling.LANCZOS)) for image in drawn])


def _sprite(pen: Pen, number: int, tile: Tile) -> Image.Image:
    """A picture lies on its tile's colour or on the floor. A tile with no picture shows its symbol."""
    colour = tile.colour or _usual_colour(number)
    if number == WALL and not tile.picture:
        pen.box(colour, -5, -5, 105, 105)
    elif number == EMPTY or tile.colour or not tile.picture:
        pen.box(colour, 1.5, 1.5, 98.5, 98.5, radius=6)
    if tile.picture in DRAWINGS:
        DRAWINGS[tile.picture](pen)
    elif tile.picture:
        picture = ImageOps.pad(opened(tile.picture), pen.image.size, Image.Resampling.NEAREST)
        pen.image.paste(picture, mask=picture)
    elif number not in (EMPTY, WALL):
        letter = tile.symbols[0] if tile.symbols[0].isascii() else tile.name[0]  # The font has little beyond ASCII.
        ink = INK if ImageColor.getcolor(colour, "L") > 140 else WHITE  # type: ignore[operator]
        ImageDraw.Draw(pen.image).text((50 * ZOOM,) * 2, letter, ink, ImageFont.load_default(58 * ZOOM), anchor="mm")
    return pen.image


def _usual_colour(number: int) -> str:
    if number in (EMPTY, WALL):
        return FLOOR if number == EMPTY else STONE
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(number * GOLDEN % 1, 0.55, 0.9)).hex()
