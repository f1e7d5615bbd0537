"""Discrete observations: a bar for each number, which sums the map over that number's values."""

import numpy as np

from whyrl.core.reason import Part
from whyrl.show.adapters.features import FeaturesAdapter


class CodesAdapter(FeaturesAdapter):
    def tracks(self, step: int) -> list[np.ndarray]:
        starts = np.cumsum([0, *self.sensor.sizes[:-1]])
        return [np.add.reduceat(track, starts) for track in super().tracks(step)]

    def places(self, part: Part) -> list[int]:
        return np.unique(self.sensor.regions().labels[super().places(part)]).tolist()

    def reading(self, step: int, place: int) -> str:
        return str(int(self.episode.states[self.name][step].flat[place]))
