"""A level painted layer on layer, as editors keep it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.files.found import Found, UnknownTiles, listed, place
from whyrl.levels.files.spelling import NOTHING, Spelling, check_sides
from whyrl.levels.game import EMPTY, WALL, Cell, Size, is_cell

MAX_CELLS = 2**20  # Over all layers and objects.
TOO_MANY = f"its layers have over {MAX_CELLS:,} cells in all. Hide or merge some."


class Box(NamedTuple):
    """Where an object lies, in cells."""

    top: float
    left: float
    height: float
    width: float

    @property
    def middle(self) -> Cell:
        return math.floor(self.top + self.height / 2), math.floor(self.left + self.width / 2)

    def covered(self, size: tuple[int, ...]) -> list[Cell]:
        """The cells whose middles it covers. A thin box covers those along its own middle."""
        rows = _along(self.top, self.height, size[0]) or [self.middle[0]]
        columns = _along(self.left, self.width, size[1]) or [self.middle[1]]
        return [(row, column) for row in rows for column in columns]


def _along(start: float, length: float, count: int) -> range:
    return range(max(math.ceil(start - 0.5), 0), min(math.ceil(start + length - 0.5), count))


class Canvas:
    """Starts as floor. A tile is known by any of its names, of which the last is its number in the file."""

    def __init__(self, size: Size, spelling: Spelling) -> None:
        check_sides(*size)
        self.tiles, self.spelling = np.full(size, EMPTY), spelling
        self.notes: list[str] = []
        self._unknown: dict[Any, str] = {}
        self._covered: list[Cell] = []
        self._skipped: list[str] = []
        self._shrunk: list[str] = []
        self._bare = np.ones(size, bool)
        self._strokes = 0

    def paint(self, cell: Cell, names: Sequence[Any]) -> None:
        self._strokes += 1
        if self._strokes > MAX_CELLS:
            raise WhyrlError(TOO_MANY)
        tile = self.spelling.by_name(*names)
        if tile is None:
            label = next((name for name in names if name and isinstance(name, str)), None)
            self._unknown[names[-1]] = f"{names[-1]} ({shown(label)})" if label else str(names[-1])
        elif tile != NOTHING:
            if self.tiles[cell] not in (EMPTY, tile):
                self._covered.append(cell)
            self.tiles[cell], self._bare[cell] = tile, False

    def put_object(self, box: Box | None, names: Sequence[Any]) -> None:
        """A wall fills its box, and any other tile is one thing, however large its picture.

        Editors also keep objects that are no part of the grid, so a strange one is only skipped.
        """
        name, tile = next(filter(None, names), "with no name"), self.spelling.by_name(*names)
        if box is None or tile is None or not is_cell(box.middle, self.tiles.shape):
            self.skip("the object", name)
            return
        cells = box.covered(self.tiles.shape)
        if len(cells) > 1 and tile not in (WALL, NOTHING):
            self._shrunk.append(shown(name))
        for cell in cells if tile == WALL else [box.middle]:
            self.paint(cell, names)

    def skip(self, what: str, name: Any) -> None:
        self._skipped.append(f"{what} {name}" if name == "with no name" else f"{what} {shown(name)}")

    def finish(self, form: str, advice: str) -> Found:
        if self._unknown:
            keys, game = sorted(self._unknown), self.spelling.game
            raise UnknownTiles(
                f"it is {form}, and these of its tiles are unknown: {listed(self._unknown[key] for key in keys)}. "
                f"{' '.join([*self.notes, advice])} ({', '.join(game.words)}), or give a legend such as "
                f"{keys[0]}={game.words[1]}.",
                [str(key) for key in keys],
            )
        notes = list(self.notes)
        if self._skipped:
            notes.append(f"Skipped {listed(dict.fromkeys(self._skipped))}.")
        if self._shrunk:
            notes.append(
                f"These objects span several cells, and each was put on its middle one: {listed(self._shrunk)}."
            )
        if self._bare.any():
            notes.append(f"Cells with no tile became {self.spelling.game.words[EMPTY]}.")
        if self._covered:
            notes.append(f"An upper layer hides another tile at {listed((f'({place(c)})' for c in self._covered), 3)}.")
        return Found(self.tiles, notes=notes)
