"""A level painted layer on layer, as editors keep it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.files.found import Found, UnknownTiles
from whyrl.levels.files.spelling import NOTHING, Spelling, check_sides
from whyrl.levels.game import EMPTY, WALL, Cell, Size, is_cell
from whyrl.levels.locks import cells_of
from whyrl.levels.words import abridged, place_text

MAX_CELLS = 2**20  # Over all layers and objects.
Names = Sequence[Any]  # All that a tile is called in a file. The last is what a refusal asks a legend for.


class Extent(NamedTuple):
    """Where an object lies along one axis, in cells. It is held by the point that is `pivot` of the way along it."""

    start: float
    length: float
    pivot: float = 0.5

    @property
    def held(self) -> int:
        """Where it would lie if it shrank to one cell around its pivot."""
        side = min(self.length, 1)
        return math.floor(self.start + self.pivot * (self.length - side) + side / 2)

    @property
    def covered(self) -> slice:
        """The cells whose middles it covers, or if it is too thin for that, the one that it is held by."""
        first, end = math.ceil(self.start - 0.5), math.ceil(self.start + self.length - 0.5)
        return slice(max(first, 0), end) if first < end else slice(self.held, self.held + 1)


Box = tuple[Extent, Extent]  # Down, and across.


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise WhyrlError(f"its layers and objects have over {MAX_CELLS:,} cells in all. Merge or delete some.")


class Canvas:
    """It notes whatever is skipped or painted over, and refuses at the end if any tile was unknown."""

    def __init__(self, size: Size, spelling: Spelling) -> None:
        check_sides(*size)
        self.spelling = spelling
        self.notes: list[str] = []
        self._tiles, self._hidden = np.full(size, NOTHING, np.int8), np.zeros(size, bool)
        self._unknown: dict[Any, str] = {}
        self._skipped: list[str] = []
        self._shrunk: list[str] = []
        self._painted = 0

    def paint(self, cells: np.ndarray, numbers: np.ndarray, names_of: Callable[[int], Names]) -> None:
        """A layer's tiles, by their `numbers` in the file. `cells` is `(tiles, 2)`."""
        kinds, which = np.unique(numbers, return_inverse=True)
        tiles = np.array([self._tile(names_of(number)) for number in kinds.tolist()], np.int8)
        self._lay(tuple(cells.T), tiles[which])

    def put_object(self, box: Box | None, names: Names) -> None:
        """A wall fills its box, and any other tile is one thing, however large its picture.

        Editors also keep objects that are no part of the grid, so a strange one is only skipped.
        """
        name, tile = next(filter(None, names), None), self.spelling.by_name(*names)
        if box is None or tile is None or not is_cell(cell := (box[0].held, box[1].held), self._tiles.shape):
            self.skip("the object", name)
            return
        covered = box[0].covered, box[1].covered
        if tile not in (WALL, NOTHING) and self._tiles[covered].size > 1:
            self._shrunk.append(shown(name))
        self._lay(covered if tile == WALL else cell, tile)

    def skip(self, what: str, name: Any) -> None:
        self._skipped.append(f"{what} {shown(name) if name else 'with no name'}")

    def _tile(self, names: Names) -> int:
        tile = self.spelling.by_name(*names)
        if tile is None:
            *labels, key = filter(None, names)
            self._unknown[key] = f"{key} ({shown(labels[0])})" if labels else str(key)
        return NOTHING if tile is None else tile

    def _lay(self, where: Cell | tuple[Any, ...], new: np.ndarray | int) -> None:
        old = self._tiles[where]
        self._painted += old.size
        check_cells(self._painted)
        laid = np.where(new == NOTHING, old, new)
        self._hidden[where] |= (old > EMPTY) & (old != laid)
        self._tiles[where] = laid

    def finish(self, form: str, advice: str) -> Found:
        game, notes = self.spelling.game, list(self.notes)
        if self._unknown:
            keys = sorted(self._unknown)
            raise UnknownTiles(
                f"it is {form}, and these of its tiles are unknown: {abridged(self._unknown[key] for key in keys)}. "
                f"{' '.join([*notes, advice])} ({', '.join(game.words)}), or give a legend such as "
                f"{keys[0]}={game.words[WALL]}.",
                [str(key) for key in keys],
            )
        if self._skipped:
            notes.append(f"Skipped {abridged(dict.fromkeys(self._skipped))}.")
        if self._shrunk:
            shrunk = abridged(dict.fromkeys(self._shrunk))
            notes.append(f"These objects span several cells, and each was put on just one: {shrunk}.")
        if (self._tiles == NOTHING).any():
            notes.append(f"Cells with no tile became {game.words[EMPTY]}.")
        if self._hidden.any():
            places = abridged((f"({place_text(cell)})" for cell in cells_of(self._hidden)), 3)
            notes.append(f"An upper layer hides another tile at {places}.")
        return Found(np.maximum(self._tiles, EMPTY), notes=notes)
