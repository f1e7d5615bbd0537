"""The parts of a state: each sensor's own, or the user's `parts=`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError, unknown
from whyrl.core.sensor import Sensor

MOST_PARTS = 4096


@dataclass(frozen=True)
class Partition:
    names: list[str]
    labels: dict[str, np.ndarray]  # For each sensor, in its map's shape: each place's part, or -1 for none.

    def __len__(self) -> int:
        return len(self.names)


def partition(sensors: Mapping[str, Sensor], parts: Any = None) -> Partition:
    """`parts` is a dict from name to selection, a list of selections, or an array that numbers each place's part.

    A selection is a boolean array in the map's shape, an index such as `np.s_[:10, 40:]` or `[0, 2]`, or names of
    features. For dict observations, it is a key, or a dict from key to selection.
    """
    if parts is None:
        own = _own(sensors)
        _check_count(len(own))
        return own
    named = _by_name(parts, sensors)
    _check_count(len(named))
    return _given(sensors, named)


def _check_count(count: int) -> None:
    if not 0 < count <= MOST_PARTS:
        raise WhyrlError(f"There are {count:,} parts, and from 1 to {MOST_PARTS:,} are needed. Group them with parts=.")


def _own(sensors: Mapping[str, Sensor]) -> Partition:
    names: list[str] = []
    labels = {}
    for key, sensor in sensors.items():
        if sensor.fine_grained and len(sensors) > 1:  # Beside other entries, an image is one part.
            labels[key] = np.full(sensor.map_shape, len(names))
            names.append(key)
            continue
        regions = sensor.regions()
        labels[key] = regions.labels + len(names)
        if key == ONLY:
            names += regions.names
        else:
            names += [key] if len(regions.names) == 1 else [f"{key}: {name}" for name in regions.names]
    return Partition(names, labels)


def _by_name(parts: Any, sensors: Mapping[str, Sensor]) -> Mapping[Any, Any]:
    if isinstance(parts, Mapping):
        return parts
    numbered = isinstance(parts, np.ndarray) and parts.dtype.kind in "iu"
    if numbered and ONLY in sensors and parts.shape == sensors[ONLY].map_shape:
        labels = np.unique(parts[parts >= 0])
        _check_count(len(labels))
        return {f"part {label}": parts == label for label in labels}
    if isinstance(parts, str) or numbered or not isinstance(parts, Sequence | np.ndarray):
        raise WhyrlError("parts must be a dict from name to region, a list of regions, or a map of their numbers.")
    return {f"part {number}": part for number, part in enumerate(parts)}


def _given(sensors: Mapping[str, Sensor], parts: Mapping[Any, Any]) -> Partition:
    names = [str(name) for name in parts]
    labels = {key: np.full(sensor.map_shape, -1) for key, sensor in sensors.items()}
    for number, (name, part) in enumerate(zip(names, parts.values(), strict=True)):
        for key, selection in _by_sensor(part, sensors).items():
            places = _places(name, selection, sensors[key])
            if (earlier := labels[key][places].max()) >= 0:
                raise WhyrlError(f"The parts {names[earlier]!r} and {name!r} overlap. Give each place to one part.")
            labels[key][places] = number
    return Partition(names, labels)


def _by_sensor(part: Any, sensors: Mapping[str, Sensor]) -> Mapping[str, Any]:
    if ONLY in sensors:
        return {ONLY: part}
    entries = {part: ...} if isinstance(part, str) else part
    if not isinstance(entries, Mapping):
        raise WhyrlError("For dict observations, a part is a key, or a dict from key to region.")
    for key in entries:
        if key not in sensors:
            raise unknown("key", key, sensors)
    return entries


def _places(name: str, selection: Any, sensor: Sensor) -> np.ndarray:
    named = [selection] if isinstance(selection, str) else selection
    if isinstance(named, list | tuple) and named and all(isinstance(each, str) for each in named):
        regions = sensor.regions()
        for each in named:
            if each not in regions.names:
                raise unknown(sensor.unit, each, regions.names)
        return np.isin(regions.labels, [regions.names.index(each) for each in named])
    places = np.zeros(sensor.map_shape, bool)
    if places.ndim == 1 and isinstance(selection, tuple) and len(selection) > 1:
        selection = list(selection)
    if isinstance(selection, np.ndarray) and selection.dtype != bool and selection.ndim > 1:
        raise WhyrlError(f"The part {name!r} is an array of {selection.dtype}. A mask is boolean: use mask > 0.")
    try:
        places[selection] = True
    except (IndexError, TypeError, ValueError) as error:
        raise WhyrlError(f"The part {name!r} does not fit a map of shape {sensor.map_shape}: {error}.") from error
    if not places.any():
        raise WhyrlError(f"The part {name!r} covers no {sensor.unit} of a map of shape {sensor.map_shape}.")
    return places
