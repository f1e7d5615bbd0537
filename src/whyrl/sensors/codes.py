"""Discrete observations, which reach a network as one-hot vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Regions
from whyrl.sensors.features import Features


@dataclass(frozen=True)
class Codes(Features):
    """Each number of a state picks one of `sizes` values. A map has a place for every value of every number."""

    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()  # Each number's first value, if that is not 0.

    kind = "codes"
    unit = "value"

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),)

    def encode(self, raw: np.ndarray) -> np.ndarray:
        codes = raw.reshape(len(raw), -1) - np.array(self.starts or 0)
        wrong = (codes < 0) | (codes >= self.sizes) | (codes % 1 != 0)
        if wrong.any():
            raise WhyrlError(
                f"A state holds {raw.reshape(wrong.shape)[wrong][0]}, but the observations are whole numbers "
                f"with {', '.join(map(str, self.sizes))} possible values."
            )
        one_hot = np.zeros((len(raw), *self.encoded_shape), np.float32)
        np.put_along_axis(one_hot, codes.astype(np.int64) + np.cumsum([0, *self.sizes[:-1]]), 1, 1)
        return one_hot

    def present(self, encoded: Any) -> Any:
        return encoded

    def regions(self) -> Regions:
        """A number is hidden whole, since a one-hot code with a value missing is no state."""
        count = len(self.sizes)
        unnamed = ["the state"] if count == 1 else [f"feature {number}" for number in range(count)]
        return Regions(list(self.names) or unnamed, np.repeat(np.arange(count), self.sizes))
