"""Gradient methods. They differentiate a Q-value, a continuous action or, as published, a policy's logit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.core.errors import WhyrlError, whole_number
from whyrl.graph import ops
from whyrl.graph.cells import from_cells, to_cells
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.graph.reach import last_linear, sensed_inputs, untouched
from whyrl.graph.sparse import SPARSE_FROM
from whyrl.graph.walk import ancestry, finish, pull
from whyrl.kernels.relevance import GRADIENT
from whyrl.methods import sparse
from whyrl.methods.backward import Flow, at_input, backward, no_rule, over_places
from whyrl.methods.baselines import one_state
from whyrl.methods.query import Arrays, Query, Sense
from whyrl.methods.target import ALL, Target

Relu = Literal["plain", "guided", "deconvolution"]
ATEN = torch.ops.aten


@dataclass
class Gradient:
    """A `Pass` for the backward walk: the chain rule, with a choice of what a ReLU lets through."""

    values: dict[Op, Tensor]
    graph: Graph
    relu: Relu = "plain"
    sum_channels: bool = False

    def __call__(self, op: Op, g: Tensor) -> Sequence[Tensor | None]:
        xs = [self.values[source] for source in op.inputs]
        match op:
            case ops.Dense() if (sensed := sensed_inputs(self.graph, op)) < op.inputs[0].size:
                return [F.pad(g @ op.weight[:, :sensed], (0, op.inputs[0].size - sensed))]  # No map shows the memory.
            case ops.Activation(slope=0):
                if self.relu != "deconvolution":
                    g = ATEN.threshold_backward.default(g, self.values[op], 0)
                return [g if self.relu == "plain" else g.relu()]
            case ops.Dense() if xs[0].ndim == 2 and (xs[0].shape[0] > 4 or op.weight.numel() < SPARSE_FROM):
                return [g @ op.weight]
            case ops.Layer() if sparse.runs_on(g) and op.suits_kernels:
                last = self.sum_channels and isinstance(op.inputs[0], ops.Input)
                return [sparse.send_down(op, self.values, g, GRADIENT, last)[0]]
            case ops.Activation(name="tanh"):
                return [ATEN.tanh_backward.default(g, self.values[op])]
            case ops.Pointwise(name="sigmoid"):
                return [ATEN.sigmoid_backward.default(g, self.values[op])]
            case ops.Gated():
                return [g * xs[1], g * xs[0]]
            case ops.Gather(run=slice() as run):
                sizes = [source.size for source in op.inputs]
                parts = F.pad(g.reshape(1, -1, op.size), (run.start, sum(sizes) - run.stop)).split(sizes, 2)
                return [part.reshape(1, *x.shape) for part, x in zip(parts, xs, strict=True)]
            case ops.Affine():
                return [g * op.scale]
            case ops.Dueling():
                g = g.view(1, xs[0].shape[0], -1, xs[0].shape[1])
                return [g.sum(2), (g - g.mean(2, keepdim=True) if op.centred else g).flatten(2)]
            case ops.Sum():
                return [g * factor for factor in op.factors]
        if not self.graph.explicit:
            self._check_black_box(op, xs)
        return [part[None] for part in pull(op, xs, g[0])]

    def _check_black_box(self, op: Op, xs: list[Tensor]) -> None:
        try:
            with torch.enable_grad():
                differentiable = op(*(x[:1].clone().requires_grad_() for x in xs)).requires_grad
        except RuntimeError:
            differentiable = False
        if self.relu != "plain" or not differentiable:
            raise no_rule("This gradient method", op, "occlusion, rise and shapley")


def seed(query: Query, target: Target, name: str, y: Tensor, states: Any = ALL) -> Tensor:
    """The gradient at the outputs `y`, as one stream."""
    through_softmax = name == "probability" or target.aim.squash == "log-probability"
    gradient = target.gradient(y.cpu().numpy(), states) if through_softmax else target.direction[states]
    return query.tensor(gradient[None])


def input_gradients(query: Query, name: str, relu: Relu, keep_channels: bool) -> dict[str, np.ndarray]:
    """By sensor, over the encoded state's places."""
    graph, target = query.graph, query.target(name)
    _check_not_looked_up(query, target.op)
    flow = {target.op: seed(query, target, name, query.value(target.op))}
    held = untouched(graph, target.op, *(sense.op for sense in query.senses))
    arrived = backward(graph, target.op, flow, Gradient(query.values, graph, relu, not keep_channels), held)
    return {sense.name: over_places(at_input(arrived, sense), sense, keep_channels)[0] for sense in query.senses}


