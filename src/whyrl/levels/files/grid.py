"""A grid of characters, one to a tile: in the game's own symbols, in its ids, or in GVGAI's or XSB's notation."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from whyrl.levels.files import gvgai, xsb
from whyrl.levels.files.found import Found, Reading, Request, is_walled
from whyrl.levels.files.sections import Kind, Line, Row, split, without_margins
from whyrl.levels.files.spelling import Spelling, check_sides
from whyrl.levels.game import EMPTY, WALL, Game, Size

RULE = re.compile(r"-{3,}|_{3,}")
COMMENT = re.compile(r";|//|::")
WORD = re.compile(r"([^\W\d_])(?!\1\1)[^\W\d_]{2}")  # Three letters, but not "www".
CAPITALISED = re.compile(r"[A-Z][a-z]{2,}( \w+)*")  # "Dead sea" is all Zelda's symbols.


def as_text(game: Game, tiles: np.ndarray) -> str:
    return "\n".join("".join(game.palette[tile].symbols[0] for tile in row) for row in tiles.tolist())


def read(texts: list[str], request: Request) -> Reading:
    game = request.game_of()
    spelling, size = Spelling(game, request.legend), request.size or game.size
    lines = _classified([text.expandtabs() for text in texts], spelling)
    used = {character for line in lines if line.kind is Kind.ROW for character in line.text}
    trimmed = [replace(line, cells="".join(line.cells).rstrip()) for line in lines]
    own = used <= {tile.symbols[0] for tile in game.palette}
    if not own and (notation := gvgai.notation(used, spelling)):
        make = partial(gvgai.level, Spelling(game, request.legend, notation), size)
        return Reading("a GVGAI level file", game, *split(trimmed, size, make))
    if not own and xsb.fits(used, spelling):
        return _as_xsb(lines, request, size)
    if any(spelling.tile(character) == EMPTY for character in used - {" "}):
        return Reading("a grid of characters", game, *split(trimmed, size, partial(_level, spelling, size)))
    _restore_full_rows(lines)
    _restore_trimmed_rows(lines, size)
    make = partial(_blank_floored, spelling, size)
    return Reading("a grid of characters with blanks for floor", game, *split(lines, None, make))


def read_our_xsb(texts: list[str], request: Request) -> Reading:
    return _as_xsb(_classified(texts, Spelling(request.game_of(), request.legend)), request, None)


def _as_xsb(lines: list[Line], request: Request, size: Size | None) -> Reading:
    """A level of just that `size` keeps its ring of wall."""
    game = request.game_of()
    _restore_full_rows(lines)
    make = partial(xsb.level, Spelling(game, request.legend, xsb.NOTATION), size)
    return Reading("a Sokoban (XSB) file", game, *split(lines, None, make))


def _classified(texts: list[str], spelling: Spelling) -> list[Line]:
    """A line with slips in it stays a row, to be reported. Only what reads as prose is text."""
    characters = {character for text in texts for character in text}
    symbols = {each for each in characters if spelling.tile(each) is not None}
    ground = {each for each in symbols if spelling.tile(each) in (EMPTY, WALL) and not each.isalpha()} - {" "}
    symbols |= gvgai.symbols(spelling) | xsb.symbols(spelling)
    clean = [set(text) <= symbols and not CAPITALISED.fullmatch(text.strip()) for text in texts]
    rules = _rules(texts, spelling.game)
    lines = []
    for number, text in enumerate(texts):
        beside = [texts[n] for n in (number - 1, number + 1) if 0 <= n < len(texts) and clean[n]]
        lines_up = any(len(row.rstrip()) == len(text.rstrip()) or len(row) == len(text) for row in beside)
        if not text.strip():
            kind = Kind.GAP
        elif text in rules or (not clean[number] and _is_prose(text.strip(), symbols, ground, lines_up)):
            kind = Kind.TEXT
        else:
            kind = Kind.ROW
        lines.append(Line(kind, text, text.strip()))
    return lines


def _rules(texts: list[str], game: Game) -> set[str]:
    """Lines of dashes that part two levels. Where dashes are the floor, other rows have them too."""
    own = {tile.symbols[0] for tile in game.palette}
    dashed = {text for text in texts if RULE.fullmatch(text.strip())}
    in_rows = {character for text in set(texts) - dashed for character in text}
    if game.palette[EMPTY].symbols[0] not in in_rows:
        return set()
    return {text for text in dashed if text.strip()[0] not in own | in_rows}


def _is_prose(text: str, symbols: set[str], ground: set[str], lines_up: bool) -> bool:
    if COMMENT.match(text) and text[0] not in symbols:
        return True
    letters = sum(map(str.isalpha, text))
    worded = bool(WORD.search(text)) and letters > sum(character in ground for character in text)
    if lines_up:  # It takes more to doubt a line that fits the grid.
        return worded and bool(re.search(r"[^\W\d_]{2}[ :'\"]|[ '\"][^\W\d_]{3}", text))
    return worded or symbols.isdisjoint(text.replace(" ", ""))


def _level(spelling: Spelling, size: Size, rows: list[Row]) -> Found:
    """Its floor has a symbol, so blanks around it are only margins."""
    texts = without_margins(rows)
    found = spelling.found(texts)
    used = set("".join(texts)) - {" "}
    ids = sorted(each for each in used if spelling.by_symbol(each) is None)
    if ids and len(ids) < len(used):
        raise spelling.refusal(texts, ids, "an id among symbols, so its meaning is in doubt", "Use one kind, or give")
    return found.drop_outer_wall(size)


def _blank_floored(spelling: Spelling, size: Size, rows: list[Row]) -> Found:
    """Blanks at the edges are floor too, unless a wall runs all the way round inside them."""
    inner = without_margins(rows)
    if len(set(map(len, inner))) == 1 and inner[0] and is_walled(spelling.tiles(inner)):
        return _level(spelling, size, rows)
    width = max(map(len, rows))
    check_sides(len(rows), width)
    if len(rows) == size[0] and max(len("".join(row).rstrip()) for row in rows) == size[1] < width:
        found = spelling.found(["".join(row).rstrip().ljust(size[1]) for row in rows])
        found.notes.append(f"The blanks beyond column {size[1]} were skipped, which leaves it the expected size.")
        return found
    ragged = min(map(len, rows)) < width
    if ragged and len(rows) == size[0]:  # An editor took off the trailing blanks, perhaps a whole column of them.
        width = max(width, size[1])
    found = spelling.found(["".join(row).ljust(width) for row in rows])
    if ragged:
        found.notes.append(f"Short rows were filled with floor, to a width of {width}.")
    return found


def _restore_full_rows(lines: list[Line]) -> None:
    """Where blanks are floor, a line of them as long as the rows is a row."""
    width = max((len(line.cells) for line in lines if line.kind is Kind.ROW), default=1)
    for line in lines:
        if line.kind is Kind.GAP and len(line.cells) >= width:
            line.kind = Kind.ROW


def _restore_trimmed_rows(lines: list[Line], size: Size) -> None:
    """Where an editor took off trailing blanks, empty lines are rows if they bring the level to just its height."""
    rows = [number for number, line in enumerate(lines) if line.kind is Kind.ROW]
    if not rows or any(line.cells[-1:] == " " for line in lines):
        return
    spans = ([line for line in lines if line.kind is not Kind.TEXT], lines[rows[0] : rows[-1] + 1])
    for line in next((span for span in spans if len(span) == size[0]), []):
        if line.kind is Kind.GAP:
            line.kind = Kind.ROW
