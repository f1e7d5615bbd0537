"""Sparse changes to image states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.objects.lists import gathered, starts_of


@dataclass(frozen=True)
class Changes:
    """Change i adds `deltas[starts[i]:starts[i + 1]]` to those `places` of state `states[i]`.

    A place counts through a state's rows, then columns, then channels. One change's places rise.
    """

    states: np.ndarray
    starts: np.ndarray
    places: np.ndarray
    deltas: np.ndarray

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, part: slice) -> "Changes":
        first, last, _ = part.indices(len(self))
        starts = self.starts[first : last + 1]
        own = slice(starts[0], starts[-1])
        return Changes(self.states[part], starts - starts[0], self.places[own], self.deltas[own])

    @property
    def owners(self) -> np.ndarray:
        """For each place, the change that it belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def together(self, sets: Sequence[Sequence[int]]) -> "Changes":
        """Each set of one state's changes as one. They must not share places."""
        entries, bounds, heads = gathered(self.starts, sets)
        owners = np.repeat(np.arange(len(sets)), np.diff(bounds))
        entries = entries[np.lexsort((self.places[entries], owners))]
        return Changes(self.states[heads], bounds, self.places[entries], self.deltas[entries])

    def spread(self, amounts: np.ndarray, channels: int, maps: np.ndarray) -> None:
        """Add each change's amount to `maps`, over the pixels that it changes, and most where it changes most.

        A pixel that several changes share counts for little, so that one object's amount does not show on another.
        """
        _spread(self.states, self.starts, self.places // channels, self.deltas, amounts, maps.reshape(len(maps), -1))


def between(states: np.ndarray, others: np.ndarray, labels: np.ndarray, owners: np.ndarray) -> Changes:
    """Change i turns the places labelled i into those of `others`. States are channel-last; `owners[i]` is i's."""
    differences = np.where(labels >= 0, others - states, 0).ravel()
    entries = np.flatnonzero(differences != 0)
    label = np.broadcast_to(labels, states.shape).flat[entries]
    entries = entries[np.argsort(label, kind="stable")]
    places = (entries % states[0].size).astype(np.int32)
    return Changes(owners, starts_of(np.bincount(label, minlength=len(owners))), places, differences[entries])


@kernel
def _spread(
    states: np.ndarray,
    starts: np.ndarray,
    pixels: np.ndarray,
    deltas: np.ndarray,
    amounts: np.ndarray,
    maps: np.ndarray,
) -> None:
    everyone, own, weights = np.zeros(maps.shape, np.float32), np.zeros(maps.shape[1]), np.empty(len(pixels))
    for i in range(len(states)):
        for e in range(starts[i], starts[i + 1]):
            everyone[states[i], pixels[e]] += abs(deltas[e])
    for i in range(len(states)):
        total = 0.0
        for e in range(starts[i], starts[i + 1]):
            own[pixels[e]] += abs(deltas[e])
        for e in range(starts[i], starts[i + 1]):
            alone = own[pixels[e]] >= 0.9999 * everyone[states[i], pixels[e]]
            weights[e] = abs(deltas[e]) * (1 if alone else 0.001)
            total += weights[e]
        for e in range(starts[i], starts[i + 1]):
            maps[states[i], pixels[e]] += amounts[i] * weights[e] / total
            own[pixels[e]] = 0
