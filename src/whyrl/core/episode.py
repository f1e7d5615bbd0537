"""What an agent saw and did."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.files import PathLike
from whyrl.core.frames import Frames
from whyrl.core.preprocessing import Preprocessing
from whyrl.levels.brief import Brief
from whyrl.levels.level import Level


@dataclass(eq=False, repr=False)
class Episode:
    """Step t is `observations[t]`, the `actions[t]` taken there, and the raw `rewards[t]` that followed.

    States that were not played have no actions or rewards.
    """

    observations: np.ndarray
    actions: Any = None
    rewards: Any = None
    ends: Any = None  # True at the last step of each game.
    screens: Frames | None = None
    action_names: list[str] = field(default_factory=list)
    env: str = ""
    preprocessing: Preprocessing | None = None  # Set if we made the observations from the screens.
    levels: list[Level] | None = None  # After play, one more than there are actions.
    rules: Brief | None = None
    representation: str = ""
    outcome: str = ""  # Why a level agent stopped, as a sentence.

    def __len__(self) -> int:
        return len(self.observations)

    def __repr__(self) -> str:
        score = "" if self.rewards is None else f", reward {self.rewards.sum():g}"
        return f"Episode({self.env or 'states'}, {len(self)} steps{score})"

    @cached_property
    def frames(self) -> Any:
        """The colour frames as one uint8 array `(N, rows, columns, 3)`, or None. `screens[t]` unpacks just one."""
        if self.levels is not None:
            from whyrl.levels.art import draw

            return np.stack([np.asarray(draw(level)) for level in self.levels[: len(self)]])
        if self.screens is None:
            return None
        return np.fromiter(map(self.screens.__getitem__, range(len(self))), (np.uint8, self.screens.shape), len(self))

    def part(self, start: int, count: int, *, screens: bool = False) -> "Episode":
        """Some of the states, as if they had not been played."""
        steps = slice(start, min(start + count, len(self)))
        kept = Frames(self.screens.shape, self.screens.packed[steps]) if screens and self.screens else None
        unplayed: dict[str, Any] = {"actions": None, "rewards": None, "ends": None, "outcome": ""}
        levels = self.levels and self.levels[steps]
        return replace(self, observations=self.observations[steps], screens=kept, levels=levels, **unplayed)

    def save(self, path: PathLike) -> None:
        """Write an `.npz` that `Episode.load` opens."""
        from whyrl.storage.archive import write

        write(path, self, [])

    @staticmethod
    def load(path: PathLike) -> "Episode":
        from whyrl.storage.archive import read

        return read(path)[0]
