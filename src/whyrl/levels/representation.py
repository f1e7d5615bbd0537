"""How a level agent sees a level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.kernels.jit import kernel
from whyrl.levels import overlays
from whyrl.levels.brief import Brief
from whyrl.levels.game import MAX_SIDE, Cell, check_size, size_text
from whyrl.levels.games import REPRESENTATIONS, WALL, env_id, find_env
from whyrl.levels.goal import Goal, pinned
from whyrl.levels.level import Level
from whyrl.levels.locks import cells_of, read_locks
from whyrl.levels.stepping import NARROW, TURTLE, WIDE

CONTROLLABLE = "controllable"
MOVES = ("move left", "move right", "move up", "move down")


@dataclass(frozen=True)
class Representation:
    """Narrow and turtle agents see a `window` centred on themselves, with wall beyond the level.

    Wide agents see the whole level. Observations are uint8 `(channels, rows, columns)`. Controllable agents act as
    wide ones do, at any size, and see the float32 planes of `levels.overlays`. No agent may change the `locked` cells.
    """

    rules: Brief
    representation: str
    window: Any = None
    locked: tuple[Cell, ...] = ()

    def __post_init__(self) -> None:
        if self.representation not in (*REPRESENTATIONS, CONTROLLABLE):
            raise unknown("representation", self.representation, (*REPRESENTATIONS, CONTROLLABLE))
        if self.controllable and self.rules.goal != "criteria":
            raise WhyrlError(f"A controllable generator works to criteria, not to goal={self.rules.goal!r}.")
        window = self.rules.size if self.wide else self.window or (self.rules.facts.crop,) * 2
        if np.shape(window) != (2,):
            raise WhyrlError(f"The agent's window is (rows, columns), not {window!r}.")
        sides = tuple(whole_number("A side of the agent's window", side, 1, 3 * MAX_SIDE) for side in window)
        object.__setattr__(self, "window", sides)

    @property
    def controllable(self) -> bool:
        return self.representation == CONTROLLABLE

    @property
    def wide(self) -> bool:
        """Whether it has no cursor, and may write anywhere."""
        return self.representation in ("wide", CONTROLLABLE)

    @property
    def acting(self) -> int:
        """How `levels.stepping` reads its actions."""
        return {"narrow": NARROW, "turtle": TURTLE}.get(self.representation, WIDE)

    @cached_property
    def env_id(self) -> str:
        return env_id(self.rules.game, self.representation)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        game = self.rules.facts
        return overlays.channel_count(game) if self.controllable else game.channels, *self.window

    @property
    def channel_last_shape(self) -> tuple[int, ...]:
        """gym-pcgrl's own layout, which we also take."""
        return *self.window, self.shape[0]

    @property
    def blank(self) -> float:
        """A hidden tile. Where 0 means floor and 1 wall, it is half of each."""
        return 0.5 if self.shape[0] == 1 else 0.0

    @property
    def first_write(self) -> int:
        """A narrow or turtle agent's action that writes tile 0. The other tiles follow."""
        return len(MOVES) if self.representation == "turtle" else 1

    @cached_property
    def action_names(self) -> list[str]:
        writes = [f"place {word}" for word in self.rules.facts.words]
        if self.wide:
            return [f"{write} at row {r + 1}, column {c + 1}" for r, c in np.ndindex(self.window) for write in writes]
        return [*(MOVES if self.representation == "turtle" else ["skip"]), *writes]

    @cached_property
    def locks(self) -> np.ndarray:
        locks = np.zeros(self.rules.size, bool)
        for cell in self.locked:
            locks[cell] = True
        return locks

    @cached_property
    def goal(self) -> Goal:
        return Goal(self.rules)

    def asked(self, criteria: Any = None, locks: Any = None) -> "Representation":
        """This view with some criteria changed, and with these locks in place of its own."""
        locked = self.locked if locks is None else tuple(cells_of(read_locks(locks, self.rules.size)))
        return replace(self, rules=self.rules.adjusted(criteria), locked=locked)

    def starting_from(self, tiles: np.ndarray) -> "Representation":
        """This view, with its goal `pinned` to that first level."""
        rules = pinned(self.rules, tiles)
        return self if rules is self.rules else replace(self, rules=rules)

    def resized(self, size: Any) -> "Representation":
        rules = self.rules.resized(check_size(size))
        if rules is self.rules:
            return self
        if self.representation == "wide":
            raise WhyrlError(
                f"The level is {size_text(size)}, but this agent takes only {size_text(self.rules.size)} (rows x "
                "columns, without the outer wall). Resize the level, or use a controllable, narrow or turtle agent."
            )
        return replace(self, rules=rules, locked=())

    def for_level(self, level: Level) -> "Representation":
        """This view at the level's size, if the agent can take the level."""
        level.check()
        if level.game != self.rules.game:
            if str(level.game) == str(self.rules.game):
                raise WhyrlError(
                    f"The level is of another version of {level.game} than the agent was trained on. "
                    "Use the game file as it was then, or train the agent again."
                )
            raise WhyrlError(f"This is a {level.game} level, but the agent designs {self.rules.game} levels.")
        return self if level.tiles.shape == self.rules.size else self.resized(level.tiles.shape)

    def placed(self, level: Level) -> Level:
        """With the agent in the middle, if it stands nowhere yet."""
        return level if level.position else Level(level.game, level.tiles, np.array(level.tiles.shape) // 2)

    def positions(self, levels: Sequence[Level]) -> np.ndarray:
        if not self.wide and any(level.position is None for level in levels):
            raise WhyrlError(
                f"The level has no position, and what a {self.representation} agent does depends on where it stands. "
                "Give Level(game, tiles, position=(row, column))."
            )
        return np.array([level.position or (0, 0) for level in levels])

    def origins(self, levels: Sequence[Level]) -> np.ndarray:
        """Where each level's top left cell lies in its window."""
        return self.origins_at(self.positions(levels))

    def origins_at(self, positions: np.ndarray) -> np.ndarray:
        return np.zeros_like(positions) if self.wide else self._centre - positions

    @cached_property
    def _centre(self) -> np.ndarray:
        return np.floor_divide(self.window, 2)

    def observe(self, tiles: np.ndarray, positions: np.ndarray, goals: np.ndarray | None = None) -> np.ndarray:
        """`goals` are as `Brief.goal_ranges` gives them. Without them, each level is the start of an episode."""
        if self.controllable:
            stats, locks = self.goal.meter.statistics(tiles), np.broadcast_to(self.locks, tiles.shape)
            goals = self.rules.goal_ranges(stats) if goals is None else goals
            return overlays.observe(self.rules.facts, tiles, locks, stats, goals).transpose(0, 3, 1, 2).copy()
        observations = np.empty((len(tiles), *self.shape), np.uint8)
        _observe(np.ascontiguousarray(tiles, np.int8), self.origins_at(positions), observations)
        return observations

    def masks(self, tiles: np.ndarray, positions: np.ndarray, observations: Any = None) -> np.ndarray | None:
        """`(levels, actions)`, true where an action is allowed, or None if all are. `observations` saves time."""
        if self.controllable:
            observations = self.observe(tiles, positions) if observations is None else observations
            return overlays.allowed(self.rules.facts, observations.transpose(0, 2, 3, 1))
        if not self.locked:
            return None
        writes = ~self.locks[..., None] | (tiles[..., None] == np.arange(len(self.rules.facts.tiles)))
        if self.wide:
            return writes.reshape(len(tiles), -1)
        here = writes[np.arange(len(tiles)), *positions.T]
        return np.concatenate([np.ones((len(tiles), self.first_write), bool), here], 1)

    def settings(self) -> dict[str, Any]:
        """Plain data, from which `restored` makes it again."""
        settings = {"rules": self.rules.settings(), "representation": self.representation, "window": self.window}
        return {**settings, "locks": self.locks.tolist()} if self.locked else settings

    @classmethod
    def restored(cls, settings: Mapping[str, Any]) -> "Representation":
        view = cls(Brief(**settings["rules"]), settings["representation"], settings["window"])
        return view.asked(locks=settings.get("locks"))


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
