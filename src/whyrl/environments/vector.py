"""A Stable-Baselines3 `VecEnv` as one Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from whyrl.core.batches import ONLY, as_given, by_name
from whyrl.environments.wrappers import ChannelsFirst, Env, Stack, Statistics, Wrapper, is_image

HARMLESS = ("VecMonitor", "VecCheckNan", "VecVideoRecorder")


def is_vector(source: Any) -> bool:
    return any(base.__name__ == "VecEnv" for base in type(source).__mro__)


def statistics_of(normaliser: Any) -> Statistics | None:
    """From a `VecNormalize`, or anything with its attributes. None if it scales only rewards."""
    if not normaliser.norm_obs:
        return None
    moments = by_name(normaliser.obs_rms)
    means = {name: np.array(each.mean, float) for name, each in moments.items()}
    deviations = {name: np.sqrt(np.array(each.var, float) + normaliser.epsilon) for name, each in moments.items()}
    entries = by_name(normaliser.observation_space)
    highs = {name: entries[name].high for name in means if name in entries}
    return Statistics(means, deviations, float(normaliser.clip_obs), highs)


def peeled(vector: Any) -> tuple[Any, list[Wrapper]]:
    """What is left beneath the outer wrappers that we know, and those, innermost first."""
    name = type(vector).__name__ if type(vector).__module__.startswith("stable_baselines3.") else ""
    if name not in (*HARMLESS, "VecTransposeImage", "VecNormalize", "VecFrameStack"):
        return vector, []
    rest, wrappers = peeled(vector.venv)
    if name == "VecTransposeImage" and not vector.skip:
        turned = [key for key, entry in by_name(vector.venv.observation_space).items() if is_image(entry)]
        wrappers.append(ChannelsFirst(tuple(turned)))
    if name == "VecFrameStack":
        stacks = getattr(vector.stacked_obs, "sub_stacked_observations", {ONLY: vector.stacked_obs})
        wrappers.append(Stack(vector.stacked_obs.n_stack, {key: each.repeat_axis for key, each in stacks.items()}))
    if name == "VecNormalize" and (statistics := statistics_of(vector)):
        wrappers.append(statistics)
    return rest, wrappers


def single(vector: Any) -> Env:
    """Its first environment. Any statistics are those of this moment, and are not updated."""
    rest, wrappers = peeled(vector)
    env = rest.envs[0] if type(rest).__name__ == "DummyVecEnv" else First(rest)
    for wrapper in wrappers:
        env = wrapper(env)
    return env


class First(gymnasium.Env[Any, Any]):
    """For environments in other processes, or beneath wrappers of the user's own. All are given the same action."""

    def __init__(self, vector: Any) -> None:
        self.vector, self.render_mode = vector, vector.render_mode
        self.observation_space, self.action_space = vector.observation_space, vector.action_space
        self.normalises = getattr(vector, "norm_obs", False)
        spec = vector.get_attr("spec", [0])[0]
        self.game = spec.id if spec else type(vector).__name__
        if vector.has_attr("action_masks"):
            self.action_masks = lambda: vector.env_method("action_masks", indices=[0])[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.vector.seed(seed)
        return _first(self.vector.reset()), self.vector.unwrapped.reset_infos[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, ends, infos = self.vector.step(np.array([action] * self.vector.num_envs))
        truncated = bool(infos[0].get("TimeLimit.truncated"))
        return _first(observations), float(rewards[0]), bool(ends[0]) and not truncated, truncated, infos[0]

    def render(self) -> Any:
        return self.vector.get_images()[0]


def _first(observations: Any) -> Any:
    return as_given({name: batch[0] for name, batch in by_name(observations).items()})
