"""A replay buffer that keeps each frame once and serves runs of consecutive steps."""

from math import prod

import numpy as np

from whyrl.core.files import check_size

MAX_BYTES = 16 * 2**30


class Replay:
    """Step t of environment e is at `[t % length, e]`. Pairs of (t, e) arrays address steps."""

    def __init__(self, capacity: int, envs: int, shape: tuple[int, ...]) -> None:
        check_size(f"A buffer of {capacity:,} steps", capacity * prod(shape[1:]), MAX_BYTES)
        self.length, self.envs, self.stack, self.count = capacity // envs, envs, shape[0], 0
        self.frames = np.zeros((self.length, envs, *shape[1:]), np.uint8)
        self.actions = np.zeros((self.length, envs), np.int64)
        self.rewards = np.zeros((self.length, envs), np.float32)
        self.ends = np.zeros((self.length, envs), bool)
        self.ages = np.zeros((self.length, envs), np.int64)  # Steps since the game began.

    def add(
        self, states: np.ndarray, ages: np.ndarray, actions: np.ndarray, rewards: np.ndarray, ends: np.ndarray
    ) -> None:
        at = self.count % self.length
        self.frames[at], self.ages[at] = states[:, -1], ages
        self.actions[at], self.rewards[at], self.ends[at] = actions, rewards, ends
        self.count += 1

    def runs(self, number: int, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Addresses `(number, steps)` of random runs."""
        oldest = max(0, self.count - self.length + self.stack)
        t = rng.integers(oldest, self.count - steps + 1, (number, 1)) + np.arange(steps)
        return t % self.length, np.broadcast_to(rng.integers(self.envs, size=(number, 1)), t.shape)

    def states(self, t: np.ndarray, e: np.ndarray) -> np.ndarray:
        """Frame stacks, oldest first, with copies of the first frame at the start of a game."""
        back = np.minimum(np.arange(self.stack)[::-1], self.ages[t, e][:, None])
        return np.asarray(self.frames[(t[:, None] - back) % self.length, e[:, None]])
