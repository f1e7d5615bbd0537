"""Level files. Each format has one reader, chosen by the file's content, which notes whatever it skips or changes."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, atomic, check_size, reading
from whyrl.levels.files import grid, ldtk, own, sheet, tiled, tiled_export, tmx, xsb
from whyrl.levels.files.found import MAX_BYTES, MAX_LINES, Entry, Found, Reading, Request, check_count, is_walled
from whyrl.levels.files.spelling import Spelling
from whyrl.levels.game import Game, Size, size_text
from whyrl.levels.games.sokoban import SOKOBAN
from whyrl.levels.text import decoded

MAX_LINE = 100_000  # Far beyond the widest level, and within what the csv module takes.
SUFFIXES = (".txt", ".csv", ".json", ".tmx", ".tmj")
NOT_WRITTEN = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".xlsx", ".xls", ".ldtk")  # Text would break these.
SIZE_LINE = re.compile(r"\W*whyrl level of (\d{1,3})x(\d{1,3})\W*")
FENCED = re.compile(r"```\w*\n(.*\n)```", re.DOTALL)  # As it is copied from a chat or from Markdown.
OTHER_FILES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook, such as .xlsx, or another packed file. Save the sheet as CSV UTF-8",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0\0\0\0|RIFF.{4}WEBP|II\*\0|MM\0\*": (
        "an image, and tiles cannot be told from pixels. Save the level as CSV, with a tile's name in each cell"
    ),
    rb"%PDF": "a PDF. Save the level as CSV, with a tile's name in each cell",
}


def numbered(path: PathLike) -> tuple[Path, int | None]:
    """`levels.xsb#3` is the third level of that file, unless a file has that very name."""
    match = re.fullmatch(r"(.+)#(\d{1,9})", os.fspath(path), re.DOTALL)
    if match and not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on long names.)
        return Path(match[1]), int(match[2])
    return Path(path), None


@contextmanager
def opened(path: PathLike, request: Request) -> Iterator[Reading]:
    """A fault that shows inside the block, as its levels are made, names the file too."""
    with reading(path, "a level file", MAX_BYTES) as file:
        yield parse(text_of(file.read_bytes()), replace(request, beside=partial(_beside, file.parent)))


def _beside(folder: Path, name: str) -> str | None:
    if not os.path.isfile(folder / name):  # noqa: PTH113
        return None
    with reading(folder / name, "text", MAX_BYTES) as file:
        return decoded(file.read_bytes())


def text_of(data: bytes) -> str:
    for start, what in OTHER_FILES.items():
        if re.match(start, data, re.DOTALL):
            raise WhyrlError(f"it is {what}.")
    text = decoded(data)
    if "\0" in text:
        raise WhyrlError("it is not text. Save the level as CSV, in UTF-8.")
    return text


def parse(text: str, request: Request) -> Reading:
    check_size("it", len(text), MAX_BYTES)
    text = text.removeprefix("\ufeff")
    if fenced := FENCED.fullmatch(text.strip()):
        text = fenced[1]
    if re.match(r"\s*<(\?xml|!--|!DOCTYPE|[a-z]{3,}[\s>])", text):
        return tiled.read(tmx.parse(text), request)
    if re.match(r"\s*[{\[]", text) and not _is_all_symbols(text, request):
        return _parse_json(text, request)
    return _parse_lines(text.splitlines(), request)


def _is_all_symbols(text: str, request: Request) -> bool:
    """A designer's game may have brackets among its symbols."""
    symbols = {symbol for tile in request.game.palette for symbol in tile.symbols} if request.game else set()
    return all(character in symbols or character.isspace() for character in set(text))


def _parse_json(text: str, request: Request) -> Reading:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise WhyrlError(f"it is not valid JSON ({error}).") from error
    keys = data.keys() if isinstance(data, dict) else set()
    if "tilewidth" in keys:
        return tiled.read(data, request)
    if keys & {"jsonVersion", "layerInstances"}:
        return ldtk.read(data, request)
    return own.read(data, request)


def _parse_lines(lines: list[str], request: Request) -> Reading:
    check_count(len(lines), "lines", MAX_LINES)
    check_count(max(map(len, lines), default=0), "characters on one line", MAX_LINE)
    game = request.game_of()
    spelling = Spelling(game, request.legend)
    if lines and lines[0].startswith(xsb.OUR_COMMENT) and xsb.symbols(spelling):
        return grid.read_our_xsb(lines[1:], request)
    if lines and (stated := SIZE_LINE.fullmatch(lines[0])):
        rows, columns = int(stated[1]), int(stated[2])
        lines, request = lines[1:], replace(request, size=(rows, columns))
        if found := _as_we_wrote_it(lines, (rows, columns), game):
            return Reading("a file that whyrl saved", game, [Entry("", lambda: found)])
    delimiter = sheet.delimiter_of(lines, spelling)
    return sheet.read(lines, delimiter, request) if delimiter else grid.read(lines, request)


def _as_we_wrote_it(lines: list[str], size: Size, game: Game) -> Found | None:
    """A line with its size leads any text or CSV of ours that could be taken for another level."""
    symbols, names = [tile.symbols[0] for tile in game.palette], list(game.tiles)
    for rows, words in (([list(line) for line in lines], symbols), (sheet.rows_of(lines, ","), names)):
        if [len(row) for row in rows] == [size[1]] * size[0] and all(set(row) <= set(words) for row in rows):
            return Found(np.array([[words.index(cell) for cell in row] for row in rows]))
    return None


def contents(game: Game, found: Found, name: str) -> dict[str, bytes]:
    """By name, the files that hold a level: one in the format of `name`'s suffix, and a Tiled map's tileset."""
    suffix = Path(name).suffix.lower()
    if suffix in NOT_WRITTEN:
        raise WhyrlError(f"Cannot write {name}: whyrl saves no level as {suffix}. Use one of {', '.join(SUFFIXES)}.")
    if suffix in xsb.SUFFIXES:
        if game.palette != SOKOBAN.palette:
            raise WhyrlError(
                f"Cannot write {name}: {suffix} is for whyrl's Sokoban, and this is a {game} level. "
                f"Use one of {', '.join(SUFFIXES)}."
            )
        return {name: xsb.as_text(found.tiles).encode()}
    if suffix in (".tmx", ".tmj"):
        data = tiled_export.as_map(game, found)
        text = tmx.as_text(data) if suffix == ".tmx" else f"{json.dumps(data)}\n"
        return {tiled_export.tileset_name(game): tiled_export.tileset_image(game), name: text.encode()}
    if suffix == ".json":
        return {name: own.as_text(game, found).encode()}
    text = sheet.as_text(game, found.tiles) if suffix == ".csv" else f"{grid.as_text(game, found.tiles)}\n"
    if is_walled(found.tiles) or not _reads_back(text, game, found.tiles):
        text = f"whyrl level of {size_text(found.tiles.shape)}\n{text}"
    return {name: text.encode()}


def _reads_back(text: str, game: Game, tiles: np.ndarray) -> bool:
    with suppress(WhyrlError):
        return np.array_equal(parse(text, Request(game)).level().tiles, tiles)
    return False


def write(path: PathLike, game: Game, found: Found) -> None:
    for name, data in contents(game, found, Path(path).name).items():
        with atomic(Path(path).parent / name) as draft:
            draft.write_bytes(data)
