"""The level games as Gymnasium environments. Meeting the goal terminates; running out of changes truncates."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from whyrl.core.errors import WhyrlError
from whyrl.levels.art import draw
from whyrl.levels.batch import LevelBatch
from whyrl.levels.brief import Brief
from whyrl.levels.game import size_text
from whyrl.levels.games import CHANGES_IN_PLAY
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation


def _boards(
    count: int, game: Any, representation: str, change_percentage: float = 0.2, window: Any = None, **rules: Any
) -> LevelBatch:
    return LevelBatch(Representation(Brief(game, **rules), representation, window), count, change_percentage)


def spaces_of(view: Representation) -> tuple[Any, Any]:
    planes = spaces.Box(0, 1, view.shape, np.float32 if view.controllable else np.uint8)
    return planes, spaces.Discrete(len(view.action_names))


def changes_in_play(view: Representation) -> float:
    """The share of a level's tiles that an agent may change, unless it is told otherwise."""
    return 1.0 if view.controllable else CHANGES_IN_PLAY


@dataclass(frozen=True)
class OwnEnv:
    """Makes the environment of an agent whose game or representation Gymnasium has no name for."""

    view: Representation

    def __call__(self, render_mode: str | None = None) -> "LevelEnv":
        view = self.view
        settings = {**view.rules.settings(), "change_percentage": changes_in_play(view)}
        return LevelEnv(render_mode, representation=view.representation, **settings)

    def __str__(self) -> str:
        return self.view.env_id


class LevelEnv(gymnasium.Env[np.ndarray, int]):
    """Keywords: `change_percentage`, `goal`, `size`, `criteria`, `weights` (see `Brief`) and `window`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self.boards, self.render_mode, self._first = _boards(1, **settings), render_mode, True
        self.view = self.boards.view
        self.observation_space, self.action_space = spaces_of(self.view)

    @property
    def level(self) -> Level:
        return self.boards.level(0)

    def get_action_meanings(self) -> list[str]:
        return self.boards.view.action_names

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        boards, level = self.boards, (options or {}).get("level")
        if level is None:
            tiles = boards.random_tiles(1, self.np_random, first=self._first or seed is not None)
        elif not isinstance(level, Level):
            raise WhyrlError(f"The level to start from must be a whyrl.Level, not {type(level).__name__}.")
        elif boards.view.for_level(level) is boards.view:
            tiles = level.tiles
        else:
            raise WhyrlError(
                f"The level is {size_text(level.tiles.shape)}, but this environment is {size_text(boards.rules.size)}. "
                f"Make it with size={level.tiles.shape}."
            )
        boards.start(np.array([0]), tiles, self.np_random)
        if level is not None and level.position is not None:
            boards.positions[0] = level.position
        self._first = False
        return boards.observe()[0], {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        (reward,), (solved,), (spent,) = self.boards.step(np.ravel(action), self.np_random)
        info = {"solved": bool(solved), "changes": int(self.boards.changes[0])}
        return self.boards.observe()[0], float(reward), bool(solved), bool(spent), info

    def render(self) -> Any:
        return np.asarray(draw(self.level)) if self.render_mode else None


class LevelVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """`gymnasium.make_vec` makes this. The step after an episode's last one starts the next."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, num_envs: int, **settings: Any) -> None:
        self.boards, self.num_envs = _boards(num_envs, **settings), num_envs
        self.single_observation_space, self.single_action_space = spaces_of(self.boards.view)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._over = np.arange(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if options:
            raise WhyrlError(
                "The vector environment starts from random levels and takes no options. Use gymnasium.make."
            )
        tiles = self.boards.random_tiles(self.num_envs, self.np_random, first=True)
        self.boards.start(np.arange(self.num_envs), tiles, self.np_random)
        self._over = np.arange(0)
        return self.boards.observe(), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        rewards, solved, spent = self.boards.step(np.asarray(actions), self.np_random)
        if len(over := self._over):
            self.boards.start(over, self.boards.random_tiles(len(over), self.np_random), self.np_random)
            rewards[over] = solved[over] = spent[over] = 0
        self._over = np.flatnonzero(solved | spent)
        return self.boards.observe(), rewards, solved, spent, {}
