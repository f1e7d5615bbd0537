"""From a name, an environment or a factory to an environment that an agent can play."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import gymnasium

from whyrl.atari.games import find_game, games
from whyrl.core.errors import WhyrlError, unknown
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.user_code import find, names_code, running
from whyrl.environments.ids import missing_package, successor
from whyrl.environments.vector import is_vector, single
from whyrl.environments.wrappers import Env
from whyrl.levels.games import env_id, find_env


@dataclass(frozen=True)
class Configured:
    """A registered environment, with the settings that it had in training."""

    name: str
    settings: Mapping[str, Any]


@contextmanager
def opened(source: Any, preprocessing: Preprocessing, *, render: bool = False) -> Iterator[Env]:
    """An environment that we made is closed afterwards. The user's own stays open."""
    try:
        if isinstance(source, gymnasium.Env):
            yield source
        elif is_vector(source):
            yield single(source)
        else:
            with closing(_make(source, preprocessing, render)) as env:
                yield env
    except gymnasium.error.DependencyNotInstalled as error:
        if "pygame" not in str(error):  # Its own advice also works where our extra has no Box2D.
            raise WhyrlError(str(error)) from error
        raise WhyrlError(
            f'{error} For Gymnasium\'s small games, in your clone of whyrl run: pip install ".[gym]"'
        ) from error


def atari_game(source: Any) -> str | None:
    """The Atari game that a name stands for. Blackjack-v1 is not one."""
    if not isinstance(source, str) or names_code(source):
        return None
    registered = gymnasium.registry.get(source)
    return find_game(source) if registered is None or "ale_py" in str(registered.entry_point) else None


def _make(source: Any, preprocessing: Preprocessing, render: bool) -> Env:
    """One that refuses to give colour frames is made without them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(render_mode|Overriding environment)")
        warnings.filterwarnings("ignore", category=DeprecationWarning)  # An agent needs the version that it knows.
        if render:
            with suppress(Exception):
                return _made(source, preprocessing, {"render_mode": "rgb_array"})
        return _made(source, preprocessing, {})


def _made(source: Any, preprocessing: Preprocessing, rendering: dict[str, str]) -> Env:
    if game := atari_game(source):
        from whyrl.atari.env import AtariEnv  # The emulator is slow to import.

        return AtariEnv(game, preprocessing, **rendering)
    if isinstance(source, Configured):
        settings = {name: value for name, value in source.settings.items() if name != "render_mode"}
        return _registered(source.name, settings | rendering)
    if isinstance(source, str) and names_code(source):
        factory = find(source, "environment")
        with running(f"make the environment {source}"):
            return _from_factory(factory, rendering)
    if isinstance(source, str):
        level_game = find_env(source)
        return _registered(env_id(*level_game) if level_game else source.strip(), rendering)
    return _from_factory(source, rendering)


def _from_factory(factory: Any, rendering: dict[str, str]) -> Env:
    """It is told the render mode if it asks. It may return another factory, as CleanRL's `make_env` does."""
    env = factory
    for _ in range(2):
        if callable(env) and not isinstance(env, gymnasium.Env):
            asked = inspect.signature(env).parameters.get("render_mode")
            if asked and asked.default is asked.empty:
                env = env(render_mode=rendering.get("render_mode"))
            else:
                env = env(**rendering) if asked else env()
    if is_vector(env):
        return single(env)
    if not isinstance(env, gymnasium.Env):
        raise WhyrlError(
            f"env is a {type(env).__name__}. Give a name, one Gymnasium environment, a Stable-Baselines3 VecEnv, "
            "or a function that makes one."
        )
    return env


def _registered(name: str, settings: Mapping[str, Any]) -> Env:
    if package := missing_package(name):
        raise WhyrlError(
            f"The environment {name} comes with a package that is not installed. Run: pip install {package}"
        )
    if newer := successor(name):
        raise WhyrlError(f"The environment {name} is retired. Its successor is {newer}: give --env {newer} (env=).")
    try:
        return gymnasium.make(name, disable_env_checker=True, **settings)
    except gymnasium.error.NameNotFound as error:
        raise unknown("environment", name, [*games(), *gymnasium.registry]) from error
    except (gymnasium.error.DependencyNotInstalled, WhyrlError):
        raise
    except Exception as error:  # The environment's own code.
        raise WhyrlError(f"Cannot make the environment {name!r}: {str(error) or repr(error)}") from error


@cache
def atari_actions(game: str, full_actions: bool) -> list[str]:
    with opened(game, Preprocessing(full_actions=full_actions)) as env:
        return env.get_wrapper_attr("get_action_meanings")()


def id_of(source: Any) -> str:
    """The name of an environment that is given by one, or else nothing."""
    if isinstance(source, Configured):
        return source.name
    return source if isinstance(source, str) else ""


def name_of(env: Env) -> str:
    """Its id, or else the name of its `game`, or of its class."""
    if env.spec:
        return env.spec.id
    game = getattr(env.unwrapped, "game", None)
    return game if isinstance(game, str) else type(env.unwrapped).__name__


def own_preprocessing(env: Env) -> Preprocessing | None:
    """That of whyrl's own Atari environment. Any other has none."""
    found = getattr(env, "preprocessing", None)
    return found if isinstance(found, Preprocessing) else None
