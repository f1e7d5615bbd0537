"""Maps that know nothing of the agent. A method is worth only what it gains over these."""

import zlib
from typing import Any

import cv2
import numpy as np


def state_rng(state: np.ndarray, *salt: int) -> np.random.Generator:
    """Randomness that depends on the state, and not on how states are split into batches."""
    return np.random.default_rng([zlib.crc32(np.ascontiguousarray(state).data), *salt])


def random(agent: Any, states: np.ndarray, actions: np.ndarray, seed: int = 0) -> np.ndarray:
    """Uniform noise, new for each state, action and agent."""
    own = zlib.crc32(agent.name.encode())
    return np.stack(
        [state_rng(s, seed, int(a), own).random(s.shape[-2:]) for s, a in zip(states, actions, strict=True)]
    )


def edges(agent: Any, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Edges in the input; for features, their size."""
    if states.ndim == 2:
        return np.abs(states)
    planes = states.reshape(-1, *states.shape[-2:]).astype(np.float32)
    sizes = [np.hypot(cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)) for plane in planes]
    return np.reshape(sizes, states.shape)
