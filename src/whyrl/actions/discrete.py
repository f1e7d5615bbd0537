"""One action out of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from whyrl.core.actions import Actions, Aim, Masks, Outputs, for_each_state, softmax
from whyrl.core.batches import numbers
from whyrl.core.errors import WhyrlError, unknown


@dataclass(frozen=True)
class Discrete(Actions):
    start: int = 0  # What the environment calls the first action.

    kind = "discrete"

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, count: int, outputs: Outputs, start: int = 0) -> Self:
        return cls(tuple(f"action {number}" for number in range(count)), outputs, start)

    @property
    def spans(self) -> list[slice]:
        return [slice(0, self.size)]

    def predictions(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        return softmax(_allowed(scores, masks)) if self.policy else scores

    def best(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        return _allowed(scores, masks).argmax(-1)

    def sample(self, predictions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        totals = predictions.cumsum(-1, dtype=float)
        return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(-1)

    def random(self, count: int, masks: Masks, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.size, size=count) if masks is None else self.sample(masks, rng)

    def read(self, what: str, given: Any, count: int) -> np.ndarray:
        if isinstance(given, str):
            names = [name.lower() for name in self.names]
            if given.lower() not in names:
                raise unknown("action", given, names)
            given = names.index(given.lower())
        ids = numbers("actions", given, copy=False)
        ids = for_each_state(what, ids[:, 0] if ids.shape == (count, 1) else ids, (), count)
        if ids.dtype.kind == "f" and (ids % 1).any():
            raise WhyrlError(
                f"{what} must be a whole number, not {ids[ids % 1 != 0][0]:g}. "
                'If the actions are continuous, load the agent with outputs="actions".'
            )
        if (outside := (ids < 0) | (ids >= self.size)).any():
            raise WhyrlError(f"{what} is {ids[outside][0]}, but the agent's actions run from 0 to {self.size - 1}.")
        return ids.astype(np.int64)

    def aim(self, actions: np.ndarray, masks: Masks, component: int | None, usual: np.ndarray, *, lead: bool) -> Aim:
        chosen = (np.arange(self.size) == actions[:, None]).astype(np.float32)
        allowed = np.ones(chosen.shape, bool) if masks is None else masks
        if lead:
            return Aim(chosen, allowed, average=allowed / allowed.sum(1, keepdims=True))
        return Aim(chosen, allowed, squash="probability" if self.policy else "none")

    def allows(self, actions: np.ndarray, masks: Masks) -> np.ndarray:
        return super().allows(actions, masks) if masks is None else masks[np.arange(len(actions)), actions]

    def differ(self, actions: np.ndarray, others: np.ndarray, component: int | None = None) -> np.ndarray:
        return actions != others

    def leads(self, scores: np.ndarray, action: np.ndarray, same: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        return scores[:, same].max(1) - scores[:, rivals].max(1, initial=-np.inf)

    def describe(self, action: Any, component: int | None = None) -> str:
        return self.names[action]

    def to_env(self, action: np.ndarray) -> int:
        return int(action) + self.start

    def named(self, names: Sequence[str]) -> Self:
        if len(names) != self.size:
            raise WhyrlError(f"The episode names {len(names)} actions, but the agent has {self.size}.")
        return replace(self, names=tuple(names))


def _allowed(scores: np.ndarray, masks: Masks) -> np.ndarray:
    return scores if masks is None else np.where(masks, scores, -np.inf)
