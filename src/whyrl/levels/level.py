"""A level, with where the agent stands."""

from typing import TYPE_CHECKING, Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike
from whyrl.levels.brief import Brief, check_size
from whyrl.levels.games import game_named

if TYPE_CHECKING:
    from whyrl.levels.problems import Problem


class Level:
    """`tiles` holds tile ids without the outer wall, and `position` is (row, column) from 0."""

    def __init__(self, game: str, tiles: Any, position: Any = None) -> None:
        facts = game_named(game)
        try:
            grid = np.array(tiles)
        except ValueError as error:
            raise WhyrlError("The rows of tiles differ in length. A level is a rectangle.") from error
        if grid.ndim != 2 or grid.dtype.kind not in "biuf":
            raise WhyrlError(f"tiles must be rows of tile ids, not {grid.dtype} of shape {grid.shape}.")
        check_size(grid.shape)
        self.game, self.tiles = facts.name, grid
        self.position: tuple[int, int] | None = position
        self.check()
        self.tiles = grid.astype(np.int8)
        self.position = None if position is None else (int(position[0]), int(position[1]))

    def check(self) -> None:
        """The attributes may have been edited, and the compiled rules trust them."""
        tiles, count = self.tiles, len(game_named(self.game).tiles)
        if tiles.dtype.kind == "f" or tiles.min() < 0 or tiles.max() >= count:
            for row, column in np.argwhere(~np.isin(tiles, range(count)))[:1]:
                raise WhyrlError(
                    f"Row {row + 1}, column {column + 1} holds {tiles[row, column]}, "
                    f"but {self.game} tiles run from 0 to {count - 1}."
                )
        at = self.position.tolist() if isinstance(self.position, np.ndarray) else self.position
        pair = isinstance(at, tuple | list) and len(at) == 2
        if at is not None and not (pair and all(p in range(n) for p, n in zip(at, tiles.shape, strict=True))):
            raise WhyrlError(f"position is {at!r}, which is not a (row, column) of a {size_text(tiles.shape)} level.")

    def copy(self) -> "Level":
        twin = object.__new__(Level)
        twin.game, twin.tiles, twin.position = self.game, self.tiles.copy(), self.position
        return twin

    def __eq__(self, other: object) -> bool:
        same_kind = isinstance(other, Level) and (self.game, self.position) == (other.game, other.position)
        return same_kind and np.array_equal(self.tiles, other.tiles)  # type: ignore[attr-defined]

    def __str__(self) -> str:
        symbols = game_named(self.game).symbols
        return "\n".join("".join(symbols[tile][0] for tile in row) for row in self.tiles)

    def __repr__(self) -> str:
        return f"Level({self.game}, {size_text(self.tiles.shape)}, position={self.position})"

    def stats(self) -> dict[str, int]:
        """The statistics, under gym-pcgrl's names."""
        from whyrl.levels.problems import all_stats

        found = all_stats(self)
        return {stat.name: found[stat.name] for stat in game_named(self.game).stats if stat.public}

    def problems(self, criteria: Any = None) -> "list[Problem]":
        """The unmet criteria as sentences, each with its `cells`. Empty for a finished level."""
        from whyrl.levels.problems import problems

        return problems(self, Brief(self.game, criteria=criteria or {}))

    def save(self, path: PathLike) -> None:
        """Write `.json` (which keeps the position), `.csv`, or a character grid."""
        from whyrl.levels.files import write

        write(self, path)

    @staticmethod
    def load(path: PathLike, game: str | None = None) -> "Level":
        """Open a character grid, CSV or JSON. Only our JSON names its game."""
        from whyrl.levels.files import read

        return read(path, game)


def size_text(size: Any) -> str:
    return f"{size[0]}x{size[1]}"
