"""A level, with where the agent stands."""

import warnings
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike
from whyrl.levels import files
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import Problem, problems
from whyrl.levels.files.found import Found, Request, UnsupportedLevel
from whyrl.levels.game import Cell, Game, check_size, is_cell, size_text
from whyrl.levels.game_file import as_game
from whyrl.levels.games import game_named
from whyrl.levels.measure import Meter
from whyrl.levels.words import abridged


class Level:
    """`tiles` holds tile ids without the outer wall, and `position` is (row, column) from 0.

    `game` is the name of one of our games, or a designer's `.toml` file. Any level's `game` will do for another.
    """

    def __init__(self, game: Any, tiles: Any, position: Any = None) -> None:
        self.game: Any = as_game(game).handle
        try:
            self.tiles = np.array(tiles)
        except ValueError as error:
            raise WhyrlError("The rows of tiles differ in length. A level is a rectangle.") from error
        self.position: Cell | None = position
        self.check()
        self.tiles = self.tiles.astype(np.int8)
        self.position = None if position is None else (int(position[0]), int(position[1]))

    @property
    def facts(self) -> Game:
        return game_named(self.game)

    def check(self) -> None:
        """The attributes may have been edited, and the compiled rules trust them."""
        tiles, count = self.tiles, len(self.facts.tiles)
        if tiles.ndim != 2 or tiles.dtype.kind not in "biuf":
            raise WhyrlError(f"tiles must be rows of tile ids, not {tiles.dtype} of shape {tiles.shape}.")
        check_size(tiles.shape)
        surely_fine = tiles.dtype.kind != "f" and tiles.min() >= 0 and tiles.max() < count  # Far quicker than isin.
        if not surely_fine and len(strange := np.argwhere(~np.isin(tiles, range(count)))):
            row, column = strange[0]
            raise WhyrlError(
                f"Row {row + 1}, column {column + 1} holds {tiles[row, column]}, "
                f"but {self.game} tiles run from 0 to {count - 1}."
            )
        at = self.position.tolist() if isinstance(self.position, np.ndarray) else self.position
        if at is not None and not is_cell(at, tiles.shape):
            raise WhyrlError(f"position is {at!r}, which is not a (row, column) of a {size_text(tiles.shape)} level.")

    def copy(self) -> "Level":
        twin = object.__new__(Level)
        twin.game, twin.tiles, twin.position = self.game, self.tiles.copy(), self.position
        return twin

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Level):
            return NotImplemented
        return self.game == other.game and self.position == other.position and np.array_equal(self.tiles, other.tiles)

    def __str__(self) -> str:
        return files.grid.as_text(self.facts, self.tiles)

    def __repr__(self) -> str:
        return f"Level({self.game}, {size_text(self.tiles.shape)}, position={self.position})"

    def stats(self) -> dict[str, int]:
        """The statistics. For our own games they are gym-pcgrl's, under its names."""
        self.check()
        public = [stat.name for stat in self.facts.stats if stat.public]
        figures = Meter(Brief(self.game, self.tiles.shape), public).figures(self.tiles)
        return {name: figures[name] for name in public}

    def problems(self, criteria: Any = None) -> list[Problem]:
        """The unmet criteria as sentences, each with its `cells`. Empty for a finished level."""
        self.check()
        return problems(self.tiles, Brief(self.game, self.tiles.shape).adjusted(criteria))

    def save(self, path: PathLike) -> None:
        """Write `.json` or a Tiled map (`.tmx`, `.tmj`), which keep the position, or `.csv`, `.xsb` or text."""
        checked = Level(self.game, self.tiles, self.position)
        files.write(path, self.facts, Found(checked.tiles, checked.position))

    @staticmethod
    def load(path: PathLike, game: Any = None, *, legend: Any = None) -> "Level":
        """Open a level file, or one level of a collection as `"levels.xsb#3"`. Files that we save as JSON or for Tiled
        name their game. `legend` says what the file's own symbols or numbers mean, as in `{"~": "wall", 17: "key"}`.
        """
        file, number = files.numbered(path)
        with files.opened(file, _request(game, legend)) as reading:
            return Level.of(reading.game, reading.level(number))

    @staticmethod
    def load_all(path: PathLike, game: Any = None, *, legend: Any = None) -> "list[Level]":
        """Every level in a file. Those that the game has no tiles for are left out, with a warning that lists them."""
        levels, left_out = [], {}
        with files.opened(path, _request(game, legend)) as reading:
            for number in range(1, len(reading.entries) + 1):
                try:
                    levels.append(Level.of(reading.game, reading.level(number)))
                except UnsupportedLevel as error:
                    left_out[number] = error
            if not levels:
                raise left_out[1]
        if left_out:
            first = next(iter(left_out.values()))
            message = f"Left out {len(left_out)} of the levels in {path}: {abridged(left_out, 50)}."
            warnings.warn(f"{message} For example, {first}", stacklevel=2)
        return levels

    @staticmethod
    def parse(text: str, game: Any = None, *, legend: Any = None) -> "Level":
        """`load`, for the text of a file."""
        if not isinstance(text, str):
            raise WhyrlError(f"Level.parse takes text, not {type(text).__name__}. Open a file with Level.load.")
        reading = files.parse(text, _request(game, legend))
        return Level.of(reading.game, reading.level())

    @staticmethod
    def of(game: Game, found: Found) -> "Level":
        return Level(game, found.tiles, found.position)


def _request(game: Any, legend: Any) -> Request:
    return Request(None if game is None else as_game(game), legend=legend or {})
