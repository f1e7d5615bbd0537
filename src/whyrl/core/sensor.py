"""What an agent senses. Methods, metrics and pictures ask a sensor, and never guess from an array's shape."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from whyrl.core.batches import with_tuples
from whyrl.core.errors import WhyrlError

if TYPE_CHECKING:
    from whyrl.core.episode import Episode

MAX_STATE = 2**24  # Numbers.


@dataclass(frozen=True)
class Regions:
    """Named parts of a map."""

    names: list[str]
    labels: np.ndarray  # In the map's shape: the part that each place belongs to, or -1 for none.


@dataclass(frozen=True)
class Sensor:
    """One entry of an observation, which exists in three forms.

    *Raw* is as the environment gives it, in `shape`. *Encoded* is what methods work on: `(channels, rows, columns)`
    or `(features,)`. A *map* has one number for each place that the user knows: a pixel, a feature or a tile.
    """

    shape: tuple[int, ...]

    kind: ClassVar[str]  # Its name in stored files.
    unit: ClassVar[str]  # What one place of a map is called.
    default_method: ClassVar[str] = "argmax"
    reasoning_method: ClassVar[str] = "shapley"  # The one that gives a sentence for each state.
    fine_grained: ClassVar[bool] = False  # One place alone means little, so perturbations cover several.
    windowed: ClassVar[bool] = False  # The agent may see only a part of what a map covers.
    options: ClassVar[tuple[str, ...]] = ()  # Of `explain`, which change the states themselves. See `asked`.

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def map_shape(self) -> tuple[int, ...]:
        return self.encoded_shape[-2:]

    @property
    def blank(self) -> float:
        """The encoded value that the published methods put in place of something hidden."""
        return 0.0

    def encode(self, raw: np.ndarray) -> np.ndarray:
        return raw.reshape(len(raw), *self.encoded_shape)

    def present(self, encoded: Any) -> Any:
        """An encoded tensor in the form that the network takes."""
        return encoded.reshape(len(encoded), *self.shape)

    def origins(self, episode: "Episode") -> np.ndarray:
        """`(N, 2)`: where the top left corner of each map lies in the encoded state."""
        return np.zeros((len(episode), 2), np.int64)

    def to_map(self, values: np.ndarray, episode: "Episode") -> np.ndarray:
        """From values over the encoded state's places to maps."""
        return values

    def from_map(self, maps: np.ndarray, episode: "Episode") -> np.ndarray:
        """The reverse of `to_map`, with zeros where the map does not reach."""
        return maps

    def regions(self) -> Regions:
        """The smallest things that have a name."""
        raise WhyrlError(f"Single {self.unit}s mean too little to explain one by one. Give regions with parts=.")

    def holds_bytes(self, raw: np.ndarray) -> bool:
        """Whether these are pixels from 0 to 255, in whatever type."""
        return False

    def holds_fractions(self, raw: np.ndarray) -> bool:
        """Whether these are pixels from 0 to 1."""
        return False

    def check_explainable(self) -> None:
        """Refuse if the network can be run on such states, but no map can be placed on them."""

    def completed(self, states: Any) -> Any:
        """The user's states, with anything filled in that only the agent, and not the method, would need."""
        return states

    def asked(self, episode: "Episode", **options: Any) -> "Episode":
        """The episode as it is under some of this sensor's `options`."""
        return episode

    def adopt(self, episode: "Episode", name: str) -> "Episode":
        """The episode, with its entry `name` ready for a network that was made for this sensor."""
        shape, seen = episode.states[name].shape, episode.sensors.get(name)
        if shape[1:] != self.shape:
            raise WhyrlError(f"shape {shape[1:]}, but it takes {self.shape}")
        fits = seen and seen.encoded_shape == self.encoded_shape
        more_particular = type(seen) in type(self).mro()[1:]
        return episode if fits and not more_particular else episode.sensed_by(name, self)

    def named(self, names: list[str]) -> Self:
        """With the user's names for its features."""
        raise WhyrlError(f"feature_names were given, but these states are made of {self.unit}s. Leave them out.")

    def frames(self, episode: "Episode") -> np.ndarray | None:
        """Colour frames, if they can be drawn from the states alone."""
        return None

    def settings(self) -> dict[str, Any]:
        """Plain data, from which `restored` makes it again."""
        return asdict(self)

    @classmethod
    def restored(cls, settings: dict[str, Any]) -> Self:
        return cls(**with_tuples(settings))

    def store(self, episode: "Episode") -> dict[str, np.ndarray]:
        """What it keeps in an episode besides the observations, as arrays."""
        return {}

    def restore(self, episode: "Episode", arrays: dict[str, np.ndarray]) -> "Episode":
        """The reverse of `store`."""
        return episode


def sees_images(sensors: Mapping[str, Sensor]) -> bool:
    return any(sensor.fine_grained for sensor in sensors.values())
