"""What the method needs to know about the objects of a few states, however they were found."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from whyrl.methods.query import Query
from whyrl.objects.changes import Changes
from whyrl.objects.words import Mention


class Scene(Protocol):
    """Objects are numbered through the scene, state by state."""

    states: np.ndarray  # For each object, the state that it is in.
    kinds: list[str]
    own: np.ndarray  # True for what the agent itself steers, where that is known.

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> dict[str, Changes]:
        """By sensor, the change to the network's input without each set of one state's objects, or each object."""

    def describe(self, number: int) -> tuple[Mention, dict[str, Any]]:
        """What a sentence calls an object, and where a page finds it."""


class Finder(Protocol):
    noun: str  # What it finds.
    sprites: dict[str, np.ndarray]

    def scene(self, query: Query) -> Scene: ...