def _check_not_looked_up(query: Query, top: Op) -> None:
    """An input that is only ever used as an index, as by an embedding, would get a gradient of 0 however it matters."""
    query.value(top)
    indexes = [op for op in query.graph.path(top) if query.values[op].dtype in (torch.int64, torch.int32)]
    if not indexes:
        return
    smooth = ancestry(top, through=lambda op: query.values[op].is_floating_point() and not isinstance(op, ops.Constant))
    looked_up = ancestry(*indexes)
    if any(sense.op in looked_up and sense.op not in smooth for sense in query.senses):
        raise WhyrlError(
            f"{query.player.agent.name} turns its input into whole numbers, as an embedding does, so it has no "
            "gradient there. Use occlusion or shapley."
        )


def _maps(query: Query, name: str, relu: Relu, keep_channels: bool) -> Arrays:
    gradients = input_gradients(query, name, relu, keep_channels)
    return query.maps(lambda sense: sense.to_map(gradients[sense.name]))


def gradient(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Simonyan et al. (2014), with its sign, with respect to what the module is given."""
    return _maps(query, target, "plain", keep_channels)


def guided_backprop(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Springenberg et al. (2015): an active ReLU passes positive gradients only."""
    return _maps(query, target, "guided", keep_channels)


def deconvolution(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Zeiler and Fergus (2014): every ReLU passes positive gradients only."""
    return _maps(query, target, "deconvolution", keep_channels)


def integrated_gradients(
    query: Query, *, steps: int = 50, baseline: Any = None, target: str = "action", keep_channels: bool = False
) -> Arrays:
    """Sundararajan et al. (2017), by Gauss-Legendre quadrature, from a blank input or the mean of `baseline`.

    An agent's memory stays as it was, all along the path.
    """
    graph, aim = query.graph, query.target(target)
    _check_not_looked_up(query, aim.op)
    start = {graph.inputs[name]: x for name, x in one_state(query.request, baseline).items()}
    totals = _mean_gradients(query, aim, target, dict(start), whole_number("steps", steps, 1, 2000))
    mean = backward(graph, aim.op, totals, Gradient(query.values, graph))

    def maps(sense: Sense) -> np.ndarray:
        products = at_input(mean, sense) * (sense.x - start[sense.op])
        return sense.to_map(over_places(products, sense, keep_channels)[0])

    return query.maps(maps)


def _mean_gradients(query: Query, aim: Target, name: str, start: dict[Op, Tensor], steps: int) -> Flow:
    """The mean gradient along the path from `start`, at the last operations that are linear along it."""
    graph, y = query.graph, query.value(aim.op)
    alphas, weights = (y.new_tensor(part) for part in _quadrature(steps))
    # One pass each way through those serves every step.
    cut = last_linear(graph, aim.op, *start)
    held = untouched(graph, aim.op, *start)
    if held:  # Each state's path then starts with its own memory.
        start = {op: x.expand_as(query.values[op]) for op, x in start.items()} | {op: query.values[op] for op in held}
    ends = {op: (finish(op, start).expand_as(query.values[op]), query.values[op]) for op in cut}
    totals = {op: torch.zeros_like(query.values[op]) for op in cut}
    size = max(1, 2 * graph.chunk // steps)  # States at once.
    for first in range(0, len(query), size):
        some = np.arange(first, min(first + size, len(query)))
        for points in torch.arange(steps).split(2 * graph.chunk):
            states = some.repeat(len(points))
            values = {op: _along(begin[some], end[some], alphas[points]) for op, (begin, end) in ends.items()}
            values |= {op: query.values[op][states] for op in held}
            top = seed(query, aim, name, finish(aim.op, values), states) * weights[points].repeat(len(some))[:, None]
            arrived = backward(graph, aim.op, {aim.op: top}, Gradient(values, graph), cut + held)
            for op in arrived.keys() & totals.keys():
                totals[op][first : first + size] += arrived[op][0].unflatten(0, (len(some), -1)).sum(1)
    return {op: total[None] for op, total in totals.items()}


def _along(begins: Tensor, ends: Tensor, alphas: Tensor) -> Tensor:
    """Each state's points, one state after another."""
    begin, end = (to_cells(x).flatten(1)[:, None] for x in (begins, ends))  # So that channels stay last in memory.
    return from_cells(torch.lerp(begin, end, alphas[:, None]).flatten(0, 1), tuple(ends.shape[1:]))


@cache
def _quadrature(steps: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(steps)
    return (points + 1) / 2, weights / 2
