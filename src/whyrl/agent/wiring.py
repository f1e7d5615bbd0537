"""A network wired to one shape of state: how it is called, its graph, and the range of pixels that it takes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from math import prod
from typing import Literal

import numpy as np
import torch

from whyrl.agent.blueprint import Blueprint
from whyrl.core.batches import ONLY, Named, as_given
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import MAX_STATE, Sensor
from whyrl.graph.calling import Caller, Tensors
from whyrl.graph.graph import MEMORY, Graph
from whyrl.graph.mode import plain_float32
from whyrl.graph.probing import channel_axis, first_layer_range
from whyrl.graph.reading import Declared, read
from whyrl.graph.returns import form_of
from whyrl.kernels.pixels import to_network
from whyrl.sensors import Codes
from whyrl.sensors.spatial import FIRST, LAST, Layout, Spatial

Sensors = Mapping[str, Sensor]
Range = Literal["bytes", "either", "unknown"]
SHRUNK = 32  # A module scales bytes itself if they reach its first layer this many times smaller than 255 or 1.


class CannotTake(WhyrlError):
    """The user's own code failed on these states."""


@dataclass(eq=False)
class Wiring:
    layouts: dict[str, Layout | None]  # Of the states that it was wired to.
    call: Caller
    example: Tensors
    declared: Declared | None
    graph: Graph
    _ranges: dict[str, Range] = field(default_factory=dict)

    def pixel_range(self, name: str) -> Range:
        """Whether the network divides that input down itself, always ("bytes") or only when it is large ("either")."""
        if name not in self._ranges:
            with plain_float32(self.example[name].device.type):
                of_bytes, of_unit = (first_layer_range(self.call, self.example, name, top) for top in (255, 1))
            if of_bytes is None or of_unit is None or of_bytes >= SHRUNK:
                self._ranges[name] = "unknown"
            else:
                self._ranges[name] = "bytes" if of_unit < 1 / SHRUNK else "either"
        return self._ranges[name]


def tensors(agent: Blueprint, sensors: Sensors, states: Named, memories: np.ndarray | None = None) -> Tensors:
    """Raw states as the graph's inputs. In a dict, `scale` is for the images alone."""
    found = {}
    for name, sensor in sensors.items():
        scale = agent.scale if name == ONLY or sensor.fine_grained else None
        found[name] = to_network(sensor.encode(states[name]), scale or 1.0).to(agent.device)
    if agent.memory:
        count = len(next(iter(states.values())))
        memory = np.zeros((count, agent.memory), np.float32) if memories is None else memories
        found[MEMORY] = torch.tensor(memory, device=agent.device)
    return found


@dataclass(frozen=True)
class Expected:
    """What is known of a network's outputs before it is run."""

    declared: Declared | None
    choices: tuple[int, ...]  # The sizes of the action's components, if it is several choices.


def wire(agent: Blueprint, sensors: Sensors, states: Named, expected: Expected) -> Wiring:
    """The network is given states as they came. Only a bare module that cannot take them so gets another form."""
    if (size := sum(prod(sensor.encoded_shape) for sensor in sensors.values())) > MAX_STATE:
        raise WhyrlError(f"One state holds {size:,} numbers, and the limit is {MAX_STATE:,}. Give smaller states.")
    states = {name: batch[:1] for name, batch in states.items()}
    try:
        sensors = _laid_out(agent, sensors, states)
        return _wired(agent, sensors, _takes(agent, sensors), states, expected)
    except CannotTake:
        for takes in () if agent.sensors else _other_forms(sensors):
            with suppress(CannotTake):
                return _wired(agent, sensors, takes, states, expected)
        raise


def _takes(agent: Blueprint, sensors: Sensors) -> dict[str, Sensor]:
    return {name: _as_taken(agent.sensors.get(name), sensor) for name, sensor in sensors.items()}


def _other_forms(sensors: Sensors) -> Iterator[Sensors]:
    """Images with their channels first, and codes in each way that a layer may want them."""
    moved = {n: s.as_encoded() for n, s in sensors.items() if isinstance(s, Spatial) and s.layout == LAST}
    codes = {name: sensor for name, sensor in sensors.items() if isinstance(sensor, Codes)}
    for form in ("numbers", "integers", "column", "one-hot") if codes else ():
        coded = {**sensors, **{name: replace(sensor, taken_as=form) for name, sensor in codes.items()}}
        yield coded
        if moved:
            yield coded | moved
    if moved and not codes:
        yield {**sensors, **moved}


def _as_taken(own: Sensor | None, seen: Sensor) -> Sensor:
    if own is None and isinstance(seen, Codes):
        return replace(seen, taken_as="numbers")
    return seen if own is None or own.shape == seen.shape else own


def _laid_out(agent: Blueprint, sensors: Sensors, states: Named) -> Sensors:
    """What a convolution shows comes first, then what the user said, then what the environment showed."""
    open_ones = {name: s for name, s in sensors.items() if isinstance(s, Spatial) and s.has_channels}
    open_ones = {name: s for name, s in open_ones.items() if not getattr(agent.sensors.get(name), "layout", None)}
    plain = {name: Sensor(sensor.shape) for name, sensor in open_ones.items()}
    call, example = Caller(agent.network, _takes(agent, sensors) | plain), tensors(agent, {**sensors, **plain}, states)
    found = dict(sensors)
    for name, sensor in open_ones.items():
        with _users_code(agent, sensors), plain_float32(agent.device):
            shown = {0: FIRST, -1: LAST, None: None}[channel_axis(call, example, name)]
        if shown and agent.layout not in (None, shown):
            raise WhyrlError(f'layout="{agent.layout}" was given, but {agent.name}\'s convolution reads {shown}.')
        found[name] = sensor.laid_out(shown or agent.layout or sensor.layout)
    return found


def _wired(agent: Blueprint, sensors: Sensors, takes: Sensors, states: Named, expected: Expected) -> Wiring:
    call, example = Caller(agent.network, takes), tensors(agent, sensors, states)
    with _users_code(agent, sensors), plain_float32(agent.device):
        result = call.result({name: x.clone() for name, x in example.items()})
        call = replace(call, form=form_of(agent.network, result, expected.declared, expected.choices))
        graph = read(call, example, call.form.outputs)
    layouts = {name: sensor.layout for name, sensor in sensors.items() if isinstance(sensor, Spatial)}
    return Wiring(layouts, call, example, call.form.outputs, graph)


@contextmanager
def _users_code(agent: Blueprint, sensors: Sensors) -> Iterator[None]:
    try:
        yield
    except WhyrlError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0] or repr(error)
        shape = as_given({name: sensor.shape for name, sensor in sensors.items()})
        raise CannotTake(
            f"{agent.name} cannot take states of shape {shape}: {cause}. It is called on a batch, such as "
            "(N, channels, rows, columns) or (N, features); give one state as `state[None]`."
        ) from error
