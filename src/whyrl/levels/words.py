"""Tiles and changes, as a designer would name them."""

from collections.abc import Iterable

import numpy as np

from whyrl.core.phrases import listed
from whyrl.levels.game import EMPTY, Cell, Game
from whyrl.levels.nouns import indefinite


def place_text(cell: Cell) -> str:
    return f"row {cell[0] + 1}, column {cell[1] + 1}"


def tile_text(game: Game, tiles: np.ndarray, cell: Cell) -> str:
    """Such as "the key at row 2, column 5"."""
    return f"the {game.words[tiles[cell]]} at {place_text(cell)}"


def change_text(game: Game, tiles: np.ndarray, cell: Cell, new: int) -> str:
    """Such as "erase the key at row 2, column 5"."""
    if tiles[cell] == EMPTY:
        return f"put {indefinite(game.words[new])} at {place_text(cell)}"
    return _to_tile(game, tile_text(game, tiles, cell), new)


def errand_text(game: Game, tiles: np.ndarray, cell: Cell, new: int) -> str:
    """Such as "the key at row 2, column 5 to erase it"."""
    if tiles[cell] == EMPTY:
        return f"{place_text(cell)} to put {indefinite(game.words[new])} there"
    return f"{tile_text(game, tiles, cell)} to {_to_tile(game, 'it', new)}"


def _to_tile(game: Game, old: str, new: int) -> str:
    return f"erase {old}" if new == EMPTY else f"replace {old} with {indefinite(game.words[new])}"


def abridged(items: Iterable[object], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    return listed(words if len(words) <= most else [*words[:most], f"{len(words) - most:,} more"])


def clause(sentence: str) -> str:
    """A sentence of the checklist, as part of another."""
    return sentence[0].lower() + sentence[1:].removesuffix(".")


def percent(chance: float) -> str:
    if 0 < chance < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= chance < 1 else f"{chance:.0%}"
