"""The backward walk that relevance and gradients share."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry
from whyrl.methods.query import Sense

Flow = dict[Op, Tensor]  # What each operation holds, `(streams, N, *shape)`.
# Given an operation and what it holds, what each of its inputs gets.
Pass = Callable[[Op, Tensor], Sequence[Tensor | None]]


def backward(graph: Graph, top: Op, flow: Flow, send: Pass, stops: Collection[Op] = ()) -> Flow:
    """Pass `flow`, which lies at or below `top`, down to `stops` or the inputs, and return what arrives."""
    flow = dict(flow)
    for op in reversed(graph.path(top)):
        if op in flow and op.inputs and op not in stops:
            for source, part in zip(op.inputs, send(op, flow.pop(op)), strict=True):
                if part is not None:
                    flow[source] = _add(flow[source], part) if source in flow else part
    return flow


def _add(a: Tensor, b: Tensor) -> Tensor:
    if a.shape[0] != b.shape[0]:  # Past a dueling head there are two streams; what went round it counts as value.
        a, b = (torch.cat([part, torch.zeros_like(part)]) if len(part) == 1 else part for part in (a, b))
    if a.shape != b.shape:  # A first layer has already summed the input's channels.
        return a.sum(2, keepdim=True) + b.sum(2, keepdim=True)
    return a + b


def at_input(arrived: Flow, sense: Sense) -> Tensor:
    """Nothing arrives at an input that the network does not read."""
    if sense.op in arrived:
        return arrived[sense.op]
    return sense.x.new_zeros(max(map(len, arrived.values()), default=1), *sense.x.shape)


def over_places(values: Tensor, sense: Sense, keep_channels: bool) -> np.ndarray:
    """`(streams, N, *encoded shape)` with the channels summed, if there are any and they are not to be kept."""
    if values.ndim == 5 and not (keep_channels and len(sense.sensor.shape) > 2):
        values = values[:, :, 0] if values.shape[2] == 1 else values.sum(2)
    return np.ascontiguousarray(values.cpu().numpy())


def no_rule(family: str, op: Op, working: str) -> WhyrlError:
    """Names the operations, from `op` down, that stand in the way."""
    stuck = [o for o in ancestry(op) if isinstance(o, ops.Opaque) or o is op]
    names = ", ".join(dict.fromkeys(repr(o.name) for o in stuck if isinstance(o, ops.Function)))
    return WhyrlError(f"{family} has no rule for {names} in this network. These methods work: {working}.")
