"""How a level agent sees a level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.kernels.jit import kernel
from whyrl.levels.brief import Brief
from whyrl.levels.game import MAX_SIDE
from whyrl.levels.games import REPRESENTATIONS, WALL, env_id, find_env
from whyrl.levels.level import Level, size_text


@dataclass(frozen=True)
class Representation:
    """Narrow and turtle agents see a `window` centred on themselves, with wall beyond the level.

    Wide agents see the whole level. Observations are uint8 `(channels, rows, columns)`.
    """

    rules: Brief
    representation: str
    window: Any = None

    def __post_init__(self) -> None:
        if self.representation not in REPRESENTATIONS:
            raise unknown("representation", self.representation, REPRESENTATIONS)
        window = self.rules.size if self.wide else self.window or (self.rules.facts.crop,) * 2
        object.__setattr__(self, "window", tuple(int(side) for side in window))
        for side in self.window:
            whole_number("A side of the agent's window", side, 1, 3 * MAX_SIDE)

    @property
    def wide(self) -> bool:
        return self.representation == "wide"

    @property
    def env_id(self) -> str:
        return env_id(self.rules.game, self.representation)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rules.facts.channels, *self.window

    @property
    def channel_last_shape(self) -> tuple[int, ...]:
        """gym-pcgrl's own layout, which we also take."""
        return *self.window, self.rules.facts.channels

    @property
    def blank(self) -> float:
        """A hidden tile. Where 0 means floor and 1 wall, it is half of each."""
        return 0.5 if self.rules.facts.channels == 1 else 0.0

    @cached_property
    def action_names(self) -> list[str]:
        writes = [f"place {word}" for word in self.rules.facts.words]
        if self.wide:
            return [f"{write} at row {r + 1}, column {c + 1}" for r, c in np.ndindex(self.window) for write in writes]
        moves = ["move left", "move right", "move up", "move down"]
        return [*(moves if self.representation == "turtle" else ["skip"]), *writes]

    def for_level(self, level: Level) -> "Representation":
        """This view at the level's size, if the agent can take the level."""
        level.check()
        if level.game != self.rules.game:
            raise WhyrlError(f"This is a {level.game} level, but the agent designs {self.rules.game} levels.")
        if level.tiles.shape == self.rules.size:
            return self
        if self.wide:
            raise WhyrlError(
                f"The level is {size_text(level.tiles.shape)}, but this agent takes only {size_text(self.rules.size)} "
                "(rows x columns, without the outer wall). Resize the level, or use a narrow or turtle agent."
            )
        return replace(self, rules=replace(self.rules, size=level.tiles.shape))

    def placed(self, level: Level) -> Level:
        """With the agent in the middle, if it stands nowhere yet."""
        return level if level.position else Level(level.game, level.tiles, np.array(level.tiles.shape) // 2)

    def origins(self, levels: Sequence[Level]) -> np.ndarray:
        """Where each level's top left cell lies in its window."""
        if not self.wide and any(level.position is None for level in levels):
            raise WhyrlError(
                f"The level has no position, and what a {self.representation} agent does depends on where it stands. "
                "Give Level(game, tiles, position=(row, column))."
            )
        return self.origins_at(np.array([level.position or (0, 0) for level in levels]))

    def origins_at(self, positions: np.ndarray) -> np.ndarray:
        return np.zeros_like(positions) if self.wide else np.floor_divide(self.window, 2) - positions

    def observe(self, tiles: np.ndarray, origins: np.ndarray) -> np.ndarray:
        observations = np.empty((len(tiles), *self.shape), np.uint8)
        _observe(np.ascontiguousarray(tiles, np.int8), origins, observations)
        return observations


def view_of(env: Any) -> Representation | None:
    """What an agent sees in a level environment, given by name or as an object."""
    if isinstance(env, str) and (pair := find_env(env)):
        return Representation(Brief(pair[0]), pair[1])
    view = getattr(getattr(env, "unwrapped", None), "view", None)
    return view if isinstance(view, Representation) else None


@kernel
def _observe(tiles: np.ndarray, origins: np.ndarray, out: np.ndarray) -> None:
    _, channels, rows, columns = out.shape
    plane, flat = rows * columns, out.reshape(len(out), -1)
    for n in range(len(tiles)):
        cells, top, left = flat[n], origins[n, 0], origins[n, 1]
        walls = cells[min(WALL, channels - 1) * plane :]
        for i in range(len(cells)):
            cells[i] = 0
        for i in range(plane):
            walls[i] = 1
        for y in range(max(top, 0), min(top + tiles.shape[1], rows)):
            for x in range(max(left, 0), min(left + tiles.shape[2], columns)):
                tile = tiles[n, y - top, x - left]
                walls[y * columns + x] = tile == WALL
                if channels > 1:
                    cells[tile * plane + y * columns + x] = 1
