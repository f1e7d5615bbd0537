"""An Atari game that can be put back to any step of a run, from snapshots."""

import atexit
import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import TYPE_CHECKING, Any, cast
from weakref import finalize, ref

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.preprocessing import Preprocessing
from whyrl.play.gym import GymWorld
from whyrl.play.rollout import Step

if TYPE_CHECKING:
    from whyrl.atari.env import AtariEnv

SPARSE, RECENT = 96, 96  # Snapshots spread over a long run, and near the steps last asked for. Each takes 0.3 MB.
RUN_UP = 16  # Steps before one that is asked for, whose snapshots are kept.
Advance = Callable[[GymWorld, int], object]  # Plays the step of that number.


class Emulator:
    """One game from one seed. Its snapshots lie along the actions that it was last given."""

    dense = 1024  # A run up to this long has a snapshot at every step. They share frames, and take 100 MB together.

    def __init__(self, world: GymWorld) -> None:
        """`world` has just been reset."""
        self.world, self.env, self.lock = world, cast("AtariEnv", world.env.unwrapped), RLock()
        self._path = np.zeros(0, np.int64)
        self._stride = 1
        self._sparse: dict[int, Any] = {0: self.mark()}
        self._recent: dict[int, Any] = {}

    @contextmanager
    def after(self, path: np.ndarray, advance: Advance) -> Iterator[GymWorld]:
        """The game after the actions `path`, for one thread at a time."""
        with self.lock:
            self._follow(path)
            start = next(step for step in range(len(path), -1, -1) if step in self._recent or step in self._sparse)
            self.restore(self._recent.get(start) or self._sparse[start])
            for step in range(start + 1, len(path) + 1):
                advance(self.world, step - 1)
                self._keep(step, recent=len(path) - step < RUN_UP)
            yield self.world

    def watching(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Pass on a recording's steps, and take snapshots on the way, so that it need not be played twice."""
        actions = []
        for step in steps:
            actions.append(step.actions[0])
            self._keep(len(actions), recent=False)
            yield step
        self._path, self.world.notes, self.world.restart = np.array(actions), False, False

    def mark(self) -> Any:
        return self.env.snapshot(), self.world.info

    def restore(self, mark: Any) -> None:
        snapshot, self.world.info = mark
        self.world.observation = self.env.restore(snapshot)

    def hidden_state(self) -> bytes:
        return self.env.hidden_state()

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

    def _keep(self, step: int, *, recent: bool) -> None:
        if step % self._stride == 0:
            self._sparse[step] = self.mark()
        elif recent:
            self._recent[step] = self.mark()
        if len(self._recent) > RECENT:
            del self._recent[next(iter(self._recent))]
        while len(self._sparse) > max(SPARSE, self.dense if self._stride == 1 else 0):
            self._stride *= 2
            self._sparse = {step: mark for step, mark in self._sparse.items() if step % self._stride == 0}


kept: deque[Emulator] = deque(maxlen=2)  # Questions about one episode come in a row.


@atexit.register
def _let_go() -> None:
    """The emulator's bindings complain of any snapshot that outlives the interpreter, as those in frozen cycles do."""
    if "ale_py" in sys.modules:
        kept.clear()
        gc.unfreeze()
        gc.collect()


def emulator(agent: Agent, episode: Episode, game: str, preprocessing: Preprocessing, seed: int) -> Emulator:
    from whyrl.atari.env import AtariEnv  # The emulator is slow to import.

    for known in reversed(list(kept)):
        if (known.env.game, known.env.preprocessing, known.world.first.seed) == (game, preprocessing, seed):
            return known
    return keep_for(episode, Emulator(GymWorld(agent, AtariEnv(game, preprocessing), seed)))


def keep_for(episode: Episode, new: Emulator) -> Emulator:
    """Its snapshots are freed with the episode's states, which the episode's slices and explanations share."""
    new.env.render_mode = "rgb_array"
    kept.append(new)
    states = next(iter(episode.states.values()))
    finalize(states.base if isinstance(states.base, np.ndarray) else states, _forget, ref(new))
    return new


def _forget(reference: Callable[[], Any]) -> None:
    with suppress(ValueError):  # Later ones have taken its place.
        kept.remove(reference())
