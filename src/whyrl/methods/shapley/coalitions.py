"""Which mixtures of a state and its baselines to run, and how their worth adds up to Shapley values.

A *coalition* is the set of parts that keep the state's own values; the others take one baseline's.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Protocol

import numpy as np

from whyrl.core.errors import WhyrlError

MOST_MIXTURES = 10_000_000  # For one state,
MOST_EXACT = 2**15  # and if every coalition is to be run.


@dataclass
class Estimate:
    values: np.ndarray  # `(states, parts)`, and
    errors: np.ndarray  # their standard errors.
    start: np.ndarray  # `(states,)`: the baselines' mean worth.


class Plan(Protocol):
    def __len__(self) -> int: ...

    def mixtures(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each one's baseline, and which parts `(rows, parts)` are the state's own."""

    def estimate(self, worth: np.ndarray, differs: np.ndarray) -> Estimate:
        """From each mixture's worth `(states, rows)`, and where a baseline differs `(states, baselines, parts)`."""


def plan(parts: int, baselines: int, samples: int | None, seed: int) -> Plan:
    if samples is None and 2**parts * baselines <= MOST_EXACT:
        return Every(parts, baselines)
    orders = Orders(parts, baselines, max(2, -(-(samples or 128) // (2 * baselines))), seed)
    if len(orders) > MOST_MIXTURES:
        raise WhyrlError(
            f"{parts:,} parts in {len(orders) // (parts + 1):,} orders take {len(orders):,} runs of the agent for each "
            f"state, and the limit is {MOST_MIXTURES:,}. Give fewer samples, baseline states or parts."
        )
    return orders


@dataclass(frozen=True)
class Every:
    """Every coalition with every baseline."""

    parts: int
    baselines: int

    def __len__(self) -> int:
        return self.baselines << self.parts

    def mixtures(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows >> self.parts, (rows[:, None] >> np.arange(self.parts) & 1).astype(bool)

    @cached_property
    def _weights(self) -> np.ndarray:
        """`(coalitions, parts)`: a coalition counts for each of its members, and against each of the others."""
        members = self.mixtures(np.arange(2**self.parts))[1]
        chances = np.array([1 / (self.parts * comb(self.parts - 1, size)) for size in range(self.parts)] + [0])
        sizes = members.sum(1, keepdims=True)
        return np.where(members, chances[sizes - 1], -chances[sizes])

    def estimate(self, worth: np.ndarray, differs: np.ndarray) -> Estimate:
        worth = worth.reshape(len(worth), self.baselines, -1)
        values = (worth @ self._weights * differs).mean(1)
        return Estimate(values, np.zeros_like(values), worth[:, :, 0].mean(1))


@dataclass(frozen=True)
class Orders:
    """The parts come in one at a time, in random orders, each also run backwards.

    Every baseline has orders of its own, so their errors average out. The values add up exactly in each order.
    """

    parts: int
    baselines: int
    pairs: int  # Of orders, for each baseline.
    seed: int

    def __len__(self) -> int:
        return self.baselines * self.pairs * 2 * (self.parts + 1)

    @cached_property
    def _turns(self) -> np.ndarray:
        """`(orders, parts)`: when each part comes in."""
        turns = np.random.default_rng(self.seed).random((self.baselines * self.pairs, self.parts)).argsort(1)
        return np.stack([turns, self.parts - 1 - turns], 1).reshape(-1, self.parts)

    def mixtures(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order, present = np.divmod(rows, self.parts + 1)
        return order // (2 * self.pairs), self._turns[order] < present[:, None]

    def estimate(self, worth: np.ndarray, differs: np.ndarray) -> Estimate:
        worth = worth.reshape(len(worth), -1, self.parts + 1)
        gains = np.take_along_axis(np.diff(worth), self._turns[None], 2)
        by_pair = gains.reshape(len(worth), self.baselines, self.pairs, 2, -1).mean(3) * differs[:, :, None]
        errors = np.sqrt(by_pair.var(2, ddof=1).mean(1) / (self.baselines * self.pairs))
        return Estimate(by_pair.mean((1, 2)), errors, worth[:, :, 0].mean(1))
