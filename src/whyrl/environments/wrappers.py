"""What training puts between an environment and an agent.

An agent's `wrappers` are the frozen types below, innermost first. Each is called on an environment to wrap it.
"""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from whyrl.core.batches import ONLY, Named, as_given, by_name

Env = gymnasium.Env[Any, Any]
Wrapper = Callable[[Env], Env]
BOOKKEEPING = {"Monitor", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "ClipReward", "NormalizeReward"}
# Those that a file may name. They only change the form of an observation.
LIBRARY_WRAPPERS = {
    "gymnasium.wrappers": ("FlattenObservation", "FilterObservation"),
    "minigrid.wrappers": (
        *("FlatObsWrapper", "FullyObsWrapper", "ImgObsWrapper", "OneHotPartialObsWrapper"),
        *("RGBImgObsWrapper", "RGBImgPartialObsWrapper"),
    ),
}


class Misfit(Exception):
    """This wrapper cannot go around that environment."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """Those of a `VecNormalize`, for each entry that it normalises."""

    means: Named
    deviations: Named
    clip: float
    highs: Named = field(default_factory=dict)  # The bounds of what it was given, where they are known.

    def __call__(self, env: Env) -> Env:
        return Normalised(env, self)


@dataclass(frozen=True, eq=False)
class Stack:
    """A `VecFrameStack`: the last `count` observations, oldest first, joined along an axis that they have."""

    count: int
    axes: Mapping[str, int] = field(default_factory=dict)  # By entry. The default is -1, or an image's channels.
    fill: Named = field(default_factory=dict)  # What stands for the time before a game began, if not zero.

    def __call__(self, env: Env) -> Env:
        return Stacked(env, self)

    def axis(self, name: str, shape: tuple[int, ...], image: bool) -> int:
        return self.axes.get(name, 0 if image and np.argmin(shape) == 0 else -1)


@dataclass(frozen=True)
class TimeFeature:
    """sb3-contrib's `TimeFeatureWrapper`: one more feature, which falls from 1 to 0 over a game's time limit."""

    NAME, ENTRIES = "time left", (ONLY, "observation")  # It ends the only vector, or that entry of a dict.

    max_steps: int = 1000  # For an environment without a limit of its own.
    test_mode: bool = False  # It stays at 1.

    def __call__(self, env: Env) -> Env:
        return Timed(env, self)


@dataclass(frozen=True)
class ChannelsFirst:
    """A `VecTransposeImage`."""

    entries: tuple[str, ...]

    def __call__(self, env: Env) -> Env:
        return Transposed(env, self.entries)


@dataclass(frozen=True)
class FromLibrary:
    module: str
    name: str
    settings: Mapping[str, Any]

    def __call__(self, env: Env) -> Env:
        try:
            return getattr(importlib.import_module(self.module), self.name)(env, **self.settings)
        except Exception as error:  # Each has its own way to refuse a space.
            raise Misfit from error


@dataclass(frozen=True)
class Unknown:
    """One that cannot be made again, so the agent plays only in an environment that the user has wrapped."""

    name: str
    advice: str = "Give an environment that is wrapped as in training: --env FILE.py:make (in Python, env=)."

    def __call__(self, env: Env) -> Env:
        return env


def named_wrapper(path: str, settings: Mapping[str, Any]) -> Wrapper:
    """From a class's dotted name, which is never imported unless it is one of `LIBRARY_WRAPPERS`."""
    package, name = path.partition(".")[0], path.rpartition(".")[2]
    if name == "TimeFeatureWrapper":
        return TimeFeature(int(settings.get("max_steps", 1000)), bool(settings.get("test_mode")))
    module = {"gym": "gymnasium", "gym_minigrid": "minigrid"}.get(package, package) + ".wrappers"
    return FromLibrary(module, name, settings) if name in LIBRARY_WRAPPERS.get(module, ()) else Unknown(name)


