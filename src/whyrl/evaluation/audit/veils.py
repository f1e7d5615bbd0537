"""The ways to hide a part of what an agent senses: always with what is usual there, and never with black."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from whyrl.core.batches import ONLY, Named
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown
from whyrl.core.sensor import Sensor
from whyrl.evaluation.audit.findings import NOTHING
from whyrl.methods.regions import Partition, partition
from whyrl.objects.cast import Cast
from whyrl.objects.footage import Footage
from whyrl.objects.lists import members_of
from whyrl.sensors import Codes

MOST_KINDS = 8  # By default, the commonest.
MOST_CELLS = 64  # A larger board is cut into blocks, as an image is.
ROWS, COLUMNS = ("top", "upper", "lower", "bottom"), ("left", "centre-left", "centre-right", "right")
PICTURE = 112  # Pixels of a part's picture, each way at most.
Hide = Callable[[Named], Named]  # From one state, as a batch, to that state with the part hidden.


@dataclass(frozen=True)
class Veil:
    """It hides nothing."""

    def over(self, env: Any) -> Hide:
        """For one game in that environment."""
        return lambda states: states

    @property
    def identity(self) -> list[Any]:
        """All that decides what it does, besides the episode that it was learnt from."""
        return []

    @property
    def picture(self) -> np.ndarray | None:
        return None


@dataclass(frozen=True)
class Places(Veil):
    """Holds some places of the observation at their usual values."""

    places: Named  # Indices into each flattened entry,
    values: Named  # and what is put there.
    view: np.ndarray | None = None  # For the report.

    def over(self, env: Any) -> Hide:
        return self._hidden

    def _hidden(self, states: Named) -> Named:
        hidden = dict(states)
        for name, places in self.places.items():
            hidden[name] = states[name].astype(np.result_type(states[name], self.values[name]))
            hidden[name].flat[places] = self.values[name]
        return hidden

    @property
    def identity(self) -> list[Any]:
        return [*self.places, *self.places.values()]

    @property
    def picture(self) -> np.ndarray | None:
        return self.view


@dataclass(frozen=True)
class Kind(Veil):
    """Takes every object of one kind off an Atari game's screens."""

    cast: Cast
    name: str

    def over(self, env: Any) -> Hide:
        see = self.cast.without(self.name, env)
        return lambda states: {ONLY: see()[None]}

    @property
    def identity(self) -> list[Any]:
        return [self.name]

    @property
    def picture(self) -> np.ndarray | None:
        return self.cast.sprites[self.name]


def veils_for(episode: Episode, parts: Any) -> dict[str, Veil]:
    """By name. `episode` shows what is usual. Without `parts`: kinds of object, features, cells or blocks."""
    names_only = isinstance(parts, list | tuple) and all(isinstance(part, str) for part in parts)
    if (parts is None or names_only) and (footage := Footage.of(episode)):
        return _kinds(Cast.of(footage), parts)
    if names_only:
        parts = {name: name for name in parts}
    return _places(episode, _blocks(episode.sensors) if parts is None else parts)


def _kinds(cast: Cast, names: Any) -> dict[str, Veil]:
    known = list(cast.sprites)
    for name in names or ():
        if name not in known:
            raise unknown("kind of object", name, known)
    return {name: Kind(cast, name) for name in names or known[:MOST_KINDS]}


def _blocks(sensors: Mapping[str, Sensor]) -> dict[str, Any] | None:
    """Sixteen, for an image or a large board. None where the sensors' own parts will do."""
    sensor = sensors.get(ONLY)
    if sensor is None or len(sensor.map_shape) < 2:
        return None
    if not sensor.fine_grained and (prod(sensor.map_shape) <= MOST_CELLS or min(sensor.map_shape) < len(ROWS)):
        return None
    rows, columns = (np.linspace(0, size, len(ROWS) + 1).round().astype(int) for size in sensor.map_shape)
    return {
        f"{ROWS[r]} {COLUMNS[c]}": np.s_[rows[r] : rows[r + 1], columns[c] : columns[c + 1]]
        for r, c in product(range(len(ROWS)), repeat=2)
    }


def _places(episode: Episode, parts: Any) -> dict[str, Veil]:
    for sensor in episode.sensors.values():
        sensor.check_explainable()
    found = partition(episode.sensors, parts)
    if len({NOTHING, *found.names}) <= len(found):
        raise WhyrlError(f'Every part needs a name of its own, and "{NOTHING}" is taken by the report\'s first row.')
    members = {name: members_of(_owners(s, found.labels[name]), len(found)) for name, s in episode.sensors.items()}
    flat = {name: batch.reshape(len(batch), -1) for name, batch in episode.states.items()}
    veils: dict[str, Veil] = {}
    for number, (part, picture) in enumerate(zip(found.names, _pictures(episode, found), strict=True)):
        places = {name: own[number] for name, own in members.items() if len(own[number])}
        values = {name: _usual(flat[name][:, own], episode.sensors[name]) for name, own in places.items()}
        veils[part] = Places(places, values, picture)
    return veils


def _owners(sensor: Sensor, labels: np.ndarray) -> np.ndarray:
    """The part that each number of a flattened raw state belongs to."""
    if isinstance(sensor, Codes):
        return np.maximum.reduceat(labels, np.cumsum([0, *sensor.sizes[:-1]]))
    owners = np.empty(prod(sensor.shape), int)
    owners[sensor.encode(np.arange(len(owners)).reshape(1, *sensor.shape))[0]] = labels
    return owners


def _usual(values: np.ndarray, sensor: Sensor) -> np.ndarray:
    """From `(states, places)`. Pixels get their background. Anything else gets values that really occurred together."""
    if sensor.fine_grained:
        return np.quantile(values, 0.5, axis=0, method="lower")
    if isinstance(sensor, Codes):
        rows, counts = np.unique(values, axis=0, return_counts=True)
        return rows[counts.argmax()]
    middle = np.median(values.astype(float), axis=0)
    return values[np.abs(values - middle).sum(1).argmin()]


def _pictures(episode: Episode, parts: Partition) -> list[np.ndarray | None]:
    """For each part, a small image as the agent sees it, with that part tinted."""
    sensor = episode.sensors.get(ONLY)
    if sensor is None or len(sensor.map_shape) < 2:
        return [None] * len(parts)
    stride = -(-max(sensor.map_shape) // PICTURE)
    seen = sensor.encode(episode.states[ONLY][len(episode) // 2][None])[0].mean(0)[::stride, ::stride, None]
    grey, labels = (seen - seen.min()) / (np.ptp(seen) or 1), parts.labels[ONLY][::stride, ::stride, None]
    plain, tinted = (grey * 255).astype(np.uint8), (grey * 110 + (145, 90, 0)).astype(np.uint8)
    return [np.where(labels == number, tinted, plain) for number in range(len(parts))]
