"""Several choices at once. A multi-binary action is a row of choices between off and on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from whyrl.actions.discrete import Discrete
from whyrl.core.actions import Actions, Aim, Masks, Outputs, for_each_state
from whyrl.core.batches import numbers
from whyrl.core.errors import WhyrlError


@dataclass(frozen=True)
class MultiDiscrete(Actions):
    """The outputs are each component's, one after another."""

    sizes: tuple[int, ...]
    components: tuple[str, ...]
    starts: tuple[int, ...]
    binary: bool = False

    kind = "multi-discrete"

    @classmethod
    def of(cls, sizes: Sequence[int], outputs: Outputs, starts: Sequence[int] = (), *, binary: bool = False) -> Self:
        first = tuple(map(int, starts)) or (0,) * len(sizes)
        unnamed = cls((), outputs, tuple(map(int, sizes)), (), first, binary)
        return unnamed.named([f"component {number}" for number in range(len(sizes))])

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*pair) for pair in pairwise(np.cumsum([0, *self.sizes]).tolist())]

    def _choices(self, masks: Masks) -> Iterator[tuple[Discrete, slice, Masks]]:
        for span in self.spans:
            yield Discrete(self.names[span], self.outputs), span, None if masks is None else masks[..., span]

    def predictions(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        parts = [choice.predictions(scores[..., span], mask) for choice, span, mask in self._choices(masks)]
        return np.concatenate(parts, -1)

    def best(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        return np.stack([choice.best(scores[..., span], mask) for choice, span, mask in self._choices(masks)], -1)

    def sample(self, predictions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.stack([choice.sample(predictions[:, span], rng) for choice, span, _ in self._choices(None)], -1)

    def random(self, count: int, masks: Masks, rng: np.random.Generator) -> np.ndarray:
        return np.stack([choice.random(count, mask, rng) for choice, _, mask in self._choices(masks)], -1)

    def read(self, what: str, given: Any, count: int) -> np.ndarray:
        ids = for_each_state(what, numbers("actions", given), (len(self.sizes),), count)
        choices = enumerate(self._choices(None))
        return np.stack([choice.read(f"Component {n} of {what}", ids[:, n], count) for n, (choice, _, _) in choices], 1)

    def aim(self, actions: np.ndarray, masks: Masks, component: int | None, usual: np.ndarray, *, lead: bool) -> Aim:
        """One component is explained like a discrete action, and the whole by its joint log-probability."""
        choices = enumerate(self._choices(masks))
        aims = [choice.aim(actions[:, n], mask, None, usual, lead=True) for n, (choice, _, mask) in choices]
        asked = np.repeat([component in (None, n) for n in range(len(aims))], self.sizes)
        weights, involved, average = (
            np.hstack([getattr(aim, name) for aim in aims]) * asked for name in ("weights", "involved", "average")
        )
        if self.policy and component is None:
            return Aim(weights, involved, squash="log-probability")
        if lead:
            return Aim(weights, involved, average)
        return Aim(weights, involved, squash="probability" if self.policy else "none")

    def allows(self, actions: np.ndarray, masks: Masks) -> np.ndarray:
        return np.all([choice.allows(actions[:, n], m) for n, (choice, _, m) in enumerate(self._choices(masks))], 0)

    def differ(self, actions: np.ndarray, others: np.ndarray, component: int | None = None) -> np.ndarray:
        different = actions != others
        return np.asarray(different.any(-1)) if component is None else different[..., component]

    def leads(self, scores: np.ndarray, action: np.ndarray, same: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        asked = [(choice, span) for choice, span, _ in self._choices(None) if same[span].any()]
        return np.min([choice.leads(scores[:, span], action, same[span], rivals[span]) for choice, span in asked], 0)

    def describe(self, action: Any, component: int | None = None) -> str:
        words = [self.names[span.start + option] for span, option in zip(self.spans, action, strict=True)]
        return ", ".join(words) if component is None else words[component]

    def to_env(self, action: np.ndarray) -> np.ndarray:
        return action.astype(np.int8) if self.binary else action + self.starts

    def check_rivals(self, method: str, component: int | None) -> None:
        if component is None and len(self.sizes) > 1:
            raise WhyrlError(
                f"{method} weighs one choice against its rivals, and this action is {len(self.sizes)} choices. "
                f"Say which, with component=0 to {len(self.sizes) - 1}."
            )

    def named(self, names: Sequence[str]) -> Self:
        """A name for each component, or for each of their options."""
        if len(names) == len(self.sizes):
            options = (("off", "on") if self.binary else range(size) for size in self.sizes)
            own = (f"{name}: {option}" for name, each in zip(names, options, strict=True) for option in each)
            return replace(self, names=tuple(own), components=tuple(names))
        if len(names) != sum(self.sizes):
            raise WhyrlError(
                f"The episode names {len(names)} actions, but the agent has {len(self.sizes)} components "
                f"with {sum(self.sizes)} options in all."
            )
        return replace(self, names=tuple(names))
