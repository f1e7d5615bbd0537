"""What an agent can do, and which one number of its outputs a method explains."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from whyrl.core.batches import with_tuples
from whyrl.core.errors import WhyrlError

# What a network returns. "scores" are played like Q-values, but nothing says that they are.
Outputs = Literal["q", "scores", "logits", "actions"]
Squash = Literal["none", "probability", "log-probability"]
Masks = np.ndarray | None  # `(N, outputs)`, true where an action is allowed.


@dataclass(frozen=True)
class Aim:
    """The explained number is `((weights - average) * squash(outputs)).sum() - offset`. Arrays have a row a state."""

    weights: np.ndarray
    involved: np.ndarray  # The outputs that take part: not masked, and of the component asked about.
    average: np.ndarray | None = None  # For an advantage: the weights of the mean over actions.
    squash: Squash = "none"
    offset: np.ndarray | None = None


@dataclass(frozen=True)
class Actions:
    """A network's *scores* become *predictions*, which is what users see, and an action is chosen from those."""

    names: tuple[str, ...]  # One for each output.
    outputs: Outputs

    kind: ClassVar[str]  # Its name in stored files.

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def policy(self) -> bool:
        """Whether predictions are probabilities."""
        return self.outputs == "logits"

    @property
    def output_word(self) -> str:
        """What one prediction is called."""
        return {"q": "Q-value", "scores": "score", "logits": "chance", "actions": "setting"}[self.outputs]

    @property
    def spans(self) -> list[slice]:
        """The outputs that belong to each component."""
        raise NotImplementedError

    def predictions(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        raise NotImplementedError

    def best(self, scores: np.ndarray, masks: Masks) -> np.ndarray:
        """The deterministic actions, from scores or predictions."""
        raise NotImplementedError

    def sample(self, predictions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For a policy."""
        raise NotImplementedError

    def random(self, count: int, masks: Masks, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def read(self, what: str, given: Any, count: int) -> np.ndarray:
        """One action for each of `count` states, from the user's one action or batch of them."""
        raise NotImplementedError

    def aim(self, actions: np.ndarray, masks: Masks, component: int | None, usual: np.ndarray, *, lead: bool) -> Aim:
        """The actions' own number, or with `lead` their advantage. `usual` is the episode's mean prediction."""
        raise NotImplementedError

    def allows(self, actions: np.ndarray, masks: Masks) -> np.ndarray:
        return np.ones(len(actions), bool)

    def differ(self, actions: np.ndarray, others: np.ndarray, component: int | None = None) -> np.ndarray:
        """For each pair, whether a person would call them different actions."""
        raise NotImplementedError

    def gaps(self, actions: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How far two actions are apart in each component, from 0 for the same to 1."""
        return np.atleast_1d(actions != others).astype(float)

    def leads(self, scores: np.ndarray, action: np.ndarray, same: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """For each row of scores, how far one action is from giving way to another. Below 0, it has.

        `same` marks the outputs that stand for the action's move, and `rivals` the others that take part.
        """
        raise NotImplementedError

    def describe(self, action: Any, component: int | None = None) -> str:
        raise NotImplementedError

    def to_env(self, action: np.ndarray) -> Any:
        """What `env.step` is given."""
        raise NotImplementedError

    def check_rivals(self, method: str, component: int | None) -> None:
        """Refuse unless the explained action is one choice among several."""

    def named(self, names: Sequence[str]) -> Self:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """Plain data, from which `restored` makes it again."""
        return asdict(self)

    @classmethod
    def restored(cls, settings: dict[str, Any]) -> Self:
        return cls(**with_tuples(settings))


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    lowered = logits - logits.max(-1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(-1, keepdims=True))


def for_each_state(what: str, given: np.ndarray, shape: tuple[int, ...], count: int) -> np.ndarray:
    """One action of that shape, or one for each state, as one for each."""
    if given.shape not in (shape, (count, *shape)):
        one = f"{shape[0]} numbers" if shape else "a whole number"
        raise WhyrlError(f"{what} must be {one}, or that for each of the {count} states, not of shape {given.shape}.")
    return np.full((count, *shape), given)
