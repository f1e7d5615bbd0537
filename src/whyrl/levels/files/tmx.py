"""Tiled's XML (.tmx and .tsx), to and from the shape of its JSON, which `tiled` works on."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from whyrl.core.errors import WhyrlError
from whyrl.levels.files.found import MAX_LINES, check_count, structure

LAYERS = {"layer": "tilelayer", "objectgroup": "objectgroup", "imagelayer": "imagelayer", "group": "group"}
CHILDREN = {"tileset": "tilesets", "tile": "tiles", "object": "objects", "polygon": "polygon", "polyline": "polyline"}
Data = dict[str, Any]


@structure("Tiled map")
def parse(text: str) -> Data:
    check_count(text.count("<"), "XML tags", MAX_LINES)
    if "<!ENTITY" in text:
        raise WhyrlError("it is XML with entities of its own, which Tiled does not write. Save it again in Tiled.")
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise WhyrlError(f"it is not valid XML ({error}).") from error
    if root.tag not in ("map", "tileset"):
        raise WhyrlError(f"it is XML, but not a Tiled map: it starts with <{root.tag[:40]}>. Save it as CSV.")
    return {**_data(root), "type": root.tag}


def _data(element: Element) -> Data:
    """Numbers stay text."""
    data: Data = dict(element.attrib)
    data["visible"] = element.get("visible") != "0"
    for tag, key in CHILDREN.items():
        data[key] = [_data(child) for child in element.findall(tag)]
    data["layers"] = [{**_data(child), "type": LAYERS[child.tag]} for child in element if child.tag in LAYERS]
    data["properties"] = [{"value": child.text, **child.attrib} for child in element.findall("properties/property")]
    if (image := element.find("image")) is not None:
        data["image"] = image.get("source")
    if (cells := element.find("data")) is not None:
        chunks = [{**chunk.attrib, "data": _cells(chunk, cells)} for chunk in cells.findall("chunk")]
        data.update(cells.attrib, **({"chunks": chunks} if chunks else {"data": _cells(cells, cells)}))
    return data


def _cells(element: Element, data: Element) -> str | list[str]:
    if data.get("encoding") == "base64":
        return element.text or ""
    if data.get("encoding") == "csv":
        return (element.text or "").replace(",", " ").split()
    return [tile.get("gid", "0") for tile in element.findall("tile")]


def as_text(data: Data) -> str:
    """One of our own maps: it has one tileset and one layer."""
    (tileset,), (layer,) = data["tilesets"], data["layers"]
    root = Element("map", _attributes(data, "version orientation renderorder width height tilewidth tileheight"))
    properties = SubElement(root, "properties")
    for entry in data["properties"]:
        SubElement(properties, "property", _attributes(entry, "name value"))
    tiles = SubElement(root, "tileset", _attributes(tileset, "firstgid name tilewidth tileheight tilecount columns"))
    width, height = str(tileset["imagewidth"]), str(tileset["imageheight"])
    SubElement(tiles, "image", source=tileset["image"], width=width, height=height)
    for tile in tileset["tiles"]:
        SubElement(tiles, "tile", _attributes(tile, "id type"))
    cells = SubElement(SubElement(root, "layer", _attributes(layer, "id name width height")), "data", encoding="csv")
    starts = range(0, len(layer["data"]), layer["width"])
    rows = (",".join(map(str, layer["data"][start : start + layer["width"]])) for start in starts)
    cells.text = "\n" + ",\n".join(rows) + "\n"
    ElementTree.indent(root, " ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _attributes(data: Data, keys: str) -> dict[str, str]:
    return {key: str(data[key]) for key in keys.split()}