def is_image(space: Any) -> bool:
    """By Stable-Baselines3's rule."""
    if not isinstance(space, spaces.Box) or len(space.shape) != 3 or space.dtype != np.uint8:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def _boxes(env: Env) -> dict[str, spaces.Box]:
    entries = by_name(env.observation_space)
    if not all(isinstance(entry, spaces.Box) and entry.shape for entry in entries.values()):
        raise Misfit
    return entries


def _space(entries: Mapping[str, Any]) -> Any:
    return entries[ONLY] if ONLY in entries else spaces.Dict(list(entries.items()))


class Normalised(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, statistics: Statistics) -> None:
        super().__init__(env)
        self.statistics, clip = statistics, statistics.clip
        changed = {name: spaces.Box(-clip, clip, mean.shape) for name, mean in statistics.means.items()}
        self.observation_space = _space(by_name(env.observation_space) | changed)

    def observation(self, observation: Any) -> Any:
        entries, clip = by_name(observation), self.statistics.clip
        for name, mean in self.statistics.means.items():
            entries[name] = ((entries[name] - mean) / self.statistics.deviations[name]).clip(-clip, clip).astype("f4")
        return as_given(entries)


class Stacked(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, stack: Stack) -> None:
        super().__init__(env)
        self.stack, self.boxes = stack, _boxes(env)
        if any(name not in self.boxes or fill.shape != self.boxes[name].shape for name, fill in stack.fill.items()):
            raise Misfit
        self.axes = {name: stack.axis(name, box.shape, is_image(box)) for name, box in self.boxes.items()}
        lows = self._joined({name: [box.low] * stack.count for name, box in self.boxes.items()})
        highs = self._joined({name: [box.high] * stack.count for name, box in self.boxes.items()})
        self.observation_space = _space({n: spaces.Box(lows[n], highs[n], dtype=lows[n].dtype.type) for n in lows})

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        blank = {name: np.zeros(box.shape, box.dtype) for name, box in self.boxes.items()}
        self.frames = {name: [fill] * self.stack.count for name, fill in (blank | self.stack.fill).items()}
        return super().reset(**options)

    def observation(self, observation: Any) -> Any:
        self.frames = {name: [*self.frames[name][1:], np.array(entry)] for name, entry in by_name(observation).items()}
        return as_given(self._joined(self.frames))

    def _joined(self, frames: Mapping[str, list[np.ndarray]]) -> Named:
        return {name: np.concatenate(each, self.axes[name]) for name, each in frames.items()}


class Timed(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, feature: TimeFeature) -> None:
        super().__init__(env)
        entries = by_name(env.observation_space)
        self.entry = next((name for name in feature.ENTRIES if name in entries), ONLY)
        box = entries.get(self.entry)
        if not isinstance(box, spaces.Box) or len(box.shape) != 1:
            raise Misfit
        limit = (env.spec and env.spec.max_episode_steps) or feature.max_steps
        self.limit, self.dtype = np.inf if feature.test_mode else limit, box.dtype
        low, high = np.append(box.low, 0).astype(self.dtype), np.append(box.high, 1).astype(self.dtype)
        self.observation_space = _space(entries | {self.entry: spaces.Box(low, high, dtype=low.dtype.type)})

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self.steps = -1
        return super().reset(**options)

    def observation(self, observation: Any) -> Any:
        self.steps += 1
        entries = by_name(observation)
        entries[self.entry] = np.append(entries[self.entry], np.array(1 - self.steps / self.limit, self.dtype))
        return as_given(entries)


class Transposed(gymnasium.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, entries: tuple[str, ...]) -> None:
        super().__init__(env)
        self.entries, given = entries, by_name(env.observation_space)
        if not all(is_image(given.get(name)) for name in entries):
            raise Misfit
        turned = {name: spaces.Box(0, 255, np.moveaxis(given[name].low, -1, 0).shape, np.uint8) for name in entries}
        self.observation_space = _space(given | turned)

    def observation(self, observation: Any) -> Any:
        given = by_name(observation)
        return as_given(given | {name: np.moveaxis(given[name], -1, 0) for name in self.entries})
