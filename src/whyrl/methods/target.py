"""The one number that a method explains. Outputs are few, so this is NumPy's work on any device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.actions import Aim, log_softmax, softmax
from whyrl.graph.ops import Op

ALL = slice(None)
RULED_OUT = -1e30  # A masked logit. Unlike infinity, it can be multiplied by zero.


@dataclass(frozen=True)
class Target:
    """An `Aim` at the outputs `y` of `op`, which are `(states, ..., units)`. `states` picks some of the aim's rows."""

    op: Op
    aim: Aim
    spans: Sequence[slice] = (ALL,)  # Each has a softmax of its own.

    @property
    def is_lead(self) -> bool:
        return self.aim.average is not None

    @cached_property
    def direction(self) -> np.ndarray:
        """The target's gradient, short of any softmax."""
        return self.aim.weights if self.aim.average is None else self.aim.weights - self.aim.average

    def terms(self, y: np.ndarray) -> np.ndarray:
        """Each unit's part of the target, before the offset."""
        return self.direction * self._squashed(y, ALL)

    def amount(self, y: np.ndarray, states: Any = ALL) -> np.ndarray:
        """In double precision."""
        total = np.einsum("n...u,nu->n...", self._squashed(y, states), self.direction[states].astype(float))
        return total if self.aim.offset is None else (total.T - self.aim.offset[states]).T

    def gradient(self, y: np.ndarray, states: Any = ALL) -> np.ndarray:
        """Through any softmax."""
        slopes, squashed = self.direction[states], self._squashed(y, states)
        if self.aim.squash == "none":
            return slopes
        if self.aim.squash == "probability":
            chances, slopes = squashed, slopes * squashed
        else:
            chances = np.exp(squashed)
        return np.hstack([slopes[:, s] - chances[:, s] * slopes[:, s].sum(1, keepdims=True) for s in self.spans])

    def _squashed(self, y: np.ndarray, states: Any) -> np.ndarray:
        y = y.astype(float)
        if self.aim.squash == "none":
            return y
        involved = self.aim.involved[states]
        y = np.where(involved if y.ndim == 2 else involved[:, None], y, RULED_OUT)
        for span in self.spans:
            y[..., span] = softmax(y[..., span]) if self.aim.squash == "probability" else log_softmax(y[..., span])
        return y
