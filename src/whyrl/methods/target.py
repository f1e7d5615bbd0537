"""The one number that a method explains, on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.core.actions import Aim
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

    def weights(self, y: Tensor, states: Any = ALL) -> Tensor:
        return _beside(self.aim.weights[states], y)

    def involved(self, y: Tensor, states: Any = ALL) -> Tensor:
        return _beside(self.aim.involved[states], y).bool()

    def direction(self, y: Tensor, states: Any = ALL) -> Tensor:
        """The target's gradient, short of any softmax."""
        weights, average = self.aim.weights[states], self.aim.average
        return _beside(weights if average is None else weights - average[states], y)

    def terms(self, y: Tensor, states: Any = ALL) -> Tensor:
        """Each unit's part of the target, before the offset."""
        return self.direction(y, states) * self._squashed(y, states)

    def amount(self, y: Tensor, states: Any = ALL) -> Tensor:
        total, offset = self.terms(y, states).sum(-1), self.aim.offset
        return total if offset is None else total - _beside(offset[states, None], y)[..., 0]

    def gradient(self, y: Tensor, states: Any = ALL) -> Tensor:
        """Through any softmax."""
        exact = y.detach().double().requires_grad_()
        with torch.enable_grad():
            self.amount(exact, states).sum().backward()
        assert exact.grad is not None
        return exact.grad.float()

    def _squashed(self, y: Tensor, states: Any) -> Tensor:
        if self.aim.squash == "none":
            return y
        if not self.aim.involved.all():
            y = y.masked_fill(~self.involved(y, states), RULED_OUT)
        squash = torch.softmax if self.aim.squash == "probability" else torch.log_softmax
        parts = [squash(y[..., span], -1) for span in self.spans]
        return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def _beside(rows: np.ndarray, y: Tensor) -> Tensor:
    """A row for each state, as a tensor that broadcasts against `y`."""
    shaped = rows.reshape(len(rows), *[1] * (y.ndim - 2), -1)
    return torch.from_numpy(shaped.astype(np.float64 if y.dtype == torch.float64 else np.float32)).to(y.device)
