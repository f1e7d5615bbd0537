"""An action that is a list of numbers, such as torques."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from whyrl.core.actions import Actions, Aim, Masks, for_each_state
from whyrl.core.batches import numbers
from whyrl.core.errors import WhyrlError

NOTICEABLE = 0.1  # The share of a component's range by which two actions must differ.


@dataclass(frozen=True)
class Continuous(Actions):
    """The outputs are the deterministic action itself, in the environment's units. A bound may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    shape: tuple[int, ...]  # As the environment takes it.

    kind = "continuous"

    @classmethod
    def of(cls, low: Any, high: Any) -> Self:
        names = tuple(f"component {number}" for number in range(np.size(low)))
        return cls(names, "actions", tuple(np.ravel(low).tolist()), tuple(np.ravel(high).tolist()), np.shape(low))

    @classmethod
    def unbounded(cls, size: int) -> Self:
        return cls.of(np.full(size, -np.inf), np.full(size, np.inf))

    @property
    def spans(self) -> list[slice]:
        return [slice(number, number + 1) for number in range(self.size)]

    def predictions(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        return scores

    def best(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        return scores

    def random(self, count: int, masks: Masks, rng: np.random.Generator) -> np.ndarray:
        if not np.isfinite([self.low, self.high]).all():
            raise WhyrlError("The actions have no bounds to draw a random one from. Leave out epsilon.")
        return rng.uniform(self.low, self.high, (count, self.size)).astype(np.float32)

    def read(self, what: str, given: Any, count: int) -> np.ndarray:
        values = numbers("actions", given).astype(np.float32)
        if values.size in (self.size, count * self.size) and (self.size == 1 or values.ndim > 2):
            values = np.broadcast_to(values.reshape(-1, self.size), (count, self.size))
        if not np.isfinite(values).all():
            raise WhyrlError(f"{what} holds NaN or infinity. An action is finite.")
        return for_each_state(what, values, (self.size,), count)

    def aim(self, actions: np.ndarray, masks: Masks, component: int | None, usual: np.ndarray, *, lead: bool) -> Aim:
        """One component, or how far the action lies from the usual one, along that direction."""
        if component is not None:
            one = np.broadcast_to(np.arange(self.size) == component, actions.shape)
            return Aim(one.astype(np.float32), one)
        directions = _unit(actions - usual)
        # An action that is the usual one, as a lone state's is, has only its own direction.
        for fallback in (actions, np.ones_like(actions)):
            directions = np.where(directions.any(1, keepdims=True), directions, _unit(fallback))
        return Aim(directions, np.ones(actions.shape, bool), offset=directions @ usual)

    def differ(self, actions: np.ndarray, others: np.ndarray, component: int | None = None) -> np.ndarray:
        different = self.gaps(actions, others) > NOTICEABLE
        return np.asarray(different.any(-1)) if component is None else different[..., component]

    def leads(self, scores: np.ndarray, action: np.ndarray, same: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        return NOTICEABLE - self.gaps(action, scores)[:, same | rivals].max(1)

    def gaps(self, actions: np.ndarray, others: np.ndarray) -> np.ndarray:
        """As shares of each component's range. Without bounds, that reaches as far as the action, and at least 1."""
        width = np.subtract(self.high, self.low)
        return np.abs(actions - others) / np.where(np.isfinite(width), width, 2 * np.maximum(np.abs(actions), 1))

    def describe(self, action: Any, component: int | None = None) -> str:
        words = [f"{name} {value:+.2f}" for name, value in zip(self.names, action, strict=True)]
        return ", ".join(words) if component is None else words[component]

    def to_env(self, action: np.ndarray) -> np.ndarray:
        return action.reshape(self.shape).copy()

    def check_rivals(self, method: str, component: int | None) -> None:
        raise WhyrlError(
            f"{method} weighs an action against its rivals, and a continuous action has none. "
            "Use occlusion or integrated-gradients."
        )

    def named(self, names: Sequence[str]) -> Self:
        if len(names) != self.size:
            raise WhyrlError(f"The episode names {len(names)} actions, but the agent's has {self.size} components.")
        return replace(self, names=tuple(names))


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-6, vectors / lengths.clip(min=1e-6), 0).astype(np.float32)
