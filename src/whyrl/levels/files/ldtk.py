"""Projects of the LDtk editor: each level's integer layers by their values' names, and its entities by theirs."""

import json
from functools import partial
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.files.found import Entry, Found, Reading, Request, structure
from whyrl.levels.files.layers import Box, Canvas, Extent, Names
from whyrl.levels.files.spelling import NOTHING, Spelling

OLDEST = [0, 8]  # Earlier versions lay a layer out in another way.
Data = dict[str, Any]
Labels = dict[tuple[int, int], str]  # By a layer's uid and one of its values.


@structure("LDtk project")
def read(project: Data, request: Request) -> Reading:
    if "defs" not in project:
        raise WhyrlError("it is one level of an LDtk project, without the names of its values. Open the .ldtk file.")
    if [int(part) for part in project["jsonVersion"].split(".")[:2]] < OLDEST:
        raise WhyrlError(f"it is from LDtk {project['jsonVersion']}. Open it in LDtk 0.8 or later, and save it again.")
    labels = {
        (layer["uid"], value["value"]): value["identifier"] or ""
        for layer in project["defs"]["layers"]
        for value in layer.get("intGridValues", ())
    }
    levels = [level for world in (project, *project.get("worlds", ())) for level in world["levels"]]
    files = [level["externalRelPath"] for level in levels if level["layerInstances"] is None]
    if len(set(files)) < len(files):
        raise WhyrlError("it is a damaged LDtk project: two of its levels are kept in the same file.")
    spelling = Spelling(request.game_of(), request.legend)
    entries = [Entry(str(level["identifier"]), partial(_level, level, labels, spelling, request)) for level in levels]
    return Reading("an LDtk project", spelling.game, entries)


@structure("LDtk project")
def _level(level: Data, labels: Labels, spelling: Spelling, request: Request) -> Found:
    """Hidden layers count too, since designers hide the one with the walls to see the art."""
    layers = _layers(level, request)[::-1]  # The file lists the top one first.
    layers = [layer for layer in layers if spelling.by_name(layer.get("__identifier")) != NOTHING]
    integers = [layer for layer in layers if layer["__type"] == "IntGrid"]
    if not integers:
        raise WhyrlError("it is an LDtk project with no integer (IntGrid) layer. Add one, and name its values.")
    base = min(integers, key=lambda layer: layer["__gridSize"])
    size = base["__cHei"], base["__cWid"]
    canvas = Canvas(size, spelling)
    for layer in layers:
        if layer["__type"] == "Entities":
            for entity in layer["entityInstances"]:
                canvas.put_object(_box_of(entity, layer, base), [entity["__identifier"]])
        elif layer["__type"] == "IntGrid" and layer["__gridSize"] == base["__gridSize"]:
            values = np.array(layer["intGridCsv"], int).reshape(size)
            names_of = partial(_names, layer, labels, len(integers) == 1)
            canvas.paint(np.argwhere(values), values[values != 0], names_of)
            if _offset(layer) != _offset(base):
                canvas.skip("the offset of the layer", layer["__identifier"])
        else:
            canvas.skip("the layer", layer["__identifier"])
    found = canvas.finish("an LDtk project", "In LDtk, name each value after a tile")
    return found.drop_outer_wall(request.size or spelling.game.size)


def _names(layer: Data, labels: Labels, alone: bool, value: int) -> Names:
    """A label may be plural, as in LDtk's own "walls". Each layer counts from 1, so a bare number needs one `alone`."""
    label = labels.get((layer["layerDefUid"], value), "")
    names = label, label.removesuffix("s"), f"{layer['__identifier']}.{value}"
    return (*names, value) if alone else names


def _offset(layer: Data) -> tuple[int, int]:
    return layer.get("__pxTotalOffsetX", 0), layer.get("__pxTotalOffsetY", 0)


def _box_of(entity: Data, layer: Data, base: Data) -> Box:
    """`px` is where its pivot lies in its own layer."""
    side = base["__gridSize"]
    x, y = (np.add(entity["px"], _offset(layer)) - _offset(base)) / side
    across, down = entity["__pivot"]
    height, width = entity["height"] / side, entity["width"] / side
    return Extent(y - down * height, height, down), Extent(x - across * width, width, across)


def _layers(level: Data, request: Request) -> list[Data]:
    if level["layerInstances"] is not None:
        return list(level["layerInstances"])
    text = request.beside(level["externalRelPath"])
    if text is None:
        raise WhyrlError(
            f"it is an LDtk project that keeps this level in {shown(level['externalRelPath'])}, which did not come "
            "with it. Add that file, or open the CSV that LDtk exports for the integer layer."
        )
    return list(json.loads(text)["layerInstances"])
