"""The LRP methods: where relevance starts, and by which rules it goes down."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.core.errors import positive_number, whole_number
from whyrl.core.explanation import STREAMS
from whyrl.graph import ops
from whyrl.graph.heads import strip_reshapes
from whyrl.methods.backward import as_maps, backward, no_rule
from whyrl.methods.gradients import Gradient, feature_maps
from whyrl.methods.lrp.propagate import Propagation
from whyrl.methods.query import Arrays, Query, action_ids


def argmax(query: Query, *, target: str = "action", top_k: int | None = None, keep_channels: bool = False) -> Arrays:
    """Huber et al.'s selective LRP: eq. 8 in every convolution but the first, and z+ elsewhere."""
    return _from_output(Propagation(query, selective=True, sum_channels=not keep_channels), target, top_k)


def z_plus(query: Query, *, target: str = "action", top_k: int | None = None, keep_channels: bool = False) -> Arrays:
    """Eq. 6 throughout. `top_k=42` keeps only the largest values, as in the paper's figure 5."""
    return _from_output(Propagation(query, sum_channels=not keep_channels), target, top_k)


def epsilon(query: Query, *, epsilon: float = 1e-7, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Bach et al. (2015): in proportion to the signed products. Biases keep their share."""
    rule = Propagation(query, epsilon=positive_number("epsilon", epsilon), sum_channels=not keep_channels)
    return _from_output(rule, target, None)


def contrast(
    query: Query, *, versus: Any = "runner-up", depth: int = 0, pool: bool = True, keep_channels: bool = False
) -> Arrays:
    """Why this action rather than `versus`: an action, the "runner-up" (the best other one) or the "average".

    Gradient times activation of that difference, `depth` convolutions below the last, goes down by the
    selective rules with its sign. With `pool`, each place first nets its channels and gives all to the strongest.
    """
    graph = query.graph
    for op in graph.path(graph.scores):
        if isinstance(op, ops.Opaque):
            raise no_rule("LRP", op)
    starts = [graph.input, *feature_maps(graph, graph.scores)]
    start = starts[max(0, len(starts) - 1 - whole_number("depth", depth, 0, 1000))]
    direction = _lead(query, versus)
    flow = backward(graph, graph.scores, {graph.scores: direction[None]}, Gradient(query.values, graph), [start])
    flow = {op: gradient * query.values[op] for op, gradient in flow.items()}
    if pool and start is not graph.input:
        net = flow[start].sum(2, keepdim=True)
        flow[start] = torch.zeros_like(flow[start]).scatter_(2, (flow[start] * net).argmax(2, keepdim=True), net)
    rule = Propagation(query, selective=True, sum_channels=not keep_channels)
    rule.keep_back(direction * query.scores)  # What the biases above the start add to the difference.
    for relevance in flow.values():
        rule.keep_back(-relevance[0])
    return _arrays(rule, backward(graph, graph.scores, flow, rule)[graph.input], None)


def _lead(query: Query, versus: Any) -> Tensor:
    """The weights on the scores that give the action's lead over `versus`."""
    target, scores = query.target("advantage"), query.scores
    if versus is None or (isinstance(versus, str) and versus == "average"):
        return target.direction(scores)
    if isinstance(versus, str) and versus == "runner-up":
        rivals = scores.masked_fill(target.pick(scores).bool(), -torch.inf).argmax(1).cpu().numpy()
    else:
        rivals = np.asarray(action_ids("versus", versus, query.episode, scores.shape[1]))[query.part]
    return target.pick(scores) - replace(target, units=rivals).pick(scores)


def _from_output(rule: Propagation, name: str, top_k: int | None) -> Arrays:
    query, target = rule.query, rule.query.target(name)
    top, y = target.op, query.value(target.op)
    if target.centred and rule.epsilon is not None:
        seed = target.direction(y) * y
    else:
        seed = target.pick(y) * (target.amount(y)[:, None] if target.softmax or target.centred else y)
        top = top.inputs[1] if target.centred and isinstance(top, ops.Dueling) else top
    if isinstance(strip_reshapes(top.inputs[0] if isinstance(top, ops.Gather) else top), ops.Activation):
        rule.keep_back(seed * (y == 0))  # A logit that a ReLU has cut off says nothing about the input.
        seed = seed * (y != 0)
    arrived = backward(query.graph, top, {top: seed[None]}, rule)
    return _arrays(rule, arrived.get(query.graph.input, torch.zeros(()).expand(1, *query.x.shape)), top_k)


def _arrays(rule: Propagation, arrived: Tensor, top_k: int | None) -> Arrays:
    query, whole = rule.query, as_maps(arrived, not rule.sum_channels)
    maps = np.stack([query.on_grid(stream) for stream in whole]) if query.levels else whole
    if top_k is not None:
        size = np.abs(maps.sum(0)).reshape(len(query), -1)
        ranks = np.argsort(-size, axis=1, kind="stable").argsort(1)
        maps = maps * (ranks < whole_number("top_k", top_k, 1, 2**31)).reshape(maps.shape[1:])
    if maps is not whole:  # Relevance on the wall around a level, or under the threshold.
        for sign, streams in ((1, whole), (-1, maps)):
            rule.unassigned += sign * streams.reshape(len(streams), len(query), -1).sum((0, 2), dtype=float)
    names = STREAMS if len(maps) == 2 else ("maps",)
    return {**dict(zip(names, maps, strict=True)), "unassigned": rule.unassigned.astype(np.float32)}
