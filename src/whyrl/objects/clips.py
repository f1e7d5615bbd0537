"""The objects of some states in a row, and what taking them out does to those states."""

from collections.abc import Sequence
from itertools import chain
from threading import Lock

import numpy as np

from whyrl.core.preprocessing import SIZE
from whyrl.objects.changes import Changes
from whyrl.objects.footage import Footage
from whyrl.objects.lists import gathered, ranges, starts_of
from whyrl.objects.removal import Canvas, Lens, lens, remove
from whyrl.objects.survey import Survey
from whyrl.objects.tables import joined
from whyrl.objects.watching import Sighting, Watcher

REACH = 256  # Frames that a request may lie ahead or behind, as those of threads do.
LEAD_IN = 16  # Frames watched before one that lies farther off.
ROOM = 2**20  # Changed places listed in one call.


class Clip:
    """An *object* is one track within one state. Objects are numbered through the clip, state by state."""

    def __init__(self, seen: Sequence[list[Sighting]], stacks: np.ndarray, optics: Lens) -> None:
        """`seen` has each frame's two sightings, and `stacks` each state's frames."""
        screens, things, paints = zip(*chain.from_iterable(seen), strict=True)
        self._canvas = Canvas.of(np.reshape(screens, (len(seen), 2, *screens[0].shape)), joined(paints))
        self.things, self._stacks, self._lens = joined(things), stacks, optics
        counts = np.array([len(own) for own in things])
        screen = np.repeat(np.arange(len(things)), counts)
        start = starts_of([len(own) for own in paints])[screen] + self.things["start"]
        self._strokes = np.stack([screen, start, start + self.things["area"]], 1)

        edges = starts_of(counts)[::2]  # Where each frame's things begin.
        first, last = edges[np.where(stacks < 0, len(seen), stacks).min(1)], edges[stacks[:, -1] + 1]
        state, member = np.repeat(np.arange(len(stacks)), last - first), ranges(first, last)
        order = np.lexsort((self.things["track"][member], state))
        state, self._members = state[order], member[order]
        track = self.things["track"][self._members]
        begins = np.ones(len(state), bool)
        begins[1:] = (np.diff(state) != 0) | (np.diff(track) != 0)
        self._bounds = np.append(np.flatnonzero(begins), len(state))
        self.states = state[begins]  # For each object, the state that it is in.

    @property
    def largest(self) -> np.ndarray:
        """For each object, the thing that shows most of it."""
        return self._best(self.things["area"].astype(np.int64))

    @property
    def newest(self) -> np.ndarray:
        """For each object, the thing that shows most of it in the last frame that has any."""
        return self._best((self._strokes[:, 0] // 2 << 16) + self.things["area"])

    def _best(self, ranks: np.ndarray) -> np.ndarray:
        keys = (ranks[self._members] << 32) + self._members
        return np.asarray(np.maximum.reduceat(keys, self._bounds[:-1]) & (2**32 - 1))

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> Changes:
        """The change from taking out each set of one state's objects, or by default each object alone."""
        if sets is None:
            return self._changes(self.states, self._members, self._bounds)
        entries, bounds, heads = gathered(self._bounds, sets)
        return self._changes(self.states[heads], self._members[entries], bounds)

    def _changes(self, states: np.ndarray, members: np.ndarray, bounds: np.ndarray) -> Changes:
        strokes, stacks, done = self._strokes[members], self._stacks[states], 0
        room = ROOM + SIZE * SIZE * stacks.shape[1]
        sizes, places, deltas = [np.zeros(0, np.int64)], [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
        while done < len(states):
            out = np.zeros(len(states) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
            count = remove(self._lens, self._canvas, strokes, bounds[done:], stacks[done:], *out)
            sizes.append(np.diff(out[0][: count + 1]))
            places.append(out[1][: out[0][count]])
            deltas.append(out[2][: out[0][count]])
            done += count
        return Changes(states, starts_of(np.concatenate(sizes)), np.concatenate(places), np.concatenate(deltas))


class Projector:
    """Shows a film's states in clips. While they are asked for roughly in order, each frame is watched once."""

    def __init__(self, footage: Footage, survey: Survey) -> None:
        self._footage, self._watcher, self._lock = footage, Watcher(survey, footage.preprocessing), Lock()
        palette = np.maximum(footage.film.palette, survey.palette)
        self._lens = lens(footage.preprocessing.pipeline, palette, *survey.usual.shape)
        self._seen: list[list[Sighting]] = []
        self._oldest = 0  # The number of the first of those frames.

    def clip(self, states: slice) -> Clip:
        stacks = self._footage.film.stacks[states]
        first, last = stacks[stacks >= 0].min(), stacks.max()
        with self._lock:
            if not self._oldest <= first <= self._oldest + len(self._seen) + REACH:
                self._watcher.cut()
                self._seen, self._oldest = [], max(0, first - LEAD_IN)
            for number in range(self._oldest + len(self._seen), last + 1):
                self._seen.append(self._watcher.see(self._footage.splits(number)))
            stale = max(0, first - REACH - self._oldest)
            self._seen, self._oldest = self._seen[stale:], self._oldest + stale
            seen = self._seen[first - self._oldest : last + 1 - self._oldest]
        return Clip(seen, np.maximum(stacks - first, -1), self._lens)
