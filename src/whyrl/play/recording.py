"""`record`: let an agent play, and keep what it saw and did."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import gymnasium
import numpy as np

from whyrl.agent import Agent, sample
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import check_size
from whyrl.core.frames import Frames
from whyrl.core.labels import action_names
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.progress import track
from whyrl.graph.threads import one_thread
from whyrl.levels.games import CHANGES_IN_PLAY, find_env
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation, view_of
from whyrl.loaders.loading import as_agent
from whyrl.play.design import design
from whyrl.play.environments import Env, channel_first, name_of, opened

MAX_STEPS = 100_000
MAX_BYTES = 8 * 2**30
Chooser = Callable[[np.ndarray], int]


@one_thread()
def record(
    agent: Any,
    *,
    env: Any = None,
    steps: int | None = None,
    seed: int = 0,
    greedy: bool | None = None,
    epsilon: float | None = None,
    level: Level | None = None,
    frames: bool = True,
    **settings: Any,
) -> Episode:
    """Play `steps` steps, starting new games as needed, or without `steps` one whole game.

    Q-agents play greedily with 1% random actions (`epsilon`), and policies sample, unless `greedy` says
    otherwise. `frames=False` keeps no colour frames.

    A level agent designs one level, from `level` or from a random start, in at most `steps` steps.
    `settings` are its environment's: `change_percentage` (0.4 here), `goal`, `size`, `criteria`, `weights`.
    """
    agent = as_agent(agent)
    if agent.missing:
        raise WhyrlError(f"{agent.name} cannot be played yet. {agent.missing}")
    limit = MAX_STEPS if steps is None else whole_number("steps", steps, 1, MAX_STEPS)
    seed, source = whole_number("seed", seed, 0, 2**63), agent.env if env is None else env
    if epsilon is not None and not (isinstance(epsilon, Real) and 0 <= epsilon <= 1):
        raise WhyrlError(f"epsilon is the share of random actions, from 0 to 1, not {epsilon!r}.")
    choose = _chooser(agent, greedy, epsilon, np.random.default_rng([seed, 1]))
    view = agent.view or view_of(source)
    if view is None:
        for option in [*settings, *["level"] * (level is not None)]:
            raise WhyrlError(f"{option} is no option for {agent.name}, which is not a level agent.")
        with opened(agent, source, render=frames) as made:
            return _play(agent, made, choose, seed, limit, whole_game=steps is None, render=frames)
    if isinstance(source, str):
        source = _level_env(view.for_level(level) if isinstance(level, Level) else view, source, settings)
    elif settings:
        raise WhyrlError(f"Give {', '.join(settings)} to the environment when you make it.")
    with opened(agent, source, render=False) as made:
        _check_fit(agent, made, np.zeros(view.shape, np.uint8))
        return design(view, made, choose, level, seed, limit, watch_loops=bool(greedy) and not epsilon)


def _chooser(agent: Agent, greedy: bool | None, epsilon: float | None, rng: np.random.Generator) -> Chooser:
    def choose(state: np.ndarray) -> int:
        outputs, policy = agent.predict(state[None])[0], agent.outputs != "q"
        if rng.random() < ((0 if policy or greedy else 0.01) if epsilon is None else epsilon):
            return int(rng.integers(len(outputs)))
        if greedy is False and not policy:
            raise WhyrlError(
                f"{agent.name} has Q-values, not probabilities to sample. Use epsilon= for random actions."
            )
        return int(sample(outputs, rng) if policy and not greedy else outputs.argmax())

    return choose


def _level_env(view: Representation, name: str, settings: dict[str, Any]) -> Env:
    if find_env(name) != (view.rules.game, view.representation):
        raise WhyrlError(f"The environment is {name}, but the agent was made for {view.env_id}.")
    known = {**view.rules.settings(), "change_percentage": CHANGES_IN_PLAY}
    for option in settings.keys() - known.keys():
        raise WhyrlError(f"record has no option {option!r}. For level agents it takes: {', '.join(known)}.")
    return gymnasium.make(view.env_id, disable_env_checker=True, **{**known, **settings})


def _check_fit(agent: Agent, env: Env, state: np.ndarray) -> "gymnasium.spaces.Discrete[Any]":
    if state.shape != (agent.input_shape or state.shape):
        raise WhyrlError(
            f"{name_of(env)} gives observations of shape {state.shape}, but {agent.name} takes {agent.input_shape}. "
            "Is it the right game? For Atari, give its name and whyrl does the preprocessing."
        )
    space, count = env.action_space, agent.predict(state[None]).shape[1]
    assert isinstance(space, gymnasium.spaces.Discrete)
    if count != space.n:
        raise WhyrlError(f"{name_of(env)} has {space.n} actions, but {agent.name} has {count}. Is it the right game?")
    return space


def _play(agent: Agent, env: Env, choose: Chooser, seed: int, limit: int, *, whole_game: bool, render: bool) -> Episode:
    first = channel_first(env.reset(seed=seed)[0], agent)
    space, name = _check_fit(agent, env, first), name_of(env)
    if whole_game:
        limit = min(limit, MAX_BYTES // first.nbytes)
    check_size(f"An episode of {limit:,} such states", limit * first.nbytes, MAX_BYTES)
    state, seen, played, screens = first, bytearray(), [], None  # A bytearray grows in place.
    for _ in track(range(limit), "Playing", None if whole_game else limit):
        seen += state.astype(first.dtype, copy=False).tobytes()
        if render and env.render_mode == "rgb_array":
            frame = np.asarray(env.render())
            screens = screens or Frames(frame.shape)
            screens.append(frame)
        action = choose(state)
        observation, reward, terminated, truncated, _ = env.step(action + int(space.start))
        played.append((action, float(reward), terminated or truncated))
        if terminated or truncated:
            if whole_game:
                break
            observation = env.reset()[0]
        state = channel_first(observation, agent)
    actions, rewards, ends = map(np.array, zip(*played, strict=True))
    meanings = list(getattr(env.unwrapped, "get_action_meanings", list)())
    preprocessing = getattr(env, "preprocessing", None)
    return Episode(
        np.frombuffer(seen, first.dtype).reshape(-1, *first.shape),
        actions,
        rewards,
        ends,
        screens,
        meanings if len(meanings) == space.n else action_names(name, int(space.n)),
        name,
        preprocessing if isinstance(preprocessing, Preprocessing) else None,
    )
