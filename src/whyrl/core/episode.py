"""What an agent saw and did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whyrl.core.actions import Actions
from whyrl.core.batches import Named, as_given, by_name, column_names, numbers, read_states
from whyrl.core.entry import above
from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike
from whyrl.core.frames import Frames, colour_frames
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.sensor import Sensor

PER_STEP = ("actions", "rewards", "ends", "masks", "explored", "lives", "memories")


class Episode:
    """Step t is `observations[t]`, the `actions[t]` taken there, and the raw `rewards[t]` that followed.

    Make one from a trajectory that was logged elsewhere; the arrays are copied. Observations are a batch or a dict of
    batches, and may include the one after the last action. `ends` is true at the last step of each game, and `masks`
    where an action is allowed. `episode[a:b]` is those steps. A data frame's columns name the features.
    """

    _unpacked: np.ndarray | None
    explored: Any = None  # True at each random move.
    lives: Any = None  # Before each step, where the game has them.
    memories: Any = None  # What an agent with memory brought to each step.
    levels: list[Any] | None = None  # After play, one more than there are actions.
    outcome: str = ""  # Why play stopped, as a sentence.
    env: str = ""
    preprocessing: Preprocessing | None = None  # Set if we made the observations from the screens.
    action_space: Actions | None = None
    seed: int | None = None
    first_step: int = 0  # Of the run that these steps were cut from,
    lead_in: Any = None  # and that run's actions before it, so that a replay from the seed can get here.

    def __init__(
        self,
        observations: Any,
        actions: Any = None,
        rewards: Any = None,
        ends: Any = None,
        *,
        frames: Any = None,
        masks: Any = None,
        action_names: Sequence[str] | None = None,
        feature_names: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        copy: bool = True,
    ) -> None:
        self.states: Named = read_states(observations, copy=copy)  # The observations by sensor.
        self.actions: Any = None if actions is None else numbers("actions", actions)
        if self.actions is not None and self.actions.shape[:1] == (len(self) - 1,) and len(self) > 1:
            self.states = {name: batch[:-1] for name, batch in self.states.items()}
        self.actions = self._for_each_step("actions", self.actions)
        self.rewards = self._for_each_step("rewards", rewards, float)
        self.ends = self._for_each_step("ends", ends, bool)
        self.masks = self._for_each_step("masks", masks, bool, axes=2)
        self.frames = frames
        self.action_names = [] if action_names is None else [str(name) for name in action_names]
        feature_names = column_names(observations) if feature_names is None else feature_names
        self.feature_names = as_given({key: _distinct(names) for key, names in by_name(feature_names).items()})
        self.sensors: dict[str, Sensor] = {}  # Known once it was recorded or has met an agent.
        self.extras: dict[str, Any] = {}  # What else the environment gave at each step: an array, or a list of bytes.
        self.origin: dict[str, Any] = {}  # Who played it, how actions were chosen, and with which libraries.

    def _for_each_step(self, what: str, given: Any, dtype: Any = None, axes: int = 1) -> Any:
        if given is None:
            return None
        array = numbers(what, given)
        if array.shape[:1] != (len(self),):
            raise WhyrlError(f"There are {len(self)} observations, but the {what} have shape {array.shape}.")
        if dtype is None:
            return array
        if axes == 1 and array.size != len(self):
            raise WhyrlError(f"The {what} have shape {array.shape}, and one number for each step is needed.")
        return array.reshape(len(self), *[-1] * (axes - 1)).astype(dtype)

    def __len__(self) -> int:
        return len(next(iter(self.states.values())))

    def __repr__(self) -> str:
        score = "" if self.rewards is None else f", reward {self.rewards.sum():g}"
        return f"Episode({self.env or 'states'}, {len(self)} steps{score})"

    @property
    def observations(self) -> Any:
        return as_given(self.states)

    @observations.setter
    def observations(self, observations: Any) -> None:
        states = read_states(observations, copy=True)
        if {name: s.shape for name, s in states.items()} != {name: s.shape for name, s in self.states.items()}:
            raise WhyrlError("New observations must have the shape of the old ones. Make a new Episode instead.")
        self.states = states

    @property
    def frames(self) -> Any:
        """The colour frames as one uint8 array `(N, rows, columns, 3)`, or None. `screens[t]` unpacks just one."""
        if self._unpacked is None and self.screens:
            self._unpacked = self.screens.unpacked()
            self._unpacked.flags.writeable = False  # A change would not reach `screens`: assign new frames instead.
        for sensor in self.sensors.values():
            if self._unpacked is None:
                self._unpacked = sensor.frames(self)
        return self._unpacked

    @frames.setter
    def frames(self, pictures: Any) -> None:
        screens = None if pictures is None else colour_frames(pictures)
        if screens and len(screens) not in (len(self), len(self) + 1):
            raise WhyrlError(f"There are {len(self)} observations, but {len(screens)} frames. Give one for each.")
        self.screens: Frames | None = screens and screens[: len(self)]
        self._unpacked = None

    def changed(self, **attributes: Any) -> "Episode":
        """A shallow copy with other attributes, unchecked."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self) | attributes, _unpacked=None)
        return twin

    def sensed_by(self, name: str, sensor: Sensor) -> "Episode":
        return self if self.sensors.get(name) == sensor else self.changed(sensors={**self.sensors, name: sensor})

    def __getitem__(self, steps: slice) -> "Episode":
        start, stop = span(steps, len(self))
        cut = slice(start, stop)
        played = {name: getattr(self, name)[cut] for name in PER_STEP if getattr(self, name) is not None}
        lead_in = self.lead_in
        if start and self.actions is not None:
            lead_in = self.actions[:start] if lead_in is None else np.concatenate([lead_in, self.actions[:start]])
        return self.changed(
            **played,
            states={name: batch[cut] for name, batch in self.states.items()},
            screens=self.screens and self.screens[cut],
            extras={name: values[cut] for name, values in self.extras.items()},
            levels=self.levels and self.levels[start : stop + len(self.levels) - len(self)],
            outcome=self.outcome if stop == len(self) else "",
            first_step=self.first_step + start,
            lead_in=lead_in,
        )

    def unplayed(self) -> "Episode":
        """The same states, as if no action had been taken in them."""
        nothing = dict.fromkeys(("actions", "rewards", "explored"))
        return self.changed(**nothing, outcome="", levels=self.levels and self.levels[: len(self)])

    def save(self, path: PathLike) -> None:
        """Write an `.npz` that `Episode.load` opens."""
        above("storage.archive:write")(path, self, [])

    @staticmethod
    def load(path: PathLike) -> "Episode":
        return above("storage.archive:read")(path)[0]


def _distinct(given: Sequence[str] | None) -> list[str]:
    names = [] if given is None else [str(name) for name in given]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise WhyrlError(f"Several features are named {repeated[0]!r}, so no reason could tell them apart. Rename one.")
    return names


def span(steps: Any, length: int) -> tuple[int, int]:
    """Where a slice of consecutive steps starts and stops."""
    if not isinstance(steps, slice) or steps.step not in (None, 1):
        raise WhyrlError(f"Steps are taken as a range without gaps, such as [10:20] or [t:t + 1], not {steps!r}.")
    start, stop, _ = steps.indices(length)
    if start >= stop:
        raise WhyrlError(f"The range [{steps.start}:{steps.stop}] holds none of the {length} steps.")
    return start, stop
