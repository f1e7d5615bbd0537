"""The one result type that metrics, pictures and pages all read."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.core.actions import Actions
from whyrl.core.batches import Named, array_name, as_given
from whyrl.core.entry import above
from whyrl.core.episode import Episode, span
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import PathLike
from whyrl.core.merging import merged
from whyrl.core.reason import Reason

STREAMS = ("value", "advantage")


@dataclass(eq=False, repr=False)
class Explanation:
    """A map for each state of `episode`, with what is needed to draw it again without the agent.

    `result[a:b]` is those steps.
    """

    method: str
    options: dict[str, Any]
    arrays: Named  # Each has an entry for each state.
    episode: Episode
    agent: str
    action_space: Actions
    style: str  # What pictures draw; see `Method`.
    caption: str  # What the colours mean, in one plain sentence.
    component: int | None = None
    reasons: list[Reason] | None = None  # From the methods that answer "why": one for each state.
    about: dict[str, Any] = field(default_factory=dict)  # Plain data that holds for the whole episode.

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"Explanation({self.label}, {self.agent}, {len(self)} states)"

    def __getitem__(self, steps: slice) -> "Explanation":
        cut = slice(*span(steps, len(self)))
        arrays = {name: array[cut] for name, array in self.arrays.items()}
        return replace(self, arrays=arrays, episode=self.episode[cut], reasons=self.reasons and self.reasons[cut])

    def __sub__(self, other: "Explanation") -> "Explanation":
        """The difference of two explanations of the same states, to be drawn like any other."""
        if not isinstance(other, Explanation):
            return NotImplemented
        episode = merged([self.episode, other.episode])
        arrays = {"actions": self.actions, "outputs": self.outputs}
        for name, sensor in episode.sensors.items():
            own, theirs = (result.maps_by_sensor[name] for result in (self, other))
            if own.shape != theirs.shape:  # One of them kept its channels.
                own, theirs = (maps.reshape(len(maps), -1, *sensor.map_shape).sum(1) for maps in (own, theirs))
            arrays[array_name("maps", name)] = own - theirs
        first, second = (self.label, other.label) if self.label != other.label else ("the first", "the second")
        legend = {"for": f"higher in {first}", "against": f"higher in {second}"}
        return Explanation(
            method=f"{self.label} minus {other.label}",
            options={},
            arrays=arrays,
            episode=episode,
            agent=" and ".join(dict.fromkeys([self.agent, other.agent])),
            action_space=self.action_space,
            style="sign",
            caption="Colour marks where the two maps disagree.",
            about={"legend": legend, "subject": "The difference of two maps"},
        )

    @cached_property
    def maps_by_sensor(self) -> Named:
        value, advantage = (self._by_sensor(stream) for stream in STREAMS)
        return self._by_sensor("maps") or {name: value[name] + advantage[name] for name in value}

    def _by_sensor(self, what: str) -> Named:
        keys = {sensor: array_name(what, sensor) for sensor in self.episode.states}
        return {sensor: self.arrays[key] for sensor, key in keys.items() if key in self.arrays}

    @property
    def maps(self) -> Any:
        """float32 `(N, rows, columns)`, `(N, features)`, or `(N, C, rows, columns)` with `keep_channels`.

        For dict observations, a dict of those.
        """
        return as_given(self.maps_by_sensor)

    @property
    def streams(self) -> dict[str, Any]:
        """From LRP on a dueling network, "value" and "advantage", which add up to `maps`. Else empty."""
        found = {stream: self._by_sensor(stream) for stream in STREAMS}
        return {stream: as_given(maps) for stream, maps in found.items() if maps}

    @property
    def actions(self) -> np.ndarray:
        return self.arrays["actions"]

    @property
    def outputs(self) -> np.ndarray:
        """As `Agent.predict` gives them."""
        return self.arrays["outputs"]

    @property
    def unassigned(self) -> np.ndarray | None:
        """From LRP and `shapley`, the part of the explained number that is not in the map."""
        return self.arrays.get("unassigned")

    @property
    def errors(self) -> Any:
        """From `shapley`, the standard error of each number in `maps`. Otherwise None."""
        found = self._by_sensor("errors")
        return as_given(found) if found else None

    @property
    def rivals(self) -> np.ndarray | None:
        """From `contrast`, the action that each one was compared with."""
        return self.arrays.get("rivals")

    @property
    def from_memory(self) -> np.ndarray | None:
        """From `argmax`, `objects` and `shapley`, the share of each decision that comes from the agent's memory."""
        return self.arrays.get("from_memory")

    @property
    def best_tiles(self) -> np.ndarray | None:
        """For levels, the best or likeliest other tile for each cell."""
        return self.arrays.get("best_tiles")

    @property
    def unseen(self) -> np.ndarray | None:
        """For levels, the cells that cannot reach the network's output."""
        return self.arrays.get("unseen")

    @property
    def totals(self) -> dict[str, float]:
        """Each kind of object, feature or region, with the size of its effect summed over the steps, largest first."""
        if self.reasons is None:
            raise WhyrlError(f'{self.method} gives no named parts to sum. Use "objects" or "shapley".')
        totals: dict[str, float] = defaultdict(float)
        for reason in self.reasons:
            for kind, effect in reason.effects.items():
                totals[kind] += abs(effect)
        return dict(sorted(totals.items(), key=lambda entry: -entry[1]))

    @property
    def label(self) -> str:
        """The method, with the options that change its question."""
        notable = {key: self.options.get(key) for key in ("top_k", "versus", "target")} | {"component": self.component}
        given = [f"{key}={value}" for key, value in notable.items() if isinstance(value, int | str)]
        usual = "target=advantage" if self.reasons else "target=action"
        return " ".join([self.method, *(text for text in given if text != usual)])

    def plot(self, step: int = 0, ax: Any = None, *, palette: str = "paper") -> Any:
        """Draw one step on Matplotlib axes, with a colour bar, and return them.

        Without `ax`, a new pyplot figure is made. Dict observations take a list of axes, one for each entry.
        """
        return above("show.figures:plot")(self, self._step(step), ax, palette)

    def overlay(self, step: int | None = None, *, palette: str = "paper") -> Any:
        """One step's map over its state, as uint8 `(rows, columns, 3)`, or without `step` every step's.

        For dict observations, a dict of those.
        """
        return above("show:overlay")(self, None if step is None else self._step(step), palette)

    def _step(self, step: int) -> int:
        return whole_number("step", step, -len(self), len(self) - 1) % len(self)

    def save(self, path: PathLike, **options: Any) -> None:
        """Write `.html`, `.mp4`, `.gif`, `.png`, `.pdf`, `.svg` or `.npz`. See `whyrl.save` for the options."""
        above("show:save")([self], path, **options)

    @staticmethod
    def load(path: PathLike) -> "Explanation":
        """Open an `.npz`'s one explanation, or the map that `whyrl explain` saved with its reasons.

        `whyrl.load_explanations` opens all that a file holds.
        """
        found = above("storage.archive:load_explanations")(path)
        if [bool(result.reasons) for result in found] not in ([True], [False], [False, True]):
            raise WhyrlError(f"{path} holds {len(found)} explanations. Open it with whyrl.load_explanations.")
        return found[0]

    def _repr_html_(self) -> str:
        return above("show.viewer:notebook_frame")(self)
