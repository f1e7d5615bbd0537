"""A level painted layer on layer, as editors keep it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whyrl.levels.entries import shown
from whyrl.levels.files.found import Found, UnknownTiles, listed, place
from whyrl.levels.files.spelling import NOTHING, Spelling, check_sides
from whyrl.levels.game import EMPTY, Cell, Size


class Canvas:
    """Starts as floor. A tile is known by any of its names, of which the last is its number in the file."""

    def __init__(self, size: Size, spelling: Spelling) -> None:
        check_sides(*size)
        self.tiles, self.spelling = np.full(size, EMPTY), spelling
        self.notes: list[str] = []
        self._unknown: dict[Any, str] = {}
        self._covered: list[Cell] = []
        self._skipped: list[str] = []

    def paint(self, cell: Cell, names: Sequence[Any]) -> None:
        tile = self.spelling.by_name(*names)
        if tile is None:
            label = next((name for name in names if name and isinstance(name, str)), None)
            self._unknown[names[-1]] = f"{names[-1]} ({shown(label)})" if label else str(names[-1])
        elif tile != NOTHING:
            if self.tiles[cell] not in (EMPTY, tile):
                self._covered.append(cell)
            self.tiles[cell] = tile

    def put_object(self, cell: Cell, names: Sequence[Any]) -> None:
        """Editors also keep objects that are no part of the grid, so a strange one is only skipped."""
        inside = cell[0] in range(self.tiles.shape[0]) and cell[1] in range(self.tiles.shape[1])
        if inside and self.spelling.by_name(*names) is not None:
            self.paint(cell, names)
        else:
            self.skip("the object", next(filter(None, names), "with no name"))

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
        if self._covered:
            notes.append(f"An upper layer hides another tile at {listed((f'({place(c)})' for c in self._covered), 3)}.")
        return Found(self.tiles, notes=notes)
