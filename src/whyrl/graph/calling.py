"""How a network is called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from whyrl.core.batches import as_given
from whyrl.core.sensor import Sensor
from whyrl.graph.graph import MEMORY
from whyrl.graph.returns import Form, named_outputs

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Caller:
    """From one encoded state by sensor, to named outputs.

    The network is given the observation, a tensor or a dict, and then its memory `(1, size)` if it has one. It returns
    any of the things that `returns` reads, or a dict with the keys SCORES, VALUE and MEMORY.
    """

    network: Callable[..., Any]
    takes: Mapping[str, Sensor]
    form: Form = field(default_factory=Form)

    def __call__(self, inputs: Tensors) -> Tensors:
        return named_outputs(self.result(inputs), self.form)

    def result(self, inputs: Tensors) -> Any:
        observation = as_given({name: sensor.present(inputs[name]) for name, sensor in self.takes.items()})
        return self.network(observation, inputs[MEMORY]) if MEMORY in inputs else self.network(observation)
