"""A vector of numbers that each mean something."""

from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Regions, Sensor


@dataclass(frozen=True)
class Features(Sensor):
    names: tuple[str, ...] = ()

    kind = "features"
    unit = "feature"
    default_method = "shapley"

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        return (prod(self.shape),)

    def regions(self) -> Regions:
        (count,) = self.encoded_shape
        return Regions(list(self.names) or [f"feature {number}" for number in range(count)], np.arange(count))

    def adopt(self, episode: Episode, name: str) -> Episode:
        episode = super().adopt(episode, name)
        seen = episode.sensors[name]
        return episode.sensed_by(name, self) if self.names and not getattr(seen, "names", ()) else episode

    def named(self, names: list[str]) -> Self:
        if len(names) != prod(self.shape):
            raise WhyrlError(f"There are {len(names)} feature names, but a state has {prod(self.shape)} features.")
        return replace(self, names=tuple(names))
