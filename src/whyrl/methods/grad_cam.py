"""Grad-CAM: a coarse map on the last convolution, carried back to where its places lie in the input."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.graph import Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import pull
from whyrl.methods.backward import backward
from whyrl.methods.gradients import Gradient, input_gradients, seed
from whyrl.methods.query import Arrays, Query, Sense

FOLLOWS_A_CONVOLUTION = ops.Activation, ops.Affine, ops.Norm, ops.Sum


@per_graph
def feature_maps(graph: Graph, top: Op, source: Op) -> list[Op]:
    """Each convolution's output between an input and `top`, after any normalisation, residual sum and activation.

    One that has lost an axis, as in a squeeze-and-excite block, has no places and does not count.
    """
    found: list[Op] = []
    for op in graph.path(top):
        if isinstance(op, ops.Conv) and _has_places(op, source) and source in graph.path(op):
            found.append(op)
        elif found and found[-1] in op.inputs and isinstance(op, FOLLOWS_A_CONVOLUTION):
            found[-1] = op
    return found


def _has_places(op: Op, source: Op) -> bool:
    return len(op.shape) == len(source.shape) == 3 and (min(op.shape[1:]) > 1 or min(source.shape[1:]) == 1)


def grad_cam(query: Query, *, target: str = "action") -> Arrays:
    """Selvaraju et al. (2017), on the last convolution's activations, enlarged bilinearly."""
    cams = _cams(query, target)
    return query.maps(lambda sense: sense.to_map(cams[sense.name]))


def guided_grad_cam(query: Query, *, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Grad-CAM times guided backpropagation."""
    cams, guided = _cams(query, target), input_gradients(query, target, "guided", keep_channels)

    def maps(sense: Sense) -> np.ndarray:
        cam, gradients = cams[sense.name], guided[sense.name]
        return sense.to_map(gradients * (cam[:, None] if gradients.ndim > cam.ndim else cam))

    return query.maps(maps)


def _cams(query: Query, name: str) -> dict[str, np.ndarray]:
    """In a dict, an entry that no convolution reads gets zeros."""
    graph, target = query.graph, query.target(name)
    lasts = {sense.name: feature_maps(graph, target.op, sense.op)[-1:] for sense in query.senses}
    if not any(lasts.values()):
        raise WhyrlError(
            "Grad-CAM needs a convolution, and whyrl finds none in this network. Try gradient or occlusion."
        )
    flow = {target.op: seed(query, target, name, query.value(target.op))}
    cams = {sense.name: np.zeros((len(query), *sense.op.shape[-2:]), np.float32) for sense in query.senses}
    for sense in query.senses:
        for last in lasts[sense.name]:
            g = backward(graph, target.op, flow, Gradient(query.values, graph), [last])[last][0]
            cam = (g.mean((2, 3), keepdim=True) * query.values[last]).sum(1, keepdim=True).relu()
            cams[sense.name] = _carried_back(cam, last, sense.op, query)[:, 0].cpu().numpy()
    return cams


def _carried_back(cam: Tensor, op: Op, source: Op, query: Query) -> Tensor:
    """Layers and pools only coarsen the picture. A crop, flip or transpose moves it, and that is undone."""
    while op is not source:
        below = max((each for each in op.inputs if source in query.graph.path(each)), key=lambda each: each.size)
        if isinstance(op, ops.Gather) and min(len(op.shape), len(below.shape)) >= 3:
            cam = _moved_back(_resized(cam, op), op, below)
        elif not _keeps_places(op):
            raise WhyrlError(
                "Grad-CAM cannot tell where the last convolution's places lie in the input, since "
                f"{getattr(op, 'name', 'a dense layer or reshape')} comes between them. Try gradient or occlusion."
            )
        op = below
    return _resized(cam, source)


def _keeps_places(op: Op) -> bool:
    if isinstance(op, ops.Opaque):
        return isinstance(op, ops.Pointwise) or op.name.startswith(("upsample", "_prelu", "native_batch_norm"))
    return not isinstance(op, ops.Dense | ops.Gather | ops.Total | ops.Softmax)


def _resized(cam: Tensor, op: Op) -> Tensor:
    return F.interpolate(cam.contiguous(), op.shape[-2:], mode="bilinear")


def _moved_back(cam: Tensor, gather: ops.Gather, below: Op) -> Tensor:
    """Each place of `below` gets the mean of the places that it was copied to, and one that was cut off gets 0."""
    inputs = [cam.new_zeros(len(cam), *op.shape) for op in gather.inputs]

    def sent(values: Tensor) -> Tensor:
        spread = values.view(len(cam), *[1] * (len(gather.shape) - 2), *cam.shape[2:]).expand(-1, *gather.shape)
        arrived = pull(gather, inputs, spread.contiguous())[gather.inputs.index(below)]
        return arrived.flatten(1, -3).sum(1, keepdim=True)

    return sent(cam) / sent(torch.ones_like(cam)).clamp(min=1)
