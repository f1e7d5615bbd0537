"""The steps of one game as an `Episode`."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.frames import Frames
from whyrl.play.rollout import Step

LIBRARIES = ("whyrl", "torch", "numpy", "gymnasium", "ale-py")


class Column:
    """Rows that are added one at a time. A bytearray grows in place, so a long episode is never held twice."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._like: np.ndarray | None = None

    def add(self, row: np.ndarray) -> None:
        if self._like is None:
            self._like = row
        if not np.can_cast(row.dtype, self._like.dtype):  # Such as floats after a reset that gave integers.
            wider = np.result_type(row, self._like)
            self._bytes, self._like = bytearray(self.array().astype(wider).data), row.astype(wider)
        self._bytes += row.astype(self._like.dtype, copy=False).tobytes()

    def array(self) -> np.ndarray:
        assert self._like is not None
        return np.frombuffer(self._bytes, self._like.dtype).reshape(-1, *self._like.shape[1:])


def collect(first: Episode, steps: Iterable[Step]) -> Episode:
    """`first` has all that was known before play."""
    states: dict[str, Column] = defaultdict(Column)
    played: dict[str, Column] = defaultdict(Column)
    extras: dict[str, list[Any]] = defaultdict(list)
    lives, screens = [], None
    for step in steps:
        for name, row in step.sight.states.items():
            states[name].add(row)
        for name, row in _rows(step).items():
            played[name].add(row)
        for name, extra in step.sight.notes.get("extras", {}).items():
            extras[name].append(extra)
        lives.append(step.sight.notes.get("lives"))
        if (frame := step.sight.notes.get("frame")) is not None:
            screens = screens or Frames(frame.shape)
            screens.append(frame)
    return first.changed(
        **_arrays(played),
        states=_arrays(states),
        lives=lives_of(lives),
        screens=screens if screens and len(screens) == len(lives) else None,
        extras={name: rows if isinstance(rows[0], bytes) else np.array(rows) for name, rows in extras.items()},
        origin={**first.origin, "versions": _versions()},
    )


def lives_of(said: list[int | None]) -> np.ndarray | None:
    """Before each step. The emulator says 0 in games that have none, and some games say nothing after a reset."""
    if not any(said):
        return None
    lives = [next(count for count in said if count is not None)]
    for count in reversed(said):
        lives.append(lives[-1] if count is None else count)
    return np.array(lives[:0:-1])


def _rows(step: Step) -> dict[str, np.ndarray]:
    rows = {
        "actions": step.actions,
        "rewards": step.result.rewards,
        "ends": step.result.ends,
        "explored": step.explored,
        "masks": step.sight.masks,
        "memories": step.memories,
    }
    return {name: row for name, row in rows.items() if row is not None}


def _arrays(columns: dict[str, Column]) -> dict[str, np.ndarray]:
    return {name: column.array() for name, column in columns.items()}


@cache
def _versions() -> dict[str, str]:
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):  # It was put on the path without being installed.
            found[library] = version(library)
    return found
