"""Many lists of numbers, joined in one array."""

from collections.abc import Sequence
from itertools import chain

import numpy as np


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of some lists begins when they are joined, and where the last ends."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def members_of(labels: np.ndarray, count: int) -> list[np.ndarray]:
    """For each label from 0 up to `count`, the flat places that have it."""
    order = np.argsort(labels, None, kind="stable")
    return np.split(order, np.searchsorted(labels.ravel()[order], np.arange(count + 1)))[1:-1]


def ranges(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """All the numbers from each `first` up to its `last`."""
    starts = starts_of(last - first)
    return np.asarray(np.arange(starts[-1]) + np.repeat(first - starts[:-1], last - first))


def gathered(starts: np.ndarray, sets: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For sets of joined lists: their entries, where each set's begin among those, and each set's first list."""
    members, heads = np.fromiter(chain.from_iterable(sets), np.int64), starts_of([len(each) for each in sets])
    first, last = starts[members], starts[members + 1]
    return ranges(first, last), starts_of(last - first)[heads], members[heads[:-1]]
