"""whyrl's own JSON, which keeps a level's game, position, locks and criteria. Bare rows of tiles are read too."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_version
from whyrl.levels.entries import shown
from whyrl.levels.files.found import MAX_LEVELS, Entry, Found, Reading, Request, check_count
from whyrl.levels.files.spelling import Spelling, check_rectangle
from whyrl.levels.game import Game, is_cell
from whyrl.levels.game_file import as_data, build
from whyrl.levels.games import game_named
from whyrl.levels.words import abridged

VERSION = 2
KEYS = ("format", "version", "game", "position", "locks", "criteria", "tiles")


def details(game: Game, found: Found) -> dict[str, Any]:
    """Everything but the tiles."""
    extras = {name: value for name, value in (("locks", found.locks), ("criteria", found.criteria)) if value}
    return {"format": "whyrl-level", "version": VERSION, "game": as_data(game), "position": found.position, **extras}


def as_text(game: Game, found: Found) -> str:
    rows = ",\n  ".join(json.dumps(row) for row in found.tiles.tolist())
    return f'{json.dumps(details(game, found))[:-1]}, "tiles": [\n  {rows}\n]}}\n'


def named_game(data: dict[str, Any]) -> Game | None:
    """A level never names a game file, so opening one reads nothing else."""
    check_version(data.get("version", 1), VERSION)
    game = data.get("game")
    if game is None:
        return None
    return build(game) if isinstance(game, dict) else game_named(game)


def with_details(found: Found, data: dict[str, Any]) -> Found:
    tiles = found.tiles
    position, locks, criteria = data.get("position"), data.get("locks") or [], data.get("criteria") or {}
    if position is not None and not is_cell(position, tiles.shape):
        raise WhyrlError(f'its "position" is {shown(position)}, which is not a [row, column] of the level.')
    if not isinstance(locks, list) or not all(is_cell(cell, tiles.shape) for cell in locks):
        raise WhyrlError(f'its "locks" must be a list of [row, column] within the level, not {shown(locks)}.')
    if not isinstance(criteria, dict):
        raise WhyrlError(f'its "criteria" must give [least, most] by statistic, not {shown(criteria)}.')
    return Found(tiles, position, [(int(row), int(column)) for row, column in locks], criteria, found.notes)


def read(data: Any, request: Request) -> Reading:
    levels = data if _is_collection(data) else [data]
    check_count(len(levels), "levels", MAX_LEVELS)
    request = replace(request, game=request.game_of(named_game(_keyed(levels[0]))))
    return Reading("JSON", request.game_of(), [Entry("", partial(_level, level, request)) for level in levels])


def _is_collection(data: Any) -> bool:
    if not isinstance(data, list) or not data:
        return False
    first = data[0]
    return isinstance(first, dict) or (isinstance(first, list) and bool(first) and isinstance(first[0], list))


def _keyed(level: Any) -> dict[str, Any]:
    if not isinstance(level, dict):
        return {"tiles": level}
    return {str(key).strip().lower(): value for key, value in level.items()}


def _level(level: Any, request: Request) -> Found:
    data = _keyed(level)
    rows, named = data.get("tiles"), named_game(data)
    if not isinstance(rows, list) or not rows or not all(isinstance(row, list | str) for row in rows):
        raise WhyrlError('its JSON has no "tiles": a list of rows, each a list of tiles or a string of symbols.')
    check_rectangle(rows)
    game = request.game_of(named)
    names = dict(enumerate(named.tiles)) if named else {}  # A designer may have reordered the tiles since.
    cells = [[names.get(cell, str(cell)) if type(cell) is int else str(cell) for cell in row] for row in rows]
    found = with_details(Spelling(game, request.legend).found(cells), data)
    if unused := [shown(key) for key in data if key not in KEYS]:
        found.notes.append(f"Its other keys were skipped: {abridged(unused)}.")
    return found if isinstance(level, dict) else found.drop_outer_wall(request.size or game.size)
