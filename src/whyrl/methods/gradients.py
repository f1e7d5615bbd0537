"""Gradient methods. They differentiate a Q-value or, as published, a policy's logit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.agent import chunk_size
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.graph import ops
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.methods import sparse
from whyrl.methods.backward import as_maps, backward, no_rule
from whyrl.methods.query import Arrays, Query, Target

Relu = Literal["plain", "guided", "deconvolution"]


@dataclass
class Gradient:
    """A `Rule` for the backward walk: the chain rule, with a choice of what a ReLU lets through."""

    values: dict[Op, Tensor]
    graph: Graph
    relu: Relu = "plain"
    sum_channels: bool = False

    def __call__(self, op: Op, g: Tensor) -> Sequence[Tensor | None]:
        xs = [self.values[source] for source in op.inputs]
        match op:
            case ops.Activation(slope=0):
                if self.relu != "deconvolution":
                    g = torch.ops.aten.threshold_backward(g[0], self.values[op], 0)[None]
                return [g if self.relu == "plain" else g.relu()]
            case ops.Dense() if len(xs[0]) > 4 and xs[0].ndim == 2:
                return [g @ op.weight]
            case ops.Layer() if sparse.runs_on(g):
                last = self.sum_channels and op.inputs[0] is self.graph.input
                return [sparse.send_down(op, self.values, g, sparse.GRADIENT, last)[0]]
            case ops.Dueling():
                g = g.view(1, len(xs[0]), -1, xs[0].shape[1])
                return [g.sum(2), (g - g.mean(2, keepdim=True) if op.centred else g).flatten(2)]
            case ops.Sum():
                return [g * factor for factor in op.factors]
        if not self.graph.explicit:
            self._check_black_box(op, xs[0])
        return [part[None] for part in ops.pull(op, xs, g[0])]

    def _check_black_box(self, op: Op, x: Tensor) -> None:
        try:
            with torch.enable_grad():
                differentiable = op(x[:1].clone().requires_grad_()).requires_grad
        except RuntimeError:
            differentiable = False
        if self.relu != "plain" or not differentiable:
            raise no_rule("This gradient method", op)


def _seed(target: Target, name: str, y: Tensor) -> Tensor:
    if name != "probability":
        return target.direction(y)[None]
    return ((target.pick(y) - y.double().softmax(1)) * target.amount(y)[:, None]).float()[None]


def _at_input(query: Query, name: str, relu: Relu, keep_channels: bool) -> np.ndarray:
    graph, target = query.graph, query.target(name)
    flow = {target.op: _seed(target, name, query.value(target.op))}
    arrived = backward(graph, target.op, flow, Gradient(query.values, graph, relu, not keep_channels))
    return as_maps(arrived[graph.input], keep_channels)[0]


def gradient(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Simonyan et al. (2014), with its sign, with respect to what the module is given."""
    return {"maps": query.on_grid(_at_input(query, target, "plain", keep_channels))}


def guided_backprop(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Springenberg et al. (2015): an active ReLU passes positive gradients only."""
    return {"maps": query.on_grid(_at_input(query, target, "guided", keep_channels))}


def deconvolution(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Zeiler and Fergus (2014): every ReLU passes positive gradients only."""
    return {"maps": query.on_grid(_at_input(query, target, "deconvolution", keep_channels))}


def integrated_gradients(
    query: Query, *, steps: int = 50, target: str = "action", keep_channels: bool = False
) -> Arrays:
    """Sundararajan et al. (2017), from an all-zero input, by Gauss-Legendre quadrature."""
    graph, aim = query.graph, query.target(target)
    alphas, weights = (query.x.new_tensor(part) for part in _quadrature(whole_number("steps", steps, 1, 2000)))
    # First layers are linear along the path, so one pass each way through them serves every step.
    cut = [op for op in graph.path(aim.op) if graph.input in op.inputs]
    cut = cut if all(isinstance(op, ops.Layer) for op in cut) else [graph.input]
    query.value(aim.op)
    blank = graph.run(torch.zeros_like(query.x[:1]), aim.op)
    totals = {op: torch.zeros_like(query.values[op]) for op in cut}
    size = 2 * chunk_size(graph)
    for points in torch.arange(len(query) * steps).split(size // steps * steps or size):
        state, step = points // steps, points % steps
        values = {op: torch.lerp(blank[op], query.values[op][state], _column(alphas[step], op)) for op in cut}
        y = ops.evaluate(graph.path(aim.op)[1:], values)[aim.op]
        seed = _seed(replace(aim, units=aim.units[state.numpy()]), target, y) * weights[step, None]
        for op, g in backward(graph, aim.op, {aim.op: seed}, Gradient(values, graph), cut).items():
            for n, part in zip(state.unique(), g[0].split(state.unique(return_counts=True)[1].tolist()), strict=True):
                totals[op][n] += part.sum(0)
    flow = {op: total[None] for op, total in totals.items()}
    mean = backward(graph, aim.op, flow, Gradient(query.values, graph))[graph.input]
    return {"maps": query.on_grid(as_maps(mean * query.x, keep_channels)[0])}


@cache
def _quadrature(steps: int) -> tuple[np.ndarray, np.ndarray]:
    points, weights = np.polynomial.legendre.leggauss(steps)
    return (points + 1) / 2, weights / 2


def _column(values: Tensor, op: Op) -> Tensor:
    return values.view(-1, *[1] * len(op.shape))


def feature_maps(graph: Graph, top: Op) -> list[Op]:
    """Each convolution's output under `top`, after any normalisation, residual sum and activation."""
    found: list[Op] = []
    for op in graph.path(top):
        if isinstance(op, ops.Conv):
            found.append(op)
        elif found and found[-1] in op.inputs and isinstance(op, ops.Activation | ops.Affine | ops.Norm | ops.Sum):
            found[-1] = op
    return found


def _cam(query: Query, name: str) -> np.ndarray:
    graph, target = query.graph, query.target(name)
    if query.x.ndim != 4 or not feature_maps(graph, target.op):
        raise WhyrlError(
            "Grad-CAM needs a convolution, and whyrl finds none in this network. Try gradient or occlusion."
        )
    last = feature_maps(graph, target.op)[-1]
    flow = {target.op: _seed(target, name, query.value(target.op))}
    g = backward(graph, target.op, flow, Gradient(query.values, graph), [last])[last][0]
    cam = (g.mean((2, 3), keepdim=True) * query.values[last]).sum(1, keepdim=True).relu()
    return F.interpolate(cam.contiguous(), query.x.shape[2:], mode="bilinear")[:, 0].cpu().numpy()


def grad_cam(query: Query, *, target: str = "action") -> Arrays:
    """Selvaraju et al. (2017), on the last convolution's activations, enlarged bilinearly."""
    return {"maps": query.on_grid(_cam(query, target))}


def guided_grad_cam(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    cam, guided = _cam(query, target), _at_input(query, target, "guided", keep_channels)
    return {"maps": query.on_grid(guided * (cam[:, None] if keep_channels else cam))}
