"""The backward walk that relevance and gradients share."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.methods import METHODS

# Given what an operation holds, `(streams, N, *shape)`, a rule says what each of its inputs gets.
Rule = Callable[[Op, Tensor], Sequence[Tensor | None]]


def backward(graph: Graph, top: Op, flow: dict[Op, Tensor], rule: Rule, stops: Collection[Op] = ()) -> dict[Op, Tensor]:
    """Pass `flow`, which lies at or below `top`, down to `stops` or the input, and return what arrives."""
    flow = dict(flow)
    for op in reversed(graph.path(top)):
        if op in flow and op is not graph.input and op not in stops:
            for source, part in zip(op.inputs, rule(op, flow.pop(op)), strict=True):
                if part is not None:
                    flow[source] = _add(flow[source], part) if source in flow else part
    return flow


def _add(a: Tensor, b: Tensor) -> Tensor:
    if a.shape != b.shape:  # A first layer has already summed the input's channels.
        return a.sum(2, keepdim=True) + b.sum(2, keepdim=True)
    return a + b


def as_maps(arrived: Tensor, keep_channels: bool) -> np.ndarray:
    """What reached the input, as `(streams, N, ...)` with an image's channels summed."""
    if arrived.ndim == 5 and not keep_channels:
        arrived = arrived[:, :, 0] if arrived.shape[2] == 1 else arrived.sum(2)
    return arrived.contiguous().cpu().numpy()


def no_rule(family: str, op: Op) -> WhyrlError:
    """Names the operations, from `op` down, that stand in the way."""
    stuck = [o for o in ops.ancestry(op) if isinstance(o, ops.Opaque) or o is op]
    names = ", ".join(dict.fromkeys(repr(o.name) for o in stuck if isinstance(o, ops.Function)))
    working = [name for name, method in METHODS.items() if not method.reads_graph and "based" not in name]
    if family == "LRP":
        working = ["gradient", "integrated-gradients", *working]
    return WhyrlError(f"{family} has no rule for {names} in this network. These methods work: {', '.join(working)}.")
