"""The objects of some states in a row, and what taking them out does to those states."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from whyrl.atari.screens import Film, Frame
from whyrl.core.preprocessing import SIZE, Preprocessing
from whyrl.objects.changes import Changes
from whyrl.objects.removal import lens, remove
from whyrl.objects.survey import Survey
from whyrl.objects.watching import Watcher

Seen = tuple[Frame, list[tuple[np.ndarray, np.ndarray]]]  # A frame, and each of its screens' things and paints.
ROOM = 2**20  # Changed places listed in one call.


class Clip:
    """An *object* is one track within one state. Objects are numbered through the clip, state by state."""

    def __init__(self, seen: Sequence[Seen], stacks: np.ndarray, preprocessing: Preprocessing) -> None:
        self._screens, self._stacks = np.stack([frame.screens for frame, _ in seen]), stacks
        self._scratch, self.palette = self._screens.copy(), np.max([frame.palette for frame, _ in seen], 0)
        self._lens = lens(preprocessing.pipeline, self.palette, *self._screens.shape[2:])
        things, paints = zip(*(found for _, pair in seen for found in pair), strict=True)
        self.things, self._paints = _joined(things), _joined(paints)
        counts = np.array([len(own) for own in things])
        screen = np.repeat(np.arange(len(things)), counts)
        start = _starts([len(own) for own in paints])[screen] + self.things["start"]
        self._strokes = np.stack([screen, start, start + self.things["area"]], 1)

        edges = _starts(counts)[::2]  # Where each frame's things begin.
        first, last = edges[np.where(stacks < 0, len(seen), stacks).min(1)], edges[stacks[:, -1] + 1]
        state, member = np.repeat(np.arange(len(stacks)), last - first), _ranges(first, last)
        order = np.lexsort((self.things["track"][member], state))
        state, self._members = state[order], member[order]
        track = self.things["track"][self._members]
        begins = np.ones(len(state), bool)
        begins[1:] = (np.diff(state) != 0) | (np.diff(track) != 0)
        self._bounds = np.append(np.flatnonzero(begins), len(state))
        self.states = state[begins]  # For each object, the state that it is in.

    @property
    def newest(self) -> np.ndarray:
        """For each object, its last thing."""
        return np.asarray(self._members[self._bounds[1:] - 1])

    @property
    def largest(self) -> np.ndarray:
        """For each object, the thing that shows most of it."""
        ranks = (self.things["area"][self._members].astype(np.int64) << 32) + self._members
        return np.asarray(np.maximum.reduceat(ranks, self._bounds[:-1]) & (2**32 - 1))

    def source(self, thing: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What `sprite` draws a thing from."""
        screen, start, _ = self._strokes[thing]
        return self._paints[start - self.things["start"][thing] :], self._screens[screen // 2, screen % 2], self.palette

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> Changes:
        """The change from taking out each set of one state's objects, or by default each object alone."""
        if sets is None:
            return self._changes(self.states, self._members, self._bounds)
        objects, heads = np.fromiter(chain.from_iterable(sets), np.int64), _starts([len(chosen) for chosen in sets])
        first, last = self._bounds[objects], self._bounds[objects + 1]
        members = self._members[_ranges(first, last)]
        return self._changes(self.states[objects[heads[:-1]]], members, _starts(last - first)[heads])

    def _changes(self, states: np.ndarray, members: np.ndarray, bounds: np.ndarray) -> Changes:
        strokes, stacks, done = self._strokes[members], self._stacks[states], 0
        room = ROOM + SIZE * SIZE * stacks.shape[1]
        sizes, places, deltas = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
        while done < len(states):
            out = np.zeros(len(states) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
            pictures = self._lens, self._screens, self._scratch, self._paints
            count = remove(*pictures, strokes, bounds[done:], stacks[done:], *out)
            sizes.append(np.diff(out[0][: count + 1]))
            places.append(out[1][: out[0][count]])
            deltas.append(out[2][: out[0][count]])
            done += count
        return Changes(states, _starts(np.concatenate(sizes)), np.concatenate(places), np.concatenate(deltas))


def clips(film: Film, survey: Survey, preprocessing: Preprocessing, size: int) -> Iterator[Clip]:
    """The film's states, `size` at a time. Each frame is looked at once."""
    watcher, seen, first = Watcher(survey, preprocessing.skip), list[Seen](), 0
    for start in range(0, len(film.stacks), size):
        stacks = film.stacks[start : start + size]
        for number in range(first + len(seen), stacks.max() + 1):
            frame = film[number]
            seen.append((frame, watcher.see(frame.screens)))
        oldest = stacks[stacks >= 0].min()
        seen, first = seen[oldest - first :], oldest
        yield Clip(seen, np.maximum(stacks - first, -1), preprocessing)


def _joined(tables: Sequence[np.ndarray]) -> np.ndarray:
    """NumPy would compare the fields of every pair of tables."""
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)


def _starts(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def _ranges(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """All the numbers from each `first` up to its `last`."""
    starts = _starts(last - first)
    return np.asarray(np.arange(starts[-1]) + np.repeat(first - starts[:-1], last - first))
