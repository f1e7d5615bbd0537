"""What an environment shows about its observations and actions."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from whyrl.actions import Continuous, Discrete, MultiDiscrete
from whyrl.core.actions import Actions, Outputs
from whyrl.core.batches import Named, by_name
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.environments.naming import named_actions, named_sensors
from whyrl.environments.wrappers import Env
from whyrl.sensors import Codes
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import FIRST, Spatial, layout_by_shape

WRAPPER_HINTS = {"MissionSpace": "ImgObsWrapper, around RGBImgObsWrapper for pixels"}  # By the kind of space.


def actions_of(env: Env) -> Actions:
    """The environment cannot know what an agent's scores are, so they are left as "scores"."""
    actions = read_action_space(env.action_space, "scores")
    names = named_actions(env, actions.size)
    return actions.named(names) if names else actions


def read_action_space(space: Any, outputs: Outputs) -> Actions:
    match space:
        case spaces.Discrete():
            return Discrete.of(int(space.n), outputs, int(space.start))
        case spaces.MultiDiscrete() if space.nvec.ndim == 1:
            return MultiDiscrete.of(space.nvec.tolist(), outputs, space.start.tolist())
        case spaces.MultiBinary() if len(space.shape) == 1:
            return MultiDiscrete.of([2] * space.shape[0], outputs, binary=True)
        case spaces.Box():
            return Continuous.of(space.low, space.high)
    raise WhyrlError(
        f"The actions are {space}. whyrl takes Discrete, Box, and flat MultiDiscrete or MultiBinary actions: "
        "wrap the environment so that it has one of those."
    )


def entries_of(space: Any) -> dict[str, Any]:
    """An observation space's entries by sensor. A space that whyrl cannot read is refused."""
    entries = by_name(space)
    for entry in entries.values():
        if not isinstance(entry, spaces.Box | spaces.MultiBinary | spaces.Discrete | spaces.MultiDiscrete):
            kind = type(entry).__name__
            wrapper = WRAPPER_HINTS.get(kind, "FlattenObservation")
            raise WhyrlError(
                f"The environment has {kind.lower().removesuffix('space')} observations. whyrl takes arrays, discrete "
                f"values, and dicts of those. Wrap it as in training, such as in {wrapper}. Then give a function "
                "that makes it: --env FILE.py:make (in Python, env=)."
            )
    return entries


def sensors_of(env: Env, first: Named) -> dict[str, Sensor]:
    """`first` is a batch of its observations, which are trusted over what its space says."""
    entries, named = entries_of(env.observation_space), named_sensors(env)
    sensors = {}
    for name, raw in first.items():
        sensor = read_observation_space(entries.get(name), raw)
        if name in named and named[name].shape == sensor.shape:
            sensor = named[name]
        elif isinstance(sensor, Spatial) and len(sensor.shape) == 3 and _stacks_frames(env):
            sensor = sensor.laid_out(FIRST)
        elif isinstance(sensor, Spatial) and sensor.has_channels:
            sensor = sensor.laid_out(layout_by_shape(sensor.shape))
        sensors[name] = sensor
    return sensors


def read_observation_space(space: Any, raw: np.ndarray) -> Sensor:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return Codes(raw.shape[1:], (), tuple(np.ravel(sizes).tolist()), tuple(np.ravel(space.start).tolist()))
    return recognise(raw)


def _stacks_frames(env: Any) -> bool:
    """Whether its observations' first axis is a stack of frames."""
    shape = env.observation_space.shape
    while isinstance(env, gymnasium.Wrapper) and env.observation_space.shape == shape:
        if isinstance(env, gymnasium.wrappers.FrameStackObservation):
            return True
        env = env.env
    return False
