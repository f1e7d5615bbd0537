"""The one result type that metrics, pictures and pages all read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike

STREAMS = ("value", "advantage")


@dataclass(eq=False, repr=False)
class Explanation:
    """A map for each state of `episode`, with what is needed to draw it again without the agent."""

    method: str
    options: dict[str, Any]
    arrays: dict[str, np.ndarray]
    episode: Episode
    agent: str
    policy: bool  # `outputs` are probabilities, not Q-values.
    style: str  # What pictures draw; see `Method`.
    caption: str  # What the colours mean, in one plain sentence.

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"Explanation({self.label}, {self.agent}, {len(self)} states)"

    @cached_property
    def maps(self) -> np.ndarray:
        """float32 `(N, rows, columns)`, `(N, features)`, or `(N, C, rows, columns)` with `keep_channels`."""
        return self.arrays["value"] + self.arrays["advantage"] if self.streams else self.arrays["maps"]

    @property
    def streams(self) -> dict[str, np.ndarray]:
        """From LRP on a dueling network, "value" and "advantage", which add up to `maps`. Else empty."""
        return {name: self.arrays[name] for name in STREAMS if name in self.arrays}

    @property
    def actions(self) -> np.ndarray:
        return self.arrays["actions"]

    @property
    def outputs(self) -> np.ndarray:
        return self.arrays["outputs"]

    @property
    def unassigned(self) -> np.ndarray | None:
        """From LRP, the part of the explained output that is not in the map."""
        return self.arrays.get("unassigned")

    @property
    def best_tiles(self) -> np.ndarray | None:
        """From `reward-based`, the best other tile for each cell."""
        return self.arrays.get("best_tiles")

    @property
    def unseen(self) -> np.ndarray | None:
        """For levels, the cells that cannot reach the network's output."""
        return self.arrays.get("unseen")

    @property
    def label(self) -> str:
        """The method, with the options that change its question."""
        notable = ("top_k", "versus", "target")
        given = [f"{key}={self.options[key]}" for key in notable if isinstance(self.options.get(key), int | str)]
        return " ".join([self.method, *(text for text in given if text != "target=action")])

    def save(self, path: PathLike, **options: Any) -> None:
        """Write `.html`, `.mp4`, `.gif`, `.png` or `.npz`. See `whyrl.save` for the options."""
        from whyrl.show import save

        save([self], path, **options)

    @staticmethod
    def load(path: PathLike) -> "Explanation":
        """Open an `.npz` that holds one explanation. `whyrl.load_explanations` opens several."""
        found = load_explanations(path)
        if len(found) > 1:
            raise WhyrlError(f"{path} holds {len(found)} explanations. Open it with whyrl.load_explanations.")
        return found[0]

    def _repr_html_(self) -> str:
        from whyrl.show.viewer import notebook_frame

        return notebook_frame(self)


def load_explanations(path: PathLike) -> list[Explanation]:
    """Every explanation in an `.npz`, in the order saved."""
    from whyrl.storage.archive import read

    found = read(path)[1]
    if not found:
        raise WhyrlError(f"{path} holds an episode but no explanation. Open it with whyrl.Episode.load.")
    return found
