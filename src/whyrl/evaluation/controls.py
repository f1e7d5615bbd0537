"""Maps that know nothing of the agent. A method is worth only what it gains over these."""

import zlib

import cv2
import numpy as np

from whyrl.methods.query import Arrays, Query, Sense
from whyrl.methods.table import Method


def state_rng(state: np.ndarray, *salt: int) -> np.random.Generator:
    """Randomness that depends on the state, and not on how states are split into batches, or on their type."""
    return np.random.default_rng([_checksum(state), *salt])


def _checksum(values: np.ndarray) -> int:
    return zlib.crc32(np.array(values, np.float32, order="C", ndmin=1).data)


def _random(query: Query, *, seed: int = 0) -> Arrays:
    own = zlib.crc32(query.player.agent.name.encode(errors="replace"))

    def maps(sense: Sense) -> np.ndarray:
        pairs = zip(sense.raw, query.actions, strict=True)
        generators = (state_rng(state, seed, _checksum(action), own) for state, action in pairs)
        return np.stack([rng.random(sense.sensor.map_shape, np.float32) for rng in generators])

    return query.maps(maps)


def _edges(query: Query) -> Arrays:
    def maps(sense: Sense) -> np.ndarray:
        states = np.array(sense.sensor.encode(sense.raw), np.float32, order="C")
        if states.ndim == 2:
            return np.abs(states)
        planes = states.reshape(-1, *states.shape[-2:])
        sizes = [np.hypot(cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)) for plane in planes]
        return sense.to_map(np.reshape(sizes, states.shape).sum(1))

    return query.maps(maps)


def _size(query: Query) -> Arrays:
    return query.maps(lambda sense: np.ones((len(query), *sense.sensor.map_shape), np.float32))


SIZE = Method("size", _size, "The same everywhere, so that an object's sum is its size.", "sign", reads_graph=False)
RANDOM = Method("random", _random, "Uniform noise, new for each state, action and agent.", "sign", reads_graph=False)
EDGES = Method("edges", _edges, "Edges in the input; for features, their size.", "sign", reads_graph=False)
