"""Projects of the LDtk editor: each level's integer layers by their values' names, and its entities by theirs."""

import json
from functools import partial
from typing import Any

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.files.found import Entry, Found, Reading, Request, structure
from whyrl.levels.files.layers import Box, Canvas
from whyrl.levels.files.spelling import Spelling

Data = dict[str, Any]


@structure("LDtk project")
def read(project: Data, request: Request) -> Reading:
    if "defs" not in project:
        raise WhyrlError("it is one level of an LDtk project, without the names of its values. Open the .ldtk file.")
    game = request.game_of()
    names = {
        (layer["uid"], value["value"]): value["identifier"]
        for layer in project["defs"]["layers"]
        for value in layer.get("intGridValues", ())
    }
    levels = [level for world in (project, *project.get("worlds", ())) for level in world["levels"]]
    entries = [Entry(str(level["identifier"]), partial(_level, level, names, request)) for level in levels]
    return Reading("an LDtk project", game, entries)


@structure("LDtk project")
def _level(level: Data, names: dict[tuple[int, int], str | None], request: Request) -> Found:
    game, layers = request.game_of(), _layers(level, request)[::-1]  # The file lists the top one first.
    integers = [layer for layer in layers if layer["__type"] == "IntGrid"]
    if not integers:
        raise WhyrlError("it is an LDtk project with no integer (IntGrid) layer. Add one, and name its values.")
    base = integers[0]
    rows, columns, side = base["__cHei"], base["__cWid"], base["__gridSize"]
    canvas = Canvas((rows, columns), Spelling(game, request.legend))
    for layer in layers:
        if layer["__type"] == "Entities":
            for entity in layer["entityInstances"]:
                canvas.put_object(_box_of(entity, side), [entity["__identifier"]])
        elif layer["__type"] == "IntGrid" and layer["__gridSize"] == side:
            if len(layer["intGridCsv"]) != rows * columns:
                raise WhyrlError(f"its layer {shown(layer['__identifier'])} does not hold {rows}x{columns} values.")
            for place, value in enumerate(layer["intGridCsv"]):
                if value:
                    canvas.paint(divmod(place, columns), [names.get((layer["layerDefUid"], value)), value])
        else:
            canvas.skip("the layer", layer["__identifier"])
    found = canvas.finish("an LDtk project", "In LDtk, name each value after a tile")
    return found.drop_outer_wall(request.size or game.size)


def _box_of(entity: Data, side: int) -> Box:
    (x, y), (across, down) = entity["px"], entity["__pivot"]
    height, width = entity["height"] / side, entity["width"] / side
    return Box(y / side - down * height, x / side - across * width, height, width)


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
