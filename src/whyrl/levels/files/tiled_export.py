"""A level as a Tiled map, in the shape of Tiled's JSON, and the picture of the game's tiles that goes beside it."""

import hashlib
import io
import json
import re

import numpy as np
from PIL import Image

from whyrl.levels.files import own
from whyrl.levels.files.found import Found
from whyrl.levels.files.tiled import PROPERTY
from whyrl.levels.files.tmx import Data
from whyrl.levels.game import Game
from whyrl.levels.sprites import sprites

SIDE = 32  # Of a tile, in pixels.


def as_map(game: Game, found: Found) -> Data:
    rows, columns = found.tiles.shape
    size, sides = {"width": columns, "height": rows}, {"tilewidth": SIDE, "tileheight": SIDE}
    count, details = len(game.tiles), {**own.details(game, found), "size": [rows, columns]}
    image = {"image": tileset_name(game), "imagewidth": SIDE * count, "imageheight": SIDE, "margin": 0, "spacing": 0}
    tiles = [{"id": number, "type": word} for number, word in enumerate(game.words)]
    tileset = {"firstgid": 1, "name": game.name, **sides, "tilecount": count, "columns": count, **image, "tiles": tiles}
    layer = {"type": "tilelayer", "id": 1, "name": "Level", "x": 0, "y": 0, **size, "opacity": 1, "visible": True}
    return {
        "type": "map",
        "version": "1.8",
        "orientation": "orthogonal",
        "renderorder": "right-down",
        **size,
        **sides,
        "infinite": False,
        "nextlayerid": 2,
        "nextobjectid": 1,
        "properties": [{"name": PROPERTY, "type": "string", "value": json.dumps(details)}],
        "tilesets": [tileset],
        "layers": [{**layer, "data": (found.tiles.ravel() + 1).tolist()}],
    }


def tileset_name(game: Game) -> str:
    """Each version of a designer's game has its own, so that saving a map never changes how an older one looks."""
    words = re.findall(r"[a-z0-9]+", game.name.lower())
    if game.definition:
        words.append(hashlib.sha256(repr(game.palette).encode()).hexdigest()[:6])
    return f"{'-'.join(['whyrl', *words])}.png"


def tileset_image(game: Game) -> bytes:
    png = io.BytesIO()
    Image.fromarray(np.hstack(list(sprites(game, SIDE)))).save(png, "png")
    return png.getvalue()
