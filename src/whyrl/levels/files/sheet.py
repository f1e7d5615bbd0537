"""A sheet: cells of names, symbols or ids, with commas, semicolons, tabs, bars or spaces between them."""

import csv
import difflib
import io
import itertools
import re
import string
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.files.found import Found, Reading, Request
from whyrl.levels.files.sections import Kind, Line, Row, split
from whyrl.levels.files.spelling import Spelling, check_sides
from whyrl.levels.game import EMPTY, MAX_SIDE, Game, Size
from whyrl.levels.words import place_text

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE = 200  # The lines that decide what a file is.
SURE = 4  # So many cells in a row do not count up by chance.
RUN_OF_IDS = re.compile(r"0[0-9]+")  # Alone on its line, 0001 is four tiles, though it could be read as the id 1.
NUMBERS = [str(number) for number in range(10 * MAX_SIDE)]
LABELS = (NUMBERS, NUMBERS[1:], list(string.ascii_uppercase))


def as_text(game: Game, tiles: np.ndarray) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([game.tiles[tile] for tile in row] for row in tiles.tolist())
    return text.getvalue()


def delimiter_of(texts: list[str], spelling: Spelling) -> str | None:
    """The delimiter that gives the most tiles, or None if single characters give more."""
    sample = [text[:4096] for text in itertools.islice(filter(str.strip, texts), SAMPLE)]

    def tiles_with(delimiter: str) -> int:
        rows = [row for row in rows_of(sample, delimiter) if len(row) > 1 or len("".join(row)) > 1]
        return sum(bool(cell) and spelling.tile(cell) is not None for row in rows for cell in row)

    def is_run(word: str) -> bool:
        return spelling.tile(word) is None and all(spelling.tile(character) is not None for character in word)

    best = max(DELIMITERS, key=tiles_with)
    in_runs = sum(len(word) for text in sample for word in text.split() if is_run(word))
    in_runs += sum(len(line) for line in map(str.strip, sample) if RUN_OF_IDS.fullmatch(line))
    if tiles_with(best) <= in_runs:
        return None
    if best != " ":
        return best
    rows = [row for row in rows_of(sample, " ") if all(spelling.tile(cell) is not None or is_run(cell) for cell in row)]
    cells = {cell for row in rows for cell in row}
    # The spaces are themselves the floor if tiles touch, or if they are uneven and no sign stands for it.
    spelt_floor = any(spelling.tile(cell) == EMPTY or len(cell) > 1 or cell.isdigit() for cell in cells)
    even = len(set(map(len, rows))) == 1 and all(text == " ".join(text.split()) for text in texts[:SAMPLE])
    return " " if (spelt_floor or even) and not any(map(is_run, cells)) else None


