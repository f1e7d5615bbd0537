"""An ONNX graph as a module, by way of the converter onnx2fx."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from whyrl.core.batches import by_name
from whyrl.core.errors import WhyrlError, require
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import MEMORY, SCORES

MASKS = "(masks)"


@dataclass(frozen=True)
class Slot:
    """One input of the graph."""

    source: str  # A sensor's name, MEMORY or MASKS.
    shape: tuple[int, ...]  # For a batch of one.
    whole: bool = False  # It takes integers.


class Converted(nn.Module):
    """The graph's outputs are the scores' `parts`, and then those of `extras`: VALUE, MEMORY or both.

    It is run with every action allowed. whyrl applies an episode's masks afterwards.
    """

    def __init__(self, model: bytes, slots: Sequence[Slot], extras: Sequence[str], finish: nn.Module) -> None:
        super().__init__()
        self.model, self.slots, self.extras = model, slots, extras
        self.graph, self.finish = _converted(model), finish

    def parts(self, observation: Any, memory: Tensor | None = None) -> list[Tensor]:
        given = {**by_name(observation), MEMORY: memory}
        device, inputs = next(iter(given.values())).device, []
        for slot in self.slots:
            x = torch.ones(slot.shape, device=device) if slot.source == MASKS else given[slot.source]
            inputs.append((x.long() if slot.whole else x).reshape(slot.shape))
        returned = self.graph(*inputs)
        return list(returned) if isinstance(returned, tuple) else [returned]

    def forward(self, observation: Any, memory: Tensor | None = None) -> Tensors:
        parts = [part.reshape(1, -1) for part in self.parts(observation, memory)]
        count = len(parts) - len(self.extras)
        scores = parts[0] if count == 1 else torch.cat(parts[:count], 1)
        return {SCORES: self.finish(scores), **dict(zip(self.extras, parts[count:], strict=True))}

    def __reduce__(self) -> Any:
        """The converter's closures cannot be pickled, so a copy converts the graph again."""
        return Converted, (self.model, self.slots, self.extras, self.finish), self.state_dict()

    def __setstate__(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(weights, assign=True)
        self.requires_grad_(False).eval()


def _converted(model: bytes) -> Any:
    """Each matrix and kernel becomes the parameter of a module of its own, as in a network written by hand."""
    onnx, converter = require("onnx", "onnx"), require("onnx2fx", "onnx")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = converter.convert(onnx.load_from_string(model))
    except converter.Onnx2FxError as error:
        raise WhyrlError(f"the converter, onnx2fx, cannot read it: {error}") from error
    for node in module.graph.nodes:
        tensor = getattr(module, node.target) if node.op == "get_attr" else None
        if isinstance(tensor, Tensor) and tensor.ndim > 1 and tensor.is_floating_point():
            delattr(module, node.target)
            module.add_module(node.target, nn.ParameterDict({"weight": nn.Parameter(tensor, requires_grad=False)}))
            node.target += ".weight"
    module.recompile()
    return module
