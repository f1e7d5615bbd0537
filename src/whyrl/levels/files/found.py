"""What a reader is given, and what it found."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.entries import shown
from whyrl.levels.game import WALL, Cell, Game, Size, size_text
from whyrl.levels.games import GAMES

MAX_BYTES, MAX_LINES, MAX_LEVELS = 8 * 2**20, 200_000, 10_000  # Of one file.


class UnsupportedLevel(WhyrlError):
    """A sound level that the game's tiles cannot express."""


class UnknownTiles(WhyrlError):
    """A legend with these `keys` would let the file be read."""

    def __init__(self, message: str, keys: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.keys = list(keys)


@dataclass(frozen=True)
class Request:
    """`size` is what the agent was made for. `beside` gives the text of a file that this one names, if it is there."""

    game: Game | None = None
    size: Size | None = None
    legend: Mapping[Any, Any] = field(default_factory=dict)
    beside: Callable[[str], str | None] = lambda _: None

    def game_of(self, named: Game | None = None) -> Game:
        """The game to read for, given the one that the file names."""
        game = self.game or named
        if game is None:
            raise WhyrlError(f"it does not name its game. Say which it is: {', '.join(GAMES)} or a game file.")
        if named and named.name != game.name:
            raise WhyrlError(f"it is a {named} level, and a {game} level is needed.")
        return game


@dataclass
class Found:
    """One level of a file, with what a designer saved beside its tiles."""

    tiles: np.ndarray
    position: Any = None
    locks: list[Cell] = field(default_factory=list)
    criteria: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # What was changed or left out, as sentences.

    def locked(self) -> np.ndarray:
        mask = np.zeros(self.tiles.shape, bool)
        for cell in self.locks:
            mask[cell] = True
        return mask

    def drop_outer_wall(self, size: Size | None, *, always: bool = False) -> "Found":
        """A level is stored without its outer wall. Unless `always`, a ring of wall is that only around `size`."""
        inside = self.tiles[1:-1, 1:-1]
        expected = inside.shape == size or (always and self.tiles.shape != size)
        if expected and is_walled(self.tiles):
            self.tiles = inside
            self.notes.append("Its outer wall was left off, as every level has one.")
        return self


@dataclass
class Entry:
    """A level is made only when it is asked for, so a fault in one leaves the others readable."""

    title: str
    make: Callable[[], Found]


@dataclass
class Reading:
    form: str  # Such as "a Tiled map".
    game: Game
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.entries:
            raise WhyrlError("it holds no rows of tiles.")
        check_count(len(self.entries), "levels", MAX_LEVELS)

    def level(self, number: int | None = None) -> Found:
        """The level with this number, from 1, or the only one."""
        count = len(self.entries)
        if number is None and count > 1:
            raise WhyrlError(
                f"it holds {count:,} levels. Choose one by putting #1 to #{count} after the file's name, "
                "or read them all with Level.load_all."
            )
        if number is not None and not 1 <= number <= count:
            raise WhyrlError(f"it has no level {number}. Its levels are numbered from 1 to {count}.")
        try:
            return self.entries[(number or 1) - 1].make()
        except WhyrlError as error:
            if count > 1:
                error.args = (f"in level {number}, {error}",)  # It keeps its class, which callers go by.
            raise

    def summary(self, found: Found, number: int | None = None) -> str:
        """What was read, as what, and what was skipped or changed."""
        what = f"a level of {size_text(found.tiles.shape)}"
        if len(self.entries) > 1 and number:
            title = self.entries[number - 1].title
            titled = f"titled {shown(title)}, " if title else ""
            what = f"level {number} of {len(self.entries):,} ({titled}{size_text(found.tiles.shape)})"
        return " ".join([f"Read {what} from {self.form}.", *self.notes, *found.notes])


@contextmanager
def structure(kind: str) -> Iterator[None]:
    """An editor's file is trusted to have the keys and types that the editor writes. This reports one that has not."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, zlib.error) as error:
        raise WhyrlError(f"it is a damaged {kind} ({type(error).__name__}: {str(error)[:120]}).") from error


def check_count(count: int, things: str, most: int) -> None:
    if count > most:
        raise WhyrlError(f"it holds {count:,} {things}, over the limit of {most:,}. Split it.")


def is_walled(tiles: np.ndarray) -> bool:
    edges = np.concatenate([tiles[0], tiles[-1], tiles[:, 0], tiles[:, -1]])
    return min(tiles.shape) > 2 and bool((edges == WALL).all())
