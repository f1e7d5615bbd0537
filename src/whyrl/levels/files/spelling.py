"""Which tile a cell of a file stands for."""

import re
import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, unknown
from whyrl.levels.entries import plain, shown
from whyrl.levels.files.found import Found, UnknownTiles
from whyrl.levels.game import EMPTY, MAX_SIDE, Game
from whyrl.levels.words import abridged, place_text

NOTHING = -1  # What a legend's "nothing" gives: a decoration, through which the tile below shows.
NUMBER = re.compile(r"([0-9]{1,9})([.,]0*)?(e\+0+)?")  # Also as spreadsheets and NumPy write whole numbers.
Rows = Sequence[Sequence[str]]


class Spelling:
    """A cell is looked up in the caller's legend, then the format's, then among the game's symbols, names and ids."""

    def __init__(self, game: Game, legend: Mapping[Any, Any], notation: Mapping[str, str] | None = None) -> None:
        if not isinstance(legend, Mapping):
            raise WhyrlError(f"A legend is a dict such as {{1: {game.tiles[1]!r}}}, not {shown(legend)}.")
        self.game, self.tile = game, cache(self._tile)
        self._names = _names(game)
        borrowed = {symbol: self._names[plain(name)] for symbol, name in (notation or {}).items()}
        self._symbols = _symbols(game) | borrowed
        self.takes_ids = not any(tile.symbols[0].isdigit() for tile in game.palette)
        self.legend = {str(key): self._meaning(name) for key, name in legend.items()}

    def _meaning(self, name: Any) -> int:
        tile = self._names.get(plain(str(name)))
        if tile is None and plain(str(name)) != "nothing":
            raise unknown(f"{self.game} tile", name, [*self.game.words, "nothing"])
        return NOTHING if tile is None else tile

    def has(self, *names: str) -> bool:
        return all(plain(name) in self._names for name in names)

    def by_name(self, *names: Any) -> int | None:
        """For editors, whose tiles and objects have names. The first name that means something decides."""
        in_legend = [self.legend[str(name)] for name in names if str(name) in self.legend]
        in_game = [self._names.get(plain(name)) for name in names if isinstance(name, str)]
        return next((tile for tile in (*in_legend, *in_game) if tile is not None), None)

    def by_symbol(self, cell: str) -> int | None:
        if cell in self.legend:
            return max(self.legend[cell], EMPTY)
        return self._symbols.get(cell, EMPTY if cell in ("", " ") else None)

    def _tile(self, cell: str) -> int | None:
        tile = self.by_symbol(cell)
        if tile is not None:
            return tile
        number = NUMBER.fullmatch(cell.lower())
        if number is None:
            return self._names.get(plain(cell))
        if number[1] != cell:
            return self.tile(number[1])
        return int(cell) if self.takes_ids and int(cell) < len(self.game.tiles) else None

    def tiles(self, rows: Rows) -> np.ndarray:
        check_rectangle(rows)
        known = {cell: self.tile(cell) for row in rows for cell in row}
        strange = [cell for cell, tile in known.items() if tile is None]
        if strange:
            hint = "Tiled writes that in CSV for no tile: open the map itself, or give" if "-1" in strange else ""
            raise self.refusal(rows, strange, f"which is no {self.game} tile", hint)
        return np.array([[known[cell] for cell in row] for row in rows])

    def found(self, rows: Rows) -> Found:
        """The level, with a note on each sign that is not the game's own, so that a wrong reading shows."""
        found = Found(self.tiles(rows))
        pairs = zip((cell for row in rows for cell in row), found.tiles.ravel().tolist(), strict=True)
        foreign = sorted({(tile, cell) for cell, tile in set(pairs) if not self._is_own(cell, tile)})
        if foreign:
            meanings = (f"{cell[:20]!r} as {self.game.words[tile]}" for tile, cell in foreign)
            found.notes.append(f"Read {abridged(meanings, 12)}.")
        return found

    def _is_own(self, cell: str, tile: int) -> bool:
        own = "", self.game.palette[tile].symbols[0], self.game.tiles[tile], self.game.words[tile]
        return cell.strip().lower() in map(str.lower, own)

    def refusal(self, rows: Rows, strange: list[str], cause: str, hint: str = "") -> UnknownTiles:
        cell = next((r, list(row).index(strange[0])) for r, row in enumerate(rows) if strange[0] in row)
        symbols = ", ".join(f"{tile.symbols[0]} {tile.name}" for tile in self.game.palette)
        ids = f" or the ids 0 to {len(self.game.tiles) - 1}," if self.takes_ids else ""
        advice = hint or f"Use {symbols},{ids} or give"
        return UnknownTiles(f"{place_text(cell)} holds {strange[0][:20]!r}, {cause}. {advice} a legend.", strange)


def _names(game: Game) -> dict[str, int]:
    aliases = {plain(name): number for number, tile in enumerate(game.palette) for name in tile.aliases}
    return aliases | {plain(name): number for names in (game.words, game.tiles) for number, name in enumerate(names)}


def _symbols(game: Game) -> dict[str, int]:
    """A symbol may be in the other case too, unless that is another tile's."""
    symbols = {symbol: number for number, tile in enumerate(game.palette) for symbol in tile.symbols}
    symbols |= {name: number for number, name in enumerate(game.tiles) if len(name) == 1}
    return {symbol.swapcase(): number for symbol, number in symbols.items()} | symbols


def check_rectangle(rows: Rows) -> None:
    width = statistics.mode(map(len, rows))
    check_sides(len(rows), max(map(len, rows)))
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise WhyrlError(
                f"row {number} has {len(row)} {'tile' if len(row) == 1 else 'tiles'} where the others have {width}, "
                f"so it goes wrong at column {min(len(row), width) + 1}. A level is a rectangle."
            )


def check_sides(rows: int, columns: int) -> None:
    if min(rows, columns) < 1:
        raise WhyrlError("it holds no rows of tiles.")
    for count, lines in ((rows, "rows"), (columns, "columns")):
        if count > MAX_SIDE + 3:  # With an outer wall and labels.
            raise WhyrlError(f"it has {count:,} {lines}, and a level has from 1 to {MAX_SIDE}.")
