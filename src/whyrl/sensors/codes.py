"""Discrete observations, which methods see as one-hot vectors."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Regions
from whyrl.sensors.features import Features


@dataclass(frozen=True)
class Codes(Features):
    """Each number of a state picks one of `sizes` values. A map has a place for every value of every number."""

    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()  # Each number's first value, if that is not 0.
    taken_as: Literal["one-hot", "numbers", "column", "integers"] = "one-hot"  # By the network.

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
        if self.taken_as == "one-hot":
            return encoded
        owners = np.repeat(np.eye(len(self.sizes)), self.sizes, 0)
        values = np.concatenate([np.arange(size) for size in self.sizes])[:, None] + np.array(self.starts or 0)
        numbers = encoded @ encoded.new_tensor(owners * values)
        if self.taken_as == "integers":  # They have no gradient. By way of a list, methods are told as much.
            first = np.array(self.starts or 0)
            nearest = np.round(numbers.tolist()).clip(first, first + self.sizes - 1)
            numbers = numbers.new_tensor(nearest).long()
        return numbers if self.taken_as == "column" else numbers.reshape(len(encoded), *self.shape)

    def regions(self) -> Regions:
        """A number is hidden whole, since a one-hot code with a value missing is no state."""
        count = len(self.sizes)
        unnamed = ["the state"] if count == 1 else [f"feature {number}" for number in range(count)]
        return Regions(list(self.names) or unnamed, np.repeat(np.arange(count), self.sizes))
