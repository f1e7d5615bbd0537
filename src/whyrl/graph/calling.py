"""How a network is called, and what it may return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from whyrl.core.batches import as_given
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.graph.graph import MEMORY, SCORES, VALUE

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Caller:
    """From one encoded state by sensor, to named outputs.

    The network is given the observation, a tensor or a dict, and then its memory `(1, size)` if it has one. It returns
    scores, a pair of scores and a state value, or a dict with the keys SCORES, VALUE and MEMORY.
    """

    network: Callable[..., Any]
    takes: Mapping[str, Sensor]

    def __call__(self, inputs: Tensors) -> Tensors:
        observation = as_given({name: sensor.present(inputs[name]) for name, sensor in self.takes.items()})
        result = self.network(observation, inputs[MEMORY]) if MEMORY in inputs else self.network(observation)
        return dict(result) if isinstance(result, dict) and SCORES in result else named_outputs(result)


def named_outputs(result: Any) -> Tensors:
    parts = list(result) if isinstance(result, tuple | list) else [result]
    if len(parts) in (1, 2) and all(isinstance(part, Tensor) and part.is_floating_point() for part in parts):
        scores, *value = sorted(parts, key=lambda part: -part.numel())
        one_row = scores.ndim == 0 or (scores.ndim <= 2 and scores.numel() == scores.shape[-1])
        if one_row and all(part.numel() == 1 for part in value):
            return dict(zip((SCORES, VALUE), (scores, *value), strict=False))
    arrived = ", ".join(str(tuple(p.shape)) if isinstance(p, Tensor) else type(p).__name__ for p in parts)
    raise WhyrlError(
        f"For one state the network returned {arrived}. whyrl needs one row of numbers, shaped (1, outputs), or a "
        "pair of that and a state value. Wrap the network in a module that returns its Q-values, its logits or its "
        "deterministic continuous action."
    )
