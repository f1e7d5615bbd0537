"""Maps of the Tiled editor. A tile is matched by its class, its "name" property or its image's name."""

import base64
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.files import own, tmx
from whyrl.levels.files.found import Entry, Found, Reading, Request
from whyrl.levels.files.layers import MAX_CELLS, TOO_MANY, Box, Canvas
from whyrl.levels.files.spelling import Spelling, check_sides
from whyrl.levels.files.tmx import Data
from whyrl.levels.game import Cell, Game
from whyrl.levels.sprites import sprites

SIDE = 32  # Of a tile that we write, in pixels.
TILE_BITS = 0x0FFFFFFF  # The four above them flip and turn the tile.
PROPERTY = "whyrl"  # It holds what our JSON has besides the tiles.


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


def read(data: Data, request: Request) -> Reading:
    if data.get("type") == "tileset":
        raise WhyrlError("it is a Tiled tileset. Open the map that uses it.")
    if data.get("orientation", "orthogonal") != "orthogonal":
        raise WhyrlError(f"it is a Tiled map that is {shown(data['orientation'])}, and a level's grid is orthogonal.")
    details = json.loads(_properties(data).get(PROPERTY, "{}"))
    game = request.game_of(own.named_game(details))
    found = _level(data, Spelling(game, request.legend), request)
    if not details:
        found.drop_outer_wall(request.size or game.size)
    elif details.get("size") == list(found.tiles.shape):
        found = own.with_details(found, details)
    else:
        found.notes.append("It was resized, so the agent's position and any locks were left out.")
    return Reading("a Tiled map", game, [Entry("", lambda: found)])


def _level(data: Data, spelling: Spelling, request: Request) -> Found:
    layers, painted, cells = list(_flattened(data["layers"])), [], 0
    for layer, visible in layers:
        parts = layer.get("chunks", [layer]) if visible and layer["type"] == "tilelayer" else []
        for part in parts:
            check_sides(int(part["height"]), int(part["width"]))
            cells += int(part["height"]) * int(part["width"])
        if cells > MAX_CELLS:
            raise WhyrlError(TOO_MANY)
        painted.append([pair for part in parts for pair in _painted(part, layer)])
    top, left, rows, columns = _bounds(data, [cell for pairs in painted for cell, _ in pairs])
    canvas = Canvas((rows, columns), spelling)
    names = _tile_names(data["tilesets"], request, canvas.notes)
    for (layer, visible), pairs in zip(layers, painted, strict=True):
        if not visible or layer["type"] == "imagelayer":
            canvas.skip("the image layer" if visible else "the hidden layer", layer.get("name", ""))
            continue
        for (row, column), gid in pairs:
            if row - top not in range(rows) or column - left not in range(columns):
                raise WhyrlError(f"its layer {shown(layer.get('name'))} is larger than the map.")
            canvas.paint((row - top, column - left), [*names.get(gid, ()), gid])
        for thing in layer.get("objects", ()):
            gid = int(thing.get("gid", 0)) & TILE_BITS
            of_tile = [*names.get(gid, ()), gid] if gid else []
            own_names = [thing.get("class"), thing.get("type"), thing.get("name")]
            canvas.put_object(_box_of(thing, data, (top, left)), [*filter(None, own_names), *of_tile])
        if float(layer.get("offsetx", 0)) or float(layer.get("offsety", 0)):
            canvas.skip("the offset of the layer", layer.get("name", ""))
    return canvas.finish("a Tiled map", "In Tiled, give each the class of a tile")


def _flattened(layers: list[Data], visible: bool = True) -> Iterator[tuple[Data, bool]]:
    """From the bottom up, with whether each shows."""
    for layer in layers:
        shows = visible and layer.get("visible", True)
        if layer["type"] == "group":
            yield from _flattened(layer.get("layers", []), shows)
        else:
            yield layer, shows


def _painted(part: Data, layer: Data) -> Iterator[tuple[Cell, int]]:
    """The cells that hold a tile in a layer, or in one chunk of an infinite one."""
    rows, columns, gids = int(part["height"]), int(part["width"]), part["data"]
    if isinstance(gids, str):
        packed, compression = base64.b64decode(gids), layer.get("compression")
        if compression in ("zlib", "gzip"):
            packed = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, 4 * rows * columns + 4)
        elif compression:
            raise WhyrlError(f"it is a Tiled map packed with {shown(compression)}. Set its tile layer format to CSV.")
        gids = np.frombuffer(packed, "<u4").tolist()
    if len(gids) != rows * columns:
        raise WhyrlError(f"its layer {shown(layer.get('name'))} does not hold {rows}x{columns} tiles.")
    top, left = (int(part.get("y", 0)), int(part.get("x", 0))) if part is not layer else (0, 0)
    for place, gid in enumerate(gids):
        if int(gid) & TILE_BITS:
            yield (top + place // columns, left + place % columns), int(gid) & TILE_BITS


def _bounds(data: Data, cells: list[Cell]) -> tuple[int, int, int, int]:
    """Top, left, rows and columns. An infinite map is as large as what is painted on it."""
    if data.get("infinite") not in (True, "1") or not cells:
        return 0, 0, int(data["height"]), int(data["width"])
    rows, columns = zip(*cells, strict=True)
    return min(rows), min(columns), max(rows) - min(rows) + 1, max(columns) - min(columns) + 1


def _box_of(thing: Data, data: Data, corner: Cell) -> Box | None:
    """None for a shape that is no upright box. A tile object hangs from its bottom edge, and any other from its top."""
    if float(thing.get("rotation", 0)) or thing.get("polygon") or thing.get("polyline"):
        return None
    down, across = int(data["tileheight"]), int(data["tilewidth"])
    height, width = float(thing.get("height", 0)) / down, float(thing.get("width", 0)) / across
    top = float(thing.get("y", 0)) / down - (height if "gid" in thing else 0)
    return Box(top - corner[0], float(thing.get("x", 0)) / across - corner[1], height, width)


def _tile_names(tilesets: list[Data], request: Request, notes: list[str]) -> dict[int, list[str]]:
    names = {}
    for entry in tilesets:
        tileset = entry
        if "source" in entry:
            text = request.beside(entry["source"])
            if text is None:
                notes.append(f"Its tileset {shown(entry['source'])} did not come with it.")
                continue
            tileset = tmx.parse(text) if text.lstrip().startswith("<") else json.loads(text)
        for tile in tileset.get("tiles", ()):
            image = PurePosixPath(tile.get("image") or "").stem
            given = (tile.get("class"), tile.get("type"), _properties(tile).get("name"), image)
            names[int(entry["firstgid"]) + int(tile["id"])] = [name for name in given if name and isinstance(name, str)]
    return names


def _properties(data: Data) -> dict[str, Any]:
    return {entry["name"].lower(): entry["value"] for entry in data.get("properties", ())}
