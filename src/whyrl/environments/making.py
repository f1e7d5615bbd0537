"""From a name, an environment or a factory to an environment that an agent can play."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium

from whyrl.atari.games import find_game, games
from whyrl.core.errors import WhyrlError, unknown
from whyrl.core.preprocessing import Preprocessing
from whyrl.levels.games import env_id, find_env

Env = gymnasium.Env[Any, Any]


@contextmanager
def opened(source: Any, preprocessing: Preprocessing, *, render: bool = False) -> Iterator[Env]:
    """An environment that we made is closed afterwards. The user's own stays open."""
    try:
        if isinstance(source, gymnasium.Env):
            yield source
        else:
            with closing(_make(source, preprocessing, "rgb_array" if render else None)) as env:
                yield env
    except gymnasium.error.DependencyNotInstalled as error:
        raise WhyrlError(
            f'{error} For Gymnasium\'s small games, in your clone of whyrl run: pip install ".[gym]"'
        ) from error


def atari_game(source: Any) -> str | None:
    """The Atari game that a name stands for. Blackjack-v1 is not one."""
    if not isinstance(source, str):
        return None
    registered = gymnasium.registry.get(source)
    return find_game(source) if registered is None or "ale_py" in str(registered.entry_point) else None


def _make(source: Any, preprocessing: Preprocessing, render_mode: str | None) -> Env:
    if game := atari_game(source):
        from whyrl.atari.env import AtariEnv  # The emulator is slow to import.

        return AtariEnv(game, preprocessing, render_mode)
    if isinstance(source, str):
        level_game = find_env(source)
        return _registered(env_id(*level_game) if level_game else source, render_mode)
    env = source() if callable(source) else source
    if not isinstance(env, gymnasium.Env):
        raise WhyrlError(
            f"env is a {type(env).__name__}. Give a name, one Gymnasium environment, or a function that makes one."
        )
    return env


def _registered(name: str, render_mode: str | None) -> Env:
    try:
        return gymnasium.make(name, render_mode=render_mode, disable_env_checker=True)
    except gymnasium.error.NameNotFound as error:
        raise unknown("environment", name, [*games(), *gymnasium.registry]) from error
    except gymnasium.error.DependencyNotInstalled:
        raise
    except (gymnasium.error.Error, ImportError) as error:
        raise WhyrlError(f"Cannot make the environment {name!r}: {error}") from error


def name_of(env: Env) -> str:
    return env.spec.id if env.spec else getattr(env.unwrapped, "game", type(env.unwrapped).__name__)
