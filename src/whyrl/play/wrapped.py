"""Snapshots of an Atari game that the user made, beneath wrappers of their own."""

from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from whyrl.environments.rewrapping import layers
from whyrl.play.emulator import Emulator
from whyrl.play.gym import GymWorld

TRIAL = 24  # Steps that must go the same way twice.
UNCHANGING = gymnasium.Env, gymnasium.Space, EnvSpec


class WrappedEmulator(Emulator):
    """A snapshot is the console's state and a copy of each wrapper's attributes."""

    dense = 0

    def __init__(self, world: GymWorld) -> None:
        self._layers = layers(world.env)
        super().__init__(world)

    @classmethod
    def of(cls, world: GymWorld, path: np.ndarray) -> "WrappedEmulator | None":
        """None unless it is Atari and snapshots hold all of its state. They leave out the action that may stick."""
        ale = getattr(world.env.unwrapped, "ale", None)
        if ale is None or ale.getFloat("repeat_action_probability"):
            return None
        try:
            made = cls(world)
            return made if made._trial(path[:TRIAL]) == made._trial(path[:TRIAL]) else None
        except Exception:  # Whatever a wrapper's attribute raises when it is copied.
            return None

    def mark(self) -> Any:
        attributes = [vars(layer) for layer in self._layers]
        rest = attributes, self.world.observation, self.world.info
        return self.env.ale.cloneState(include_rng=True), self._copied(rest)

    def restore(self, mark: Any) -> None:
        console, rest = mark
        attributes, self.world.observation, self.world.info = self._copied(rest)
        for layer, own in zip(self._layers, attributes, strict=True):
            vars(layer).update(own)
        self.env.ale.restoreState(console)

    def hidden_state(self) -> bytes:
        return self.env.ale.getRAM().tobytes()

    def _copied(self, state: Any) -> Any:
        values = [value for layer in self._layers for value in vars(layer).values()]
        shared = [self.env.ale, *self._layers, *(value for value in values if isinstance(value, UNCHANGING))]
        return deepcopy(state, {id(value): value for value in shared})

    def _trial(self, actions: np.ndarray) -> list[Any]:
        self.restore(self._sparse[0])
        seen = []
        for action in actions:
            (reward,), (ended,), _ = self.world.step(action[None])
            seen.append((reward, [batch.tobytes() for batch in self.world.observe().states.values()]))
            if ended:
                break
        return seen
