"""From a name, an environment or a factory to an environment that an agent can play."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from whyrl.agent import Agent
from whyrl.atari.games import find_game, games
from whyrl.core.errors import WhyrlError, unknown

Env = gymnasium.Env[Any, Any]


@contextmanager
def opened(agent: Agent, source: Any, *, render: bool) -> Iterator[Env]:
    """An environment that we made is closed afterwards. The user's own stays open."""
    try:
        if isinstance(source, gymnasium.Env):
            yield _checked(source)
        else:
            with closing(_checked(_make(agent, source, "rgb_array" if render else None))) as env:
                yield env
    except gymnasium.error.DependencyNotInstalled as error:
        raise WhyrlError(
            f'{error} For Gymnasium\'s small games, in your clone of whyrl run: pip install ".[gym]"'
        ) from error


def _make(agent: Agent, source: Any, render_mode: str | None) -> Any:
    if source is None:
        raise WhyrlError(f"{agent.name} does not say what it plays. Name the environment with --env (in Python, env=).")
    if not isinstance(source, str):
        return source() if callable(source) else source
    registered = gymnasium.registry.get(source)  # Blackjack-v1 is not the Atari game.
    if (game := find_game(source)) and (registered is None or "ale_py" in str(registered.entry_point)):
        from whyrl.atari.env import AtariEnv

        return AtariEnv(game, agent.preprocessing, render_mode)
    try:
        return gymnasium.make(source, render_mode=render_mode, disable_env_checker=True)
    except gymnasium.error.NameNotFound as error:
        raise unknown("environment", source, [*games(), *gymnasium.registry]) from error
    except gymnasium.error.DependencyNotInstalled:
        raise
    except (gymnasium.error.Error, ImportError) as error:
        raise WhyrlError(f"Cannot make the environment {source!r}: {error}") from error


def _checked(env: Any) -> Env:
    if not isinstance(env, gymnasium.Env):
        raise WhyrlError(
            f"env is a {type(env).__name__}. Give a name, one Gymnasium environment, or a function that makes one."
        )
    if not isinstance(env.action_space, spaces.Discrete):
        raise WhyrlError(
            f"The actions are {env.action_space}; continuous and multi-part actions are not supported yet."
        )
    if not isinstance(env.observation_space, spaces.Box | spaces.MultiBinary):
        kind = type(env.observation_space).__name__.lower()
        raise WhyrlError(f"The environment has {kind} observations, and whyrl explains arrays (Box) only for now.")
    return env


def name_of(env: Env) -> str:
    return env.spec.id if env.spec else getattr(env.unwrapped, "game", type(env.unwrapped).__name__)


def channel_first(observation: Any, agent: Agent) -> np.ndarray:
    """Gymnasium's images are often `(rows, columns, channels)`."""
    state = np.asarray(observation)
    if state.ndim == 4 and state.shape[3] == 1:
        return state[..., 0]
    if state.ndim == 3 and state.shape != agent.input_shape and state.shape[2] < min(state.shape[:2]):
        return state.transpose(2, 0, 1)
    return state
