"""Level files: a grid of characters, CSV of ids or tile names, and JSON."""

import csv
import itertools
import json
import re
import statistics
import string
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, atomic, check_version, reading
from whyrl.levels.game import WALL, Game, check_size
from whyrl.levels.game_file import as_data, as_game, build
from whyrl.levels.games import game_named

VERSION = 2
MAX_BYTES = 2**20
Rows = list[list[str]]


def write(level: Any, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_text(as_text(level, Path(path).suffix.lower()), encoding="utf-8")


def as_text(level: Any, suffix: str) -> str:
    if suffix == ".json":
        head = json.dumps(
            {"format": "whyrl-level", "version": VERSION, "game": as_data(level.facts), "position": level.position}
        )
        rows = ",\n  ".join(json.dumps(row) for row in level.tiles.tolist())
        return f'{head[:-1]}, "tiles": [\n  {rows}\n]}}\n'
    if suffix == ".csv":
        return "".join(",".join(game_named(level.game).tiles[tile] for tile in row) + "\n" for row in level.tiles)
    return f"{level}\n"


def read(path: PathLike, game: Any, size: tuple[int, int] | None = None) -> tuple[Game, np.ndarray, Any]:
    with reading(path, "a level in UTF-8 text", MAX_BYTES) as file:
        return parse(file.read_text(encoding="utf-8-sig"), game, size)


def parse(text: str, game: Any, size: tuple[int, int] | None = None) -> tuple[Game, np.ndarray, Any]:
    """`size` is what the agent was made for. A grid that is that size plus an outer wall loses the wall."""
    position, game = None, game and as_game(game)
    if text.lstrip().startswith(("{", "[")):
        game, rows, position = _from_json(text, game)
    elif game is None:
        raise WhyrlError('it does not name its game. Say which it is: "binary", "zelda" or "sokoban".')
    else:
        rows = _from_text(text, game_named(game), size or game_named(game).size)
    facts = game_named(game)
    tiles = _tiles(rows, facts)
    inside = tiles[1:-1, 1:-1]
    walled = (
        inside.shape == (size or facts.size)
        and (tiles == WALL).sum() - (inside == WALL).sum() == tiles.size - inside.size
    )
    return facts, inside if walled and not text.lstrip().startswith("{") else tiles, position


def _from_json(text: str, game: Any) -> tuple[Any, Rows, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WhyrlError(f"it is not valid JSON ({error}).") from error
    data = {str(key).lower(): value for key, value in data.items()} if isinstance(data, dict) else {"tiles": data}
    check_version(data.get("version", 1), VERSION)
    named, rows = data.get("game", game), data.get("tiles")
    named = build(named) if isinstance(named, dict) else named
    if game and game_named(named) != game_named(game):
        raise WhyrlError(f"it is a {named} level, and a {game} level is needed.")
    if not isinstance(rows, list) or not all(isinstance(row, list | str) for row in rows):
        raise WhyrlError('its JSON has no "tiles": a list of rows, each a list of tiles or a string of symbols.')
    return named, [[str(cell) for cell in row] for row in rows], data.get("position")


def _from_text(text: str, game: Game, size: tuple[int, int]) -> Rows:
    lines = [line for line in text.splitlines() if line.strip()]
    delimiter = max(",;\t|", key=lambda mark: sum(mark in line.strip() for line in lines))
    if 2 * sum(delimiter in line.strip() for line in lines) > len(lines):
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
        rows = _without_titles([row for row in rows if any(row)], game)
        return _without_labels(_without_margins(rows), size)
    if not any(_has_runs(line, game) for line in lines):
        return _without_labels(_without_titles([line.split() for line in lines], game), size)
    rows = _without_titles([list(line.expandtabs().rstrip()) for line in lines], game)
    indent = min((len(row) - len("".join(row).lstrip()) for row in rows), default=0)
    return [row[indent:] for row in rows]


def _has_runs(line: str, game: Game) -> bool:
    """Whether the line is symbols alone, some with nothing between them. Else spaces separate its tiles."""
    symbols, words = ([_tile(part, game) for part in set(parts)] for parts in ("".join(line.split()), line.split()))
    return None not in symbols and None in words


def _without_titles(rows: Rows, game: Game) -> Rows:
    """Drop lines of prose above and below the grid. A row with slips in it stays, to be reported."""
    width = _usual_width(rows)

    def is_prose(row: list[str]) -> bool:
        cells = [cell for cell in row if cell.strip()]
        strange = sum(_tile(cell, game) is None for cell in cells)
        lettered = bool(re.search(r"[^\W\d_]{3}", "".join(cells)))
        if len(row) == width:  # It takes more to doubt a line that fits the grid.
            return lettered and strange >= len(cells) * (0.5 if max(map(len, cells)) == 1 else 1)
        return strange == len(cells) or (lettered and strange >= max(min(2, len(cells) / 2), len(cells) / 4))

    first, last = (next((n for n, row in enumerate(each) if not is_prose(row)), 0) for each in (rows, reversed(rows)))
    return rows[first : len(rows) - last]


def _usual_width(rows: Rows) -> int:
    return statistics.mode(map(len, rows or [[]]))


def _without_margins(rows: Rows) -> Rows:
    """Drop a spreadsheet's empty columns on either side."""
    left = min((next(i for i, cell in enumerate(row) if cell) for row in rows), default=0)
    return [row[left : max(i for i, cell in enumerate(row) if cell) + 1] for row in rows]


def _without_labels(rows: Rows, size: tuple[int, int]) -> Rows:
    """Drop row and column labels, where they cannot be tiles of a level of the expected size."""

    def counts(cells: list[str]) -> bool:
        sequences = map(str, itertools.count()), map(str, itertools.count(1)), string.ascii_uppercase
        return len(cells) > 1 and any(cells == list(itertools.islice(each, len(cells))) for each in sequences)

    corner = bool(rows) and not rows[0][0] and counts(rows[0][1:])
    if corner or (len(rows) > size[0] and counts(rows[0])):
        rows = rows[1:]
    if rows and (corner or len(rows[0]) > size[1]) and counts([row[0] for row in rows]):
        rows = [row[1:] for row in rows]
    return rows


@lru_cache(maxsize=1024)
def _tile(cell: str, game: Game) -> int | None:
    word = cell.lower()
    for tile, kind in enumerate(game.palette):
        if cell in list(kind.symbols):
            return tile
    if number := re.fullmatch(r"([0-9])([.,]0*)?(e\+0+)?", word):
        return int(number[1]) if int(number[1]) < len(game.tiles) else None
    spellings = enumerate((kind.name.lower(), *kind.aliases, *kind.symbols.lower()) for kind in game.palette)
    return next((tile for tile, words in spellings if word in words), None)


def _tiles(rows: Rows, game: Game) -> np.ndarray:
    if not rows:
        raise WhyrlError("it holds no rows of tiles.")
    width = _usual_width(rows)
    check_size((len(rows), width))
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise WhyrlError(
                f"row {number} has {len(row)} tiles where the others have {width}, "
                f"so it goes wrong at column {min(len(row), width) + 1}. A level is a rectangle."
            )
    known = {cell: _tile(cell, game) for cell in {cell for row in rows for cell in row}}
    target = _tile("target", game) if _tile("$", game) else None
    if target and "." in known and target not in known.values() and known.keys() & {" ", "-", "_"}:
        known["."] = target  # The usual Sokoban notation, in which the floor is blank.
    for r, c in np.ndindex(len(rows), width):
        if known[rows[r][c]] is None:
            legend = ", ".join(f"{kind.symbols[0]} {kind.name}" for kind in game.palette)
            raise WhyrlError(
                f"row {r + 1}, column {c + 1} holds {rows[r][c][:20]!r}, which is no {game.name} tile. "
                f"Use {legend}, or the ids 0 to {len(game.tiles) - 1}."
            )
    return np.array([[known[cell] for cell in row] for row in rows])
