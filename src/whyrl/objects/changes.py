"""Sparse changes to image states."""

from dataclasses import dataclass

import numpy as np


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

    @property
    def owners(self) -> np.ndarray:
        """For each place, the change that it belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def __getitem__(self, part: slice) -> "Changes":
        first, last, _ = part.indices(len(self))
        starts = self.starts[first : last + 1]
        own = slice(starts[0], starts[-1])
        return Changes(self.states[part], starts - starts[0], self.places[own], self.deltas[own])

    def applied(self, states: np.ndarray) -> np.ndarray:
        """The changed states `(changes, channels, rows, columns)`, in float32."""
        cells = states[self.states].transpose(0, 2, 3, 1).astype(np.float32, order="C")
        cells.reshape(len(self), -1)[self.owners, self.places] += self.deltas
        return cells.transpose(0, 3, 1, 2)
