"""Level files, on their way in from the page and out to it. The page sends the bytes: no path is ever opened."""

import base64
import binascii
from pathlib import PurePosixPath

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.files import check_size
from whyrl.levels import files
from whyrl.levels.brief import Brief
from whyrl.levels.files.found import MAX_BYTES, MAX_LEVELS, UnknownTiles
from whyrl.levels.level import Level
from whyrl.levels.locks import cells_of
from whyrl.levels.text import decoded
from whyrl.studio.draft import Data, Draft, as_data

COMPANIONS = (".tsx", ".tsj", ".ldtkl", ".png")  # They come with a map, and are not the map.
MOST_UNKNOWN = 60


def open_level(brief: Brief, data: Data) -> Data:
    """The file's titles, and level `number` of them: its tiles, or why it cannot be opened.

    Then `unknown` is what a legend needs, and `missing` is a file that this one names and that did not come with it.
    """
    contents = _contents(data.get("files"))
    name = min(contents, key=lambda name: (name.lower().endswith(COMPANIONS), name.lower().endswith(".json")))
    number = whole_number("number", data.get("number", 1), 1, MAX_LEVELS)
    answer: Data = {"name": name, "titles": [], "missing": None}

    def beside(path: str) -> str | None:
        wanted = PurePosixPath(path).name
        if wanted not in contents:
            answer["missing"] = wanted
            return None
        return decoded(contents[wanted])

    try:
        check_size("it", len(contents[name]), MAX_BYTES)
        request = files.Request(brief.facts, brief.size, data.get("legend") or {}, beside)
        reading = files.parse(files.text_of(contents[name]), request)
        answer["titles"] = [entry.title for entry in reading.entries]
        found = reading.level(number)
        level, criteria = Level.of(reading.game, found), Brief(reading.game, criteria=found.criteria).criteria
    except WhyrlError as error:
        keys = error.keys[:MOST_UNKNOWN] if isinstance(error, UnknownTiles) else []
        return {**answer, "fault": f"Cannot open {name}: {error}", "unknown": keys}
    locks = np.flatnonzero(found.locked()).tolist()
    return {**answer, **as_data(level), "locks": locks, "criteria": criteria, "read": reading.summary(found, number)}


def _contents(given: object) -> dict[str, bytes]:
    if not isinstance(given, dict) or not given:
        raise WhyrlError('Send "files": the content of each, in Base64, by name.')
    try:
        return {name: base64.b64decode(content, validate=True) for name, content in given.items()}
    except (binascii.Error, TypeError, ValueError) as error:
        raise WhyrlError("A file's content is not Base64.") from error


def save(draft: Draft, data: Data) -> Data:
    suffix = f".{data.get('format')}"
    if suffix not in files.SUFFIXES:
        raise unknown("format", suffix, files.SUFFIXES)
    found = files.Found(draft.level.tiles, draft.level.position, cells_of(draft.locks), dict(draft.brief.criteria))
    contents = files.contents(draft.brief.facts, found, f"level{suffix}")
    return {"files": {name: base64.b64encode(content).decode() for name, content in contents.items()}}
