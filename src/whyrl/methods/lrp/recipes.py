"""The LRP methods: where relevance starts, and by which table it goes down."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.core.batches import array_name
from whyrl.core.errors import positive_number, whole_number
from whyrl.core.explanation import STREAMS
from whyrl.graph import ops
from whyrl.graph.graph import MEMORY
from whyrl.graph.heads import strip_reshapes
from whyrl.methods.backward import Flow, at_input, backward, no_rule, over_places
from whyrl.methods.grad_cam import feature_maps
from whyrl.methods.gradients import Gradient
from whyrl.methods.lrp.propagate import WITHOUT_RULES, Propagation
from whyrl.methods.lrp.tables import SELECTIVE, Z_PLUS, epsilon_table, obstacle
from whyrl.methods.query import Arrays, Query
from whyrl.methods.rivals import lead_over
from whyrl.methods.target import Target


def argmax(query: Query, *, target: str = "action", top_k: int | None = None, keep_channels: bool = False) -> Arrays:
    """Huber et al.'s selective LRP: eq. 8 in every convolution but the first, and z+ elsewhere."""
    return _from_chosen(Propagation(query, SELECTIVE, keep_channels=keep_channels), query.target(target), top_k)


def z_plus(query: Query, *, target: str = "action", top_k: int | None = None, keep_channels: bool = False) -> Arrays:
    """Eq. 6 throughout. `top_k=42` keeps only the largest values, as in the paper's figure 5."""
    return _from_chosen(Propagation(query, Z_PLUS, keep_channels=keep_channels), query.target(target), top_k)


def epsilon(query: Query, *, epsilon: float = 1e-7, target: str = "action", keep_channels: bool = False) -> Arrays:
    """Bach et al. (2015): in proportion to the signed products. Biases keep their share."""
    send = Propagation(query, epsilon_table(positive_number("epsilon", epsilon)), keep_channels=keep_channels)
    aim = query.target(target)
    return _from_top(send, aim, aim.op, aim.terms(query.array(aim.op)), None)


def contrast(
    query: Query, *, versus: Any = "runner-up", depth: int = 0, pool: bool = True, keep_channels: bool = False
) -> Arrays:
    """Why this action rather than `versus`: an action, the "runner-up" (the best other move) or the "average".

    Gradient times activation of that difference, `depth` convolutions below the last, goes down by the
    selective rules with its sign. With `pool`, each place first nets its channels and gives all to the strongest.
    """
    graph, depth = query.graph, whole_number("depth", depth, 0, 1000)
    if stuck := obstacle(graph, graph.scores):
        raise no_rule("LRP", stuck, WITHOUT_RULES)
    direction, rivals = lead_over(query, versus)
    convolutions = (feature_maps(graph, graph.scores, sense.op) for sense in query.senses)
    starts = [maps[-1 - depth] for maps in convolutions if len(maps) > depth]
    flow = backward(
        graph, graph.scores, {graph.scores: query.tensor(direction[None])}, Gradient(query.values, graph), starts
    )
    flow = {op: gradient * query.values[op] for op, gradient in flow.items()}
    if pool:
        flow |= {op: _to_strongest_channel(flow[op]) for op in flow.keys() & starts}
    send = Propagation(query, SELECTIVE, keep_channels=keep_channels)
    send.unassigned += (direction * query.scores).sum(1)  # What the biases above the start add to the difference.
    for relevance in flow.values():
        send.keep_back(-relevance[0])
    return _arrays(send, backward(graph, graph.scores, flow, send), None) | rivals


def _to_strongest_channel(relevance: Tensor) -> Tensor:
    net = relevance.sum(2, keepdim=True)
    return torch.zeros_like(relevance).scatter_(2, (relevance * net).argmax(2, keepdim=True), net)


def _from_chosen(send: Propagation, target: Target, top_k: int | None) -> Arrays:
    """These rules follow only evidence in favour, so an advantage starts whole on its action, and not on the mean."""
    top, y = target.op, send.query.array(target.op)
    if not target.is_lead:
        return _from_top(send, target, top, target.terms(y), top_k)
    weights = target.aim.weights
    seed = weights / weights.sum(1, keepdims=True) * target.amount(y)[:, None]
    return _from_top(send, target, top.inputs[1] if isinstance(top, ops.Dueling) else top, seed, top_k)


def _from_top(send: Propagation, target: Target, top: ops.Op, seed: np.ndarray, top_k: int | None) -> Arrays:
    query = send.query
    if isinstance(strip_reshapes(top.inputs[0] if isinstance(top, ops.Gather) else top), ops.Activation):
        silent = query.array(target.op) == 0  # A logit that a ReLU has cut off says nothing about the input.
        send.unassigned += (seed * silent).sum(1)
        seed = seed * ~silent
    if target.aim.offset is not None:
        send.unassigned -= target.aim.offset
    return _arrays(send, backward(query.graph, top, {top: query.tensor(seed[None])}, send), top_k)


def _arrays(send: Propagation, arrived: Flow, top_k: int | None) -> Arrays:
    query = send.query
    arrays: Arrays = {}
    memory = query.graph.inputs.get(MEMORY)
    if memory in arrived:
        send.keep_back(arrived[memory].sum(0))
    for sense in query.senses:
        whole = over_places(at_input(arrived, sense), sense, send.keep_channels)
        maps = np.stack([sense.to_map(stream) for stream in whole]) if sense.sensor.windowed else whole
        if top_k is not None:
            maps = maps * _largest(maps.sum(0), whole_number("top_k", top_k, 1, 2**31))
        if maps is not whole:  # Relevance on the wall around a level, or under the threshold.
            send.unassigned += _totals(whole) - _totals(maps)
        names = STREAMS if len(maps) == 2 else ("maps",)
        arrays |= {array_name(name, sense.name): stream for name, stream in zip(names, maps, strict=True)}
    return arrays | {"unassigned": send.unassigned.astype(np.float32)}


def _largest(maps: np.ndarray, count: int) -> np.ndarray:
    ranks = np.argsort(-np.abs(maps).reshape(len(maps), -1), axis=1, kind="stable").argsort(1)
    return (ranks < count).reshape(maps.shape)


def _totals(streams: np.ndarray) -> np.ndarray:
    return streams.reshape(*streams.shape[:2], -1).sum((0, 2), dtype=float)