def rows_of(texts: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        return [text.split() for text in texts]
    # Line by line, so that a stray quote cannot swallow the rows after it.
    rows = (next(csv.reader([text], delimiter=delimiter, skipinitialspace=True)) for text in texts)
    return [[cell.strip() for cell in row] for row in rows]


def read(texts: list[str], delimiter: str, request: Request) -> Reading:
    game = request.game_of()
    spelling, size = Spelling(game, request.legend), request.size or game.size
    rows = rows_of(texts, delimiter)
    body = [row for row in rows if not _is_labels(row) and not _is_labels(row[1:])]
    filled = {cell for row in body for cell in row[1:] or row} - {""}
    blank_floor = not any(spelling.tile(cell) == EMPTY for cell in filled)
    lines = [Line(_kind(row, spelling, blank_floor), row, " ".join(filter(None, row))) for row in rows]
    if _is_numbered([line.cells for line in lines if line.kind is Kind.ROW]):
        lines = [line for line in lines if line.kind is not Kind.GAP]
    _part_stacked_levels([line for line in lines if line.kind is Kind.ROW], size)
    form = f"a sheet with {DELIMITERS[delimiter]} between its cells"
    return Reading(form, game, *split(lines, size, partial(_level, spelling, size, blank_floor)))


def _is_numbered(rows: list[Row]) -> bool:
    """Rows that are numbered straight through, with or without a header, are one level whatever gaps they have."""
    return any(_is_labels([row[0] for row in rows[start:]], SURE) for start in (0, 1))


def _part_stacked_levels(lines: list[Line], size: Size) -> None:
    """An empty row may be floor, but not where such rows part levels of just the expected size."""
    rows, columns = size
    between = lines[rows :: rows + 1]
    stacked = len(lines) % (rows + 1) == rows and all(len(line.cells) == columns for line in lines)
    if stacked and not any(line.text for line in between):
        for line in between:
            line.kind = Kind.GAP


def _kind(row: list[str], spelling: Spelling, blank_floor: bool) -> Kind:
    """A row with slips in it stays a row, to be reported. Only what reads as prose is text."""
    filled = [cell for cell in row if cell]
    if not filled:
        return Kind.ROW if blank_floor and len(row) > 1 else Kind.GAP
    if len(set(filled)) < len(filled):
        return Kind.ROW
    known = [cell for cell in filled if spelling.tile(cell) is not None]
    words = [cell for cell in filled if cell not in known and len(cell) > 1 and any(map(str.isalpha, cell))]
    if not words or len(known) > 1 or not all(cell.isdigit() or cell == "#" for cell in known):  # As in "Level,1".
        return Kind.ROW
    if any(_is_slip(word[:50].lower(), spelling.game.tiles) for word in words[:SURE]):
        return Kind.ROW
    if blank_floor and len(row) > len(filled) and not re.search(r"[\s\d=:]", "".join(words)):
        return Kind.ROW  # One strange word among empty cells may well be a tile.
    return Kind.TEXT


@lru_cache(maxsize=1024)
def _is_slip(word: str, names: tuple[str, ...]) -> bool:
    return bool(difflib.get_close_matches(word, names, 1, 0.75))


def _level(spelling: Spelling, size: Size, blank_floor: bool, given: list[Row]) -> Found:
    width = max(map(len, given))
    check_sides(len(given), 1)
    rows = [[*row, *[""] * (width - len(row))] if blank_floor else list(row) for row in given]
    inner, notes = _without_margins(rows), []
    if not blank_floor:
        rows = inner
    elif inner != rows and inner and (len(inner), len(inner[0])) == size:
        rows, notes = inner, ["The empty cells around it were skipped, which leaves it the expected size."]
    check_sides(len(rows), max(map(len, rows)))
    rows = _without_labels(rows, size, spelling, notes)
    found = spelling.found(rows)
    holes = [(r, c) for r, row in enumerate(rows) for c, cell in enumerate(row) if not cell]
    if holes and not blank_floor:
        raise WhyrlError(f"{place_text(holes[0])} is empty, though the floor is written out elsewhere. Fill it in.")
    if holes:
        notes.append("Empty cells were read as floor.")
    return Found(found.tiles, notes=[*notes, *found.notes]).drop_outer_wall(size)


def _without_margins(rows: list[list[str]]) -> list[list[str]]:
    """Drop a spreadsheet's empty rows and columns on every side."""
    downs = [number for number, row in enumerate(rows) if any(row)]
    acrosses = [number for number, column in enumerate(itertools.zip_longest(*rows)) if any(column)]
    if not downs:
        return []
    return [row[acrosses[0] : acrosses[-1] + 1] for row in rows[downs[0] : downs[-1] + 1]]


def _without_labels(rows: list[list[str]], size: Size, spelling: Spelling, notes: list[str]) -> list[list[str]]:
    corner = not rows[0][0] or spelling.tile(rows[0][0]) is None
    if len(rows) > 1 and corner and _is_labels(rows[0][1:]) and _is_labels([row[0] for row in rows[1:]], 1):
        notes.append("The labels of its rows and columns were skipped.")
        rows = [row[1:] for row in rows[1:]]
    elif _starts_with_labels(rows, size, spelling, "row"):
        notes.append("Its header row was skipped.")
        rows = rows[1:]
    columns = list(zip(*rows, strict=False))
    if columns and _starts_with_labels(columns, size[::-1], spelling, "column"):
        notes.append("Its column of row labels was skipped.")
        rows = [row[1:] for row in rows]
    return rows


def _is_labels(cells: Row, least: int = 2) -> bool:
    """Whether they count up from 0, 1 or A."""
    return len(cells) >= least and any(list(cells) == labels[: len(cells)] for labels in LABELS)


def _starts_with_labels(lines: Sequence[Row], size: Size, spelling: Spelling, line: str) -> bool:
    """Whether the first row or column is labels, as pandas writes them. A short run of them could also be tiles."""
    first, others = lines[0], {cell for other in lines[1:] for cell in other}
    if not others or not _is_labels(first):
        return False
    if any(spelling.tile(cell) is None for cell in first) or (len(lines) - 1, len(first)) == size:
        return True
    if first[0].isdigit() and not any(cell[:1].isdigit() for cell in others):
        return True
    if len(first) >= SURE and (len(lines), len(first)) == size:
        raise WhyrlError(
            f"its first {line}, {', '.join(first)}, could be labels or tiles. Delete it, or write the tiles by name."
        )
    return len(first) >= SURE
