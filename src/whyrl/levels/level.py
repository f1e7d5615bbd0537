"""A level, with where the agent stands."""

from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike
from whyrl.levels import formats
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import Problem, problems
from whyrl.levels.game import Cell, Game, check_size, size_text
from whyrl.levels.game_file import as_game
from whyrl.levels.games import game_named
from whyrl.levels.measure import Meter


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
        surely_fine = tiles.dtype.kind != "f" and tiles.min() >= 0 and tiles.max() < count
        if not surely_fine and len(strange := np.argwhere(~np.isin(tiles, range(count)))):
            row, column = strange[0]
            raise WhyrlError(
                f"Row {row + 1}, column {column + 1} holds {tiles[row, column]}, "
                f"but {self.game} tiles run from 0 to {count - 1}."
            )
        at = self.position.tolist() if isinstance(self.position, np.ndarray) else self.position
        if at is not None and not _is_cell(at, tiles.shape):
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
        palette = self.facts.palette
        return "\n".join("".join(palette[tile].symbols[0] for tile in row) for row in self.tiles)

    def __repr__(self) -> str:
        return f"Level({self.game}, {size_text(self.tiles.shape)}, position={self.position})"

    def stats(self) -> dict[str, int]:
        """The statistics. For our own games they are gym-pcgrl's, under its names."""
        self.check()
        stats = self.facts.stats
        meter = Meter(Brief(self.game, self.tiles.shape), [stat.name for stat in stats if stat.public])
        figures = meter.statistics(self.tiles[None])[0].tolist()
        return {stat.name: figure for stat, figure in zip(stats, figures, strict=True) if stat.public}

    def problems(self, criteria: Any = None) -> list[Problem]:
        """The unmet criteria as sentences, each with its `cells`. Empty for a finished level."""
        self.check()
        return problems(self.tiles, Brief(self.game, self.tiles.shape, criteria or {}))

    def save(self, path: PathLike) -> None:
        """Write `.json` (which keeps the position), `.csv`, or a character grid."""
        formats.write(self, path)

    @staticmethod
    def load(path: PathLike, game: Any = None) -> "Level":
        """Open a character grid, CSV or JSON. Only our JSON names its game."""
        return Level(*formats.read(path, game))

    @staticmethod
    def parse(text: str, game: Any = None) -> "Level":
        """`load`, for the text of a file."""
        return Level(*formats.parse(text, game))


def _is_cell(at: Any, size: tuple[int, ...]) -> bool:
    return isinstance(at, tuple | list) and len(at) == 2 and at[0] in range(size[0]) and at[1] in range(size[1])
