"""What a loader knows of an agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from whyrl.core.actions import Actions
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.sensor import Sensor
from whyrl.graph.reading import Declared
from whyrl.sensors.spatial import Layout


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A file usually gives the sensors and actions. A bare module does not, and they show when it meets states."""

    network: nn.Module = field(repr=False)  # Called as `Caller` says.
    sensors: Mapping[str, Sensor] = field(default_factory=dict)  # As the network takes them.
    actions: Actions | None = None
    name: str = "agent"
    entry: str = ""  # What its file calls its one input. States may come as a dict of that alone.
    outputs: Declared | None = None  # What the user said that the network returns,
    layout: Layout | None = None  # and where its images have their channels.
    scale: float | None = None
    takes_bytes: bool = False  # It is known to take images from 0 to 255.
    memory: int = 0  # How many numbers it carries from step to step. They start at zero.
    masked: bool = False  # It was trained with action masks, and means nothing without them.
    device: str = "cpu"
    env: Any = None  # A name, an environment or a factory.
    wrappers: tuple[Any, ...] = ()  # What its training put around `env`, innermost first. Play does so again.
    preprocessing: Preprocessing = field(default_factory=Preprocessing)  # Used if `env` names an Atari game.
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
