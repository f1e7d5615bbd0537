"""Levels as pictures."""

from PIL import Image, ImageDraw

from whyrl.levels.drawings import WHITE
from whyrl.levels.level import Level
from whyrl.levels.sprites import sprites

__all__ = ["AGENT", "draw", "mark_agent", "sprites", "tile_side"]

AGENT = "#00a3a3"


def tile_side(level: Level) -> int:
    return max(6, min(64, 484 // max(level.tiles.shape)))


def draw(level: Level, *, agent: bool = True) -> Image.Image:
    side, (rows, columns) = tile_side(level), level.tiles.shape
    pixels = sprites(level.game, side)[level.tiles].transpose(0, 2, 1, 3, 4).reshape(rows * side, columns * side, 3)
    image = Image.fromarray(pixels)
    if agent and level.position:
        mark_agent(image, level.position, side)
    return image


def mark_agent(image: Image.Image, position: tuple[int, int], side: int) -> None:
    pen, (y, x) = ImageDraw.Draw(image), ((p + 0.5) * side for p in position)
    for colour, width, grow in ((WHITE, side // 7 + 2, 1), (AGENT, side // 7, 0)):
        radius = side * 0.62 + grow
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=colour, width=max(1, width - 2))
