"""What a live model's `VecEnv` shows about how it is trained."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.preprocessing import Preprocessing
from whyrl.environments.making import Configured, atari_game
from whyrl.environments.rewrapping import layers
from whyrl.environments.vector import peeled
from whyrl.environments.wrappers import BOOKKEEPING, ChannelsFirst, TimeFeature, Unknown, Wrapper, named_wrapper

OWN_ENV = (
    "Play it in its own environment: env=model.get_env(). If that wrapper changes no observation and no action, you "
    "may instead load model.policy, with any VecNormalize as normalization=, and play it anywhere."
)
ATARI = {  # Those that a `Preprocessing` stands for.
    *("AtariWrapper", "NoopResetEnv", "MaxAndSkipEnv", "EpisodicLifeEnv", "FireResetEnv", "WarpFrame"),
    *("ClipRewardEnv", "StickyActionEnv", "AtariPreprocessing", "FrameStackObservation"),
}


def as_it_trains(agent: Agent, vector: Any) -> Agent:
    """With its wrappers, and with its environment's name if making that anew gives the same one."""
    rest, outer = peeled(vector)
    outer = [wrapper for wrapper in outer if not isinstance(wrapper, ChannelsFirst)]  # Sensors take either layout.
    if hasattr(rest, "venv"):
        return replace(agent, wrappers=(Unknown(type(rest).__name__, OWN_ENV), *outer))
    spec = rest.get_attr("spec", [0])[0]
    if spec is None or spec.id not in gymnasium.registry:
        return replace(agent, wrappers=tuple(outer))
    listed = [each for each in spec.additional_wrappers if each.name not in BOOKKEEPING]
    settings = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    if {"WarpFrame", "AtariPreprocessing"} & {each.name for each in listed} and atari_game(spec.id):
        agent = replace(agent, preprocessing=on_emulator(_atari(agent.preprocessing, rest, listed), settings))
        env, listed = spec.id, [each for each in listed if each.name not in ATARI]
    else:
        env = _with_settings(spec, settings)
    inner = [_wrapper(each, rest) for each in listed]
    if not any(isinstance(wrapper, Unknown) for wrapper in inner):
        return replace(agent, env=env, wrappers=(*inner, *outer))
    unseen = _unseen_by_the_agent(rest, listed)
    inner = [wrapper for wrapper in inner if not (isinstance(wrapper, Unknown) and wrapper.name in unseen)]
    return replace(agent, wrappers=(*inner, *outer))


def _unseen_by_the_agent(vector: Any, listed: list[Any]) -> set[str]:
    """The wrappers that change no observation and no action. Those in other processes are known only by name."""
    harmless = gymnasium.Wrapper.step, gymnasium.RewardWrapper.step
    kinds: list[Any]
    if hasattr(vector, "envs"):
        kinds = [type(layer) for layer in layers(vector.envs[0])]
    else:
        named = [getattr(sys.modules.get(each.entry_point.partition(":")[0]), each.name, None) for each in listed]
        kinds = [kind for kind in named if isinstance(kind, type)]
    return {kind.__name__ for kind in kinds if kind.step in harmless and kind.reset is gymnasium.Wrapper.reset}


def _with_settings(spec: Any, settings: dict[str, Any]) -> Any:
    registered = gymnasium.registry[spec.id]
    if spec.max_episode_steps != registered.max_episode_steps:
        settings = {**settings, "max_episode_steps": spec.max_episode_steps or -1}
    return spec.id if settings == registered.kwargs else Configured(spec.id, settings)


def _wrapper(listed: Any, vector: Any) -> Wrapper:
    """A spec has a wrapper's settings only if the wrapper records them."""
    wrapper = named_wrapper(listed.entry_point.replace(":", "."), listed.kwargs or {})
    if isinstance(wrapper, TimeFeature):
        return TimeFeature(*(vector.get_attr(name, [0])[0] for name in ("_max_steps", "_test_mode")))
    if isinstance(wrapper, Unknown) or (listed.kwargs is None and "RGB" in listed.name):
        return Unknown(listed.name, OWN_ENV)
    return wrapper


def _atari(usual: Preprocessing, vector: Any, listed: list[Any]) -> Preprocessing:
    settings = {each.name: each.kwargs for each in listed}

    def attribute(wrapper: str, name: str, otherwise: Any) -> Any:
        return vector.get_attr(name, [0])[0] if wrapper in settings else otherwise

    by_gymnasium = "AtariPreprocessing" in settings
    stacking = settings.get("FrameStackObservation") or {"padding_type": "zero"}
    return replace(
        usual,
        pipeline="emulator-grey" if by_gymnasium else "grey-resize",
        skip=attribute("AtariPreprocessing", "frame_skip", 1) * attribute("MaxAndSkipEnv", "_skip", 1),
        max_noops=attribute("AtariPreprocessing" if by_gymnasium else "NoopResetEnv", "noop_max", 0),
        sticky=attribute("StickyActionEnv", "action_repeat_probability", 0.0),
        start_actions=(1, 2) if "FireResetEnv" in settings else (),
        every_life="EpisodicLifeEnv" in settings,
        zero_start=stacking["padding_type"] == "zero",
    )


def on_emulator(wrappers: Preprocessing, emulator: Mapping[str, Any]) -> Preprocessing:
    """The wrappers' preprocessing on top of the emulator's own settings. Of a random skip, the mean is taken."""
    skip = emulator.get("frameskip", 4)
    frames = skip if isinstance(skip, int) else int(np.mean(range(*skip)))
    stays = (1 - wrappers.sticky) * (1 - emulator.get("repeat_action_probability", 0.25))
    return replace(
        wrappers,
        skip=wrappers.skip * frames,
        gap=frames if wrappers.skip > 1 else 1,
        max_noops=wrappers.max_noops * frames,
        sticky=round(1 - stays, 9),
        full_actions=bool(emulator.get("full_action_space")),
    )
