"""An Atari game that can be put back to any step of a run, from snapshots."""

import atexit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import RLock
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.preprocessing import Preprocessing
from whyrl.play.gym import GymWorld

SPARSE = 96  # Snapshots spread over the run,
RECENT = 40  # and those just before the steps that were last asked for. One takes about half a megabyte.
FIRST_STRIDE = 16
Advance = Callable[[GymWorld, int], object]  # Plays the step of that number.


class Emulator:
    """One game from one seed. Its snapshots lie along the actions that it was last given."""

    def __init__(self, game: str, preprocessing: Preprocessing, seed: int) -> None:
        from whyrl.atari.env import AtariEnv  # The emulator is slow to import.

        self.env, self.seed, self.lock = AtariEnv(game, preprocessing, "rgb_array"), seed, RLock()
        self._world: GymWorld | None = None
        self._path = np.zeros(0, np.int64)
        self._stride = FIRST_STRIDE
        self._sparse: dict[int, Any] = {}
        self._recent: dict[int, Any] = {}

    @contextmanager
    def after(self, agent: Agent, path: np.ndarray, advance: Advance) -> Iterator[GymWorld]:
        """The game after the actions `path`, for one thread at a time."""
        with self.lock:
            if self._world is None:
                self._world = GymWorld(agent, self.env, self.seed)
                self._sparse[0] = self.mark()
            self._follow(path)
            known = self._sparse | self._recent
            start = max(step for step in known if step <= len(path))
            self.restore(known[start])
            for step in range(start + 1, len(path) + 1):
                advance(self._world, step - 1)
                self._keep(step, len(path))
            yield self._world

    def mark(self) -> Any:
        assert self._world is not None
        return self.env.snapshot(), self._world.info

    def restore(self, mark: Any) -> None:
        assert self._world is not None
        snapshot, self._world.info = mark
        self._world.observation = self.env.restore(snapshot)

    def _follow(self, path: np.ndarray) -> None:
        """Forget the snapshots that lie beyond the first difference."""
        shared = min(len(path), len(self._path))
        differences = np.flatnonzero(path[:shared] != self._path[:shared])
        if len(differences):
            self._sparse, self._recent = (
                {step: mark for step, mark in marks.items() if step <= differences[0]}
                for marks in (self._sparse, self._recent)
            )
        if len(differences) or len(path) > shared:
            self._path = path.copy()

    def _keep(self, step: int, goal: int) -> None:
        if step % self._stride == 0:
            self._sparse[step] = self.mark()
        elif goal - step < FIRST_STRIDE:
            self._recent[step] = self.mark()
        if len(self._recent) > RECENT:
            del self._recent[next(iter(self._recent))]
        if len(self._sparse) > SPARSE:
            self._stride *= 2
            self._sparse = {step: mark for step, mark in self._sparse.items() if step % self._stride == 0}


@lru_cache(maxsize=2)
def emulator(game: str, preprocessing: Preprocessing, seed: int) -> Emulator:
    """Questions about one episode come in a row, so its emulator is kept for the next."""
    return Emulator(game, preprocessing, seed)


atexit.register(emulator.cache_clear)  # The emulator's bindings complain of any that outlive the interpreter.
