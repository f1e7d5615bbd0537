"""Sokoban's usual notation, as in .xsb and .sok files and Boxoban. Rows may be ragged, with blanks outside the wall."""

import numpy as np
import scipy

from whyrl.levels.files.found import Found, UnsupportedLevel
from whyrl.levels.files.sections import Row, without_margins
from whyrl.levels.files.spelling import Spelling, check_sides
from whyrl.levels.game import EMPTY, WALL, Size, size_text
from whyrl.levels.words import place_text

NOTATION = {"#": "wall", "@": "player", "$": "crate", ".": "target", "-": "floor", "_": "floor"}
ON_A_TARGET = {"*": "a crate", "B": "a crate", "+": "the player"}
BLANKS = {" ", "-", "_"}
SUFFIXES = (".xsb", ".sok")
WRITTEN = " #@$."  # By Sokoban's tile ids.
OUR_COMMENT = "; whyrl level of"  # It tells us that "." is a target and the ring of wall the outer one, in any level.


def as_text(tiles: np.ndarray) -> str:
    """A Sokoban level with its outer wall, as other programs expect it."""
    rows = ("".join(WRITTEN[tile] for tile in row) for row in np.pad(tiles, 1, constant_values=WALL).tolist())
    return "\n".join([f"{OUR_COMMENT} {size_text(tiles.shape)}", *rows, ""])


def symbols(spelling: Spelling) -> set[str]:
    return {*NOTATION, *ON_A_TARGET} if spelling.has(*NOTATION.values()) else set()


def fits(used: set[str], spelling: Spelling) -> bool:
    """Whether "." is a target: nothing else stands for one, and the floor is blank or the pieces are all XSB's."""
    if not symbols(spelling) or any(spelling.tile(each) == spelling.by_name("target") for each in used - {"."}):
        return False
    blank_floor = "." in used and not used.isdisjoint(BLANKS)
    ours = {each for each in used - symbols(spelling) - BLANKS if spelling.tile(each) is not None}
    return blank_floor or (not ours and not used.isdisjoint("$*+"))


def level(spelling: Spelling, size: Size | None, rows: list[Row]) -> Found:
    texts = without_margins(rows)
    width = max(map(len, texts))
    check_sides(len(texts), width)
    for row, text in enumerate(texts):
        for column, symbol in enumerate(text):
            if symbol in ON_A_TARGET and symbol not in spelling.legend:
                raise UnsupportedLevel(
                    f"{ON_A_TARGET[symbol]} starts on a target at {place_text((row, column))}, and {spelling.game} "
                    "has no tile for both at once. Move one of them."
                )
    found = spelling.found([text.ljust(width) for text in texts])
    outside = _outside(found.tiles)
    if (found.tiles[outside] != EMPTY).any():  # No wall closes it in, so every blank is floor, at the edges too.
        width = max(map(len, rows))
        check_sides(len(rows), width)
        return spelling.found(["".join(row).ljust(width) for row in rows])
    if outside.any():
        found.tiles[outside] = WALL
        found.notes.append("The blanks outside its walls became wall.")
    return found.drop_outer_wall(size, always=True)


def _outside(tiles: np.ndarray) -> np.ndarray:
    """The cells that a walk from beyond the edge can reach."""
    return np.asarray(~scipy.ndimage.binary_fill_holes(tiles == WALL))
