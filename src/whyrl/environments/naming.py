"""What an environment's features and actions are called, as its wrappers leave them."""

import importlib
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium import wrappers as theirs

from whyrl.core.batches import ONLY, by_name
from whyrl.core.labels import action_names, feature_names
from whyrl.core.sensor import Sensor
from whyrl.environments.making import name_of
from whyrl.environments.rewrapping import layers
from whyrl.environments.wrappers import Normalised, Stacked, Timed, TimeFeature, Transposed
from whyrl.sensors import Features, Grid
from whyrl.sensors.spatial import FIRST, LAST

Sensors = dict[str, Sensor]
IN_PLACE = (  # They leave each number where it is.
    *(Normalised, theirs.NormalizeObservation, theirs.RescaleObservation),
    *(theirs.DtypeObservation, theirs.FilterObservation, theirs.ClipAction, theirs.RescaleAction),
)


def named_actions(env: Any, count: int) -> list[str]:
    """Empty unless they are known."""
    if any(isinstance(layer, gymnasium.ActionWrapper) and not isinstance(layer, IN_PLACE) for layer in layers(env)):
        return []
    own = env.unwrapped
    names = list(getattr(own, "get_action_meanings", list)())
    if _is_from(own, "minigrid"):
        names = [{"left": "turn left", "right": "turn right"}.get(each.name, each.name) for each in own.actions]
    if _is_from(own, "highway_env"):
        names = _highway_actions(own.action_type)
    return names if len(names) == count else action_names(name_of(env), count)


def named_sensors(env: Any) -> Sensors:
    """The entries whose parts have names. A wrapper that we do not know may move them, so it ends those."""
    entries = by_name(env.observation_space)
    named = _wrapped(env, named_sensors(env.env)) if isinstance(env, gymnasium.Wrapper) else _unwrapped(env)
    return {name: sensor for name, sensor in named.items() if name in entries and entries[name].shape == sensor.shape}


def _unwrapped(env: Any) -> Sensors:
    if _is_from(env, "minigrid"):
        return {"image": _minigrid_view(env.agent_view_size)}
    if _is_from(env, "highway_env"):
        return _highway(env.observation_type, env.observation_space.shape)
    boxes = {name: box for name, box in by_name(env.observation_space).items() if isinstance(box, spaces.Box)}
    return {name: _features(feature_names(name_of(env), box.low.size, name)) for name, box in boxes.items()}


def _wrapped(env: Any, inner: Sensors) -> Sensors:
    vectors = {name: sensor.names for name, sensor in inner.items() if isinstance(sensor, Features)}
    if isinstance(env, Timed) and env.entry in vectors:
        return inner | {env.entry: _features([*vectors[env.entry], TimeFeature.NAME])}
    if type(env).__name__ == "TimeFeatureWrapper":
        return _wrapped(Timed(env.env, TimeFeature()), inner)
    if isinstance(env, Stacked):
        times = _times(env.stack.count)
        return {name: _features([f"{when}, {each}" for when in times for each in own]) for name, own in vectors.items()}
    if isinstance(env, theirs.FrameStackObservation):
        times = _times(env.stack_size)
        return {name: Grid((len(times), len(own)), None, times, own) for name, own in vectors.items()}
    if isinstance(env, Transposed):
        grids = {name: own for name, own in inner.items() if name in env.entries and isinstance(own, Grid)}
        return inner | {name: grid.as_encoded() for name, grid in grids.items()}
    if isinstance(env, theirs.FlattenObservation):
        return _flattened(list(by_name(env.env.observation_space)), inner)
    if _is_from(env, "minigrid.wrappers"):
        return _minigrid_wrapped(env, inner)
    return inner if isinstance(env, IN_PLACE) or not isinstance(env, gymnasium.ObservationWrapper) else {}


def _is_from(thing: Any, package: str) -> bool:
    return any(base.__module__.startswith(package) for base in type(thing).__mro__)


def _features(names: list[str]) -> Features:
    return Features((len(names),), tuple(names))


def _times(count: int) -> tuple[str, ...]:
    """Of a stack, oldest first."""
    return (*(f"{age} step{'s' * (age > 1)} ago" for age in range(count - 1, 0, -1)), "now")


def _flattened(entries: list[str], inner: Sensors) -> Sensors:
    if not all(name in inner and len(inner[name].shape) <= 2 for name in entries):
        return {}
    return {ONLY: _features([each for name in entries for each in inner[name].regions().names])}


def _minigrid(rows: list[str], columns: list[str]) -> Grid:
    """Its arrays have x first, so their rows are the picture's columns."""
    constants = importlib.import_module("minigrid.core.constants")
    codes = [tuple(constants.OBJECT_TO_IDX), tuple(constants.COLOR_TO_IDX), ()]
    shape, channels = (len(rows), len(columns), 3), ("object", "colour", "state")
    return Grid(shape, LAST, tuple(rows), tuple(columns), channels, codes=tuple(codes))


def _minigrid_view(size: int) -> Grid:
    middle = size // 2
    sideways = [*(f"{n} left" for n in range(middle, 0, -1)), "middle", *(f"{n + 1} right" for n in range(middle))]
    return _minigrid(sideways, [f"{n} ahead" for n in reversed(range(size))])


def _minigrid_wrapped(env: Any, inner: Sensors) -> Sensors:
    kind = type(env).__name__
    if kind == "ImgObsWrapper":
        return {ONLY: inner["image"]} if "image" in inner else {}
    if kind == "FullyObsWrapper":
        width, height, _ = env.observation_space["image"].shape
        return {"image": _minigrid([f"x {x}" for x in range(width)], [f"y {y}" for y in range(height)])}
    if kind == "ViewSizeWrapper":
        return {"image": _minigrid_view(env.agent_view_size)}
    return {} if isinstance(env, gymnasium.ObservationWrapper) else inner


def _highway(observed: Any, shape: tuple[int, ...]) -> Sensors:
    kind = type(observed).__name__
    if kind in ("KinematicObservation", "ExitObservation"):
        rows = ("own car", *(f"car {number}" for number in range(1, shape[0])))
        return {ONLY: Grid(shape, None, rows, tuple(observed.features))}
    if kind == "OccupancyGridObservation":
        return {ONLY: Grid(shape, FIRST, channels=tuple(observed.features))}
    return {}


def _highway_actions(acted: Any) -> list[str]:
    if hasattr(acted, "actions"):
        return [name.lower().replace("_", " ") for _, name in sorted(acted.actions.items())]
    if type(acted).__name__ == "ContinuousAction":
        return ["acceleration"] * acted.longitudinal + ["steering"] * acted.lateral
    return []
