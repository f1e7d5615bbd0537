"""What a network shows about the input that it expects, from what reaches its first layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from whyrl.graph.calling import Caller, Tensors


def first_layer_range(call: Caller, state: Tensors, name: str, top: float) -> float | None:
    """How widely the first layer's input ranges when the input `name` runs from 0 to `top`."""
    noise = _noise(state[name])
    reached = _first_reached(call, {**state, name: noise * (top / noise.max())}, {**state, name: noise * 0})
    return None if reached is None else float((reached[0] - reached[1]).abs().max())


def channel_axis(call: Caller, state: Tensors, name: str) -> int | None:
    """0 or -1: the end of an input `(1, channels or rows, ..., ...)` that its first convolution takes as channels.

    A change to one line of the input touches a single place if the line runs through the channels, and many if not.
    """
    noise = _noise(state[name])
    middle = [side // 2 for side in noise.shape[1:]]
    places = {}
    for axis in (0, -1):
        line: list[Any] = list(middle)
        line[axis] = slice(None)
        changed = noise.clone()
        changed[0][tuple(line)] += 1
        reached = _first_reached(call, {**state, name: noise}, {**state, name: changed})
        if reached is None or reached[0].ndim != 4:
            return None
        places[axis] = int((reached[0] != reached[1]).any(1).sum())
    return None if places[0] == places[-1] else min(places, key=places.__getitem__)


def _noise(like: Tensor) -> Tensor:
    return torch.rand(like.shape, generator=torch.Generator().manual_seed(0)).to(like.device)


def _first_reached(call: Caller, one: Tensors, other: Tensors) -> tuple[Tensor, Tensor] | None:
    """The input, in both runs, of the first layer that tells them apart."""
    runs = (_LayerInputs(call, inputs).seen for inputs in (one, other))
    pairs = zip(*runs, strict=False)
    return next(((a, b) for a, b in pairs if a.shape == b.shape and not torch.equal(a, b)), None)


class _LayerInputs(TorchDispatchMode):
    def __init__(self, call: Caller, inputs: Tensors) -> None:
        super().__init__()
        self.seen: list[Tensor] = []
        inputs = {name: x.clone() for name, x in inputs.items()}
        with self:
            call(inputs)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping the compiler would mean importing it, which takes a second.

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        position = {"convolution": 0, "mm": 0, "addmm": 1}.get(func.overloadpacket.__name__)
        if position is not None:
            self.seen.append(args[position].clone())
        return func(*args, **(kwargs or {}))
