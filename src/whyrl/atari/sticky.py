"""Sticky actions, kept outside the emulator, whose saved state leaves out the action that it would repeat."""

import numpy as np

NOOP = 0  # First in every game's list of actions.
BLOCK = 4096


class Sticky:
    """Makes the very draws that the emulator makes from the same seed, so a game goes just as it would there.

    A shallow copy shares the draws, and keeps its own place in them.
    """

    def __init__(self, chance: float, seed: int) -> None:
        self._limit, self._source = float(np.float32(chance)) * 2**32, np.random.RandomState(seed)
        self._sticks: list[bool] = []  # For each screen since the seed.
        self.screen, self.held = 0, NOOP

    def taken(self, action: int) -> int:
        """The action that reaches the game on the next screen."""
        if not self._limit:
            return action
        if self.screen == len(self._sticks):
            draws = self._source.randint(0, 2**32, (BLOCK, 2), np.uint32)  # The second is for the other player.
            self._sticks += (draws[:, 0] < self._limit).tolist()
        if not self._sticks[self.screen]:
            self.held = action
        self.screen += 1
        return self.held
