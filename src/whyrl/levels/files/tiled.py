"""Maps of the Tiled editor. A tile is matched by its class, its "name" property or its image's name."""

import base64
import bisect
import json
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size
from whyrl.levels.entries import shown
from whyrl.levels.files import own, tmx
from whyrl.levels.files.found import MAX_BYTES, Entry, Found, Reading, Request, structure
from whyrl.levels.files.layers import Box, Canvas, Extent, Names, check_cells
from whyrl.levels.files.spelling import Spelling, check_sides
from whyrl.levels.files.tmx import Data
from whyrl.levels.game import Cell, Size

TILE_BITS = 0x0FFFFFFF  # The four above them flip and turn the tile.
PROPERTY = "whyrl"  # It holds what our JSON has besides the tiles.
ANCHORS = {  # By a tileset's "objectalignment": how far down and across a tile object its position lies.
    "topleft": (0, 0),
    "top": (0, 0.5),
    "topright": (0, 1),
    "left": (0.5, 0),
    "center": (0.5, 0.5),
    "right": (0.5, 1),
    "bottomleft": (1, 0),
    "bottom": (1, 0.5),
    "bottomright": (1, 1),
    "unspecified": (1, 0),
}


class Painted(NamedTuple):
    """The cells of a layer that hold a tile, `(tiles, 2)`, and the numbers of those tiles."""

    cells: np.ndarray
    gids: np.ndarray


@structure("Tiled map")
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
    layers = list(_flattened(data["layers"]))
    parts = [_parts(layer) if visible else [] for layer, visible in layers]
    check_cells(sum(int(part["height"]) * int(part["width"]) for group in parts for part in group))
    painted = [[_painted(part, layer) for part in group] for (layer, _), group in zip(layers, parts, strict=True)]
    corner, size = _bounds(data, [part.cells for group in painted for part in group if len(part.cells)])
    canvas = Canvas(size, spelling)
    tilesets = Tilesets(data["tilesets"], request, canvas.notes)
    for (layer, visible), group in zip(layers, painted, strict=True):
        name = layer.get("name")
        if not visible or layer["type"] == "imagelayer":
            canvas.skip("the image layer" if visible else "the hidden layer", name)
            continue
        for cells, gids in group:
            if ((cells < corner) | (cells >= np.add(corner, size))).any():
                raise WhyrlError(f"its layer {shown(name)} is larger than the map.")
            canvas.paint(cells - corner, gids, tilesets.names)
        for thing in layer.get("objects", ()):
            gid = int(thing.get("gid", 0)) & TILE_BITS
            names = [thing.get("class"), thing.get("type"), thing.get("name"), *(tilesets.names(gid) if gid else ())]
            anchor = tilesets.anchor(gid) if gid else ANCHORS["topleft"]
            canvas.put_object(_box_of(thing, anchor, data, corner), list(filter(None, names)))
        if float(layer.get("offsetx", 0)) or float(layer.get("offsety", 0)):
            canvas.skip("the offset of the layer", name)
    return canvas.finish("a Tiled map", "In Tiled, give each the class of a tile")


def _flattened(layers: list[Data]) -> Iterator[tuple[Data, bool]]:
    """From the bottom up, with whether each shows. A group comes before the layers in it, unless it hides them."""
    for layer in layers:
        shows = layer.get("visible", True)
        yield layer, shows
        if shows:
            yield from _flattened(layer.get("layers", []))


def _parts(layer: Data) -> list[Data]:
    """The rectangles of tiles in a layer: itself, or the chunks of an infinite one."""
    parts: list[Data] = layer.get("chunks", [layer]) if layer["type"] == "tilelayer" else []
    for part in parts:
        check_sides(int(part["height"]), int(part["width"]))
    return parts


def _painted(part: Data, layer: Data) -> Painted:
    rows, columns, given = int(part["height"]), int(part["width"]), part["data"]
    if isinstance(given, str):
        packed, compression = base64.b64decode(given), layer.get("compression")
        if compression in ("zlib", "gzip"):
            packed = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, 4 * rows * columns + 4)
        elif compression:
            raise WhyrlError(f"it is a Tiled map packed with {shown(compression)}. Set its tile layer format to CSV.")
        given = np.frombuffer(packed, "<u4")
    if len(given) != rows * columns:
        raise WhyrlError(f"one of its layers does not hold {rows}x{columns} tiles. Save it again in Tiled.")
    gids = np.array(given, np.int64).reshape(rows, columns) & TILE_BITS
    corner = (0, 0) if part is layer else (int(part["y"]), int(part["x"]))
    return Painted(np.argwhere(gids) + corner, gids[gids != 0])


def _bounds(data: Data, painted: list[np.ndarray]) -> tuple[Cell, Size]:
    """The top left cell, and the size. An infinite map is as large as what is painted on it."""
    if data.get("infinite") not in (True, "1") or not painted:
        return (0, 0), (int(data["height"]), int(data["width"]))
    cells = np.concatenate(painted)
    (top, left), (bottom, right) = cells.min(0).tolist(), cells.max(0).tolist()
    return (top, left), (bottom - top + 1, right - left + 1)


def _box_of(thing: Data, anchor: tuple[float, float], data: Data, corner: Cell) -> Box | None:
    """None for what is hidden, or is no upright box."""
    is_box = not (float(thing.get("rotation", 0)) or thing.get("polygon") or thing.get("polyline"))
    if not is_box or not thing.get("visible", True):
        return None

    def extent(axis: int, position: str, side: str) -> Extent:
        start, length = (float(thing.get(key, 0)) / int(data[f"tile{side}"]) for key in (position, side))
        return Extent(start - anchor[axis] * length - corner[axis], length)

    return extent(0, "y", "height"), extent(1, "x", "width")


class Tilesets:
    """What a map's tilesets say of each tile, by its number in the map. `notes` is told of any that is missing."""

    def __init__(self, entries: list[Data], request: Request, notes: list[str]) -> None:
        self._names: dict[int, list[str]] = {}
        self._firsts, self._anchors = [0], [ANCHORS["unspecified"]]
        read = 0
        for entry in sorted(entries, key=lambda entry: int(entry["firstgid"])):
            text = request.beside(entry["source"]) if "source" in entry else ""
            if text is None:
                notes.append(f"Its tileset {shown(entry['source'])} did not come with it.")
            read += len(text or "")
            check_size("the text of its tilesets", read, MAX_BYTES)
            self._add(int(entry["firstgid"]), _parsed(text) if text else entry)

    def _add(self, first: int, tileset: Data) -> None:
        self._firsts.append(first)
        self._anchors.append(ANCHORS[tileset.get("objectalignment", "unspecified")])
        for tile in tileset.get("tiles", ()):
            image = PurePosixPath(tile.get("image") or "").stem
            given = (tile.get("class"), tile.get("type"), _properties(tile).get("name"), image)
            self._names[first + int(tile["id"])] = [name for name in given if name and isinstance(name, str)]

    def names(self, gid: int) -> Names:
        return [*self._names.get(gid, ()), gid]

    def anchor(self, gid: int) -> tuple[float, float]:
        return self._anchors[bisect.bisect(self._firsts, gid) - 1]


def _parsed(text: str) -> Data:
    return tmx.parse(text) if text.lstrip().startswith("<") else dict(json.loads(text))


def _properties(data: Data) -> dict[str, Any]:
    return {entry["name"].lower(): entry["value"] for entry in data.get("properties", ())}
