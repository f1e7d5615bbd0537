"""What every explanation says beside its maps, whatever the method."""

import numpy as np
import torch
from torch import Tensor

from whyrl.core.batches import array_name
from whyrl.graph import ops
from whyrl.graph.graph import MEMORY, Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import pull
from whyrl.methods.query import Arrays, Query

OTHER_STEPS = 16  # That stand in for the input, or for the memory.


def annotations(query: Query) -> Arrays:
    found, graph = {}, query.graph
    if graph.value and graph.kind in ("logits", "actions") and query.episode.rewards is not None:
        found["critic"] = query.value(graph.value)[:, 0].cpu().numpy()  # For the viewer's timeline.
    if MEMORY in graph.outputs:
        found["from_memory"] = _from_memory(query)
    for sense in query.senses:
        if sense.sensor.windowed:
            seen = _read_places(graph, sense.op, sense.x.device).repeat(len(query), 0)
            found[array_name("unseen", sense.name)] = ~sense.to_map(seen)
    return found


def _from_memory(query: Query) -> np.ndarray:
    """The memory's share of the two Shapley values of input and memory, with the episode's other steps as baseline."""
    whole, graph, target = query.request.episode, query.graph, query.target("advantage")
    memory = graph.inputs[MEMORY]
    now = {op: query.values[op] for op in graph.inputs.values()}

    def amount(inputs: dict[Op, Tensor], memories: Tensor) -> Tensor:
        values = {op: x.expand_as(now[op]) for op, x in {**inputs, memory: memories}.items()}
        return target.amount(graph.compute(graph.scores, values).double())

    both, of_input, of_memory = target.amount(query.scores.double()), [], []
    for step in np.unique(np.linspace(0, len(whole) - 1, OTHER_STEPS).astype(int)).tolist():
        other = whole[step : step + 1]
        then = graph.values(query.player.inputs(other.states, other.memories))
        only_input, only_memory = amount(now, then[memory]), amount(then, now[memory])
        neither = amount(then, then[memory])
        of_input.append(both - only_memory + only_input - neither)
        of_memory.append(both - only_input + only_memory - neither)
    input_size, memory_size = (torch.stack(parts).mean(0).abs() for parts in (of_input, of_memory))
    return (memory_size / (input_size + memory_size).clamp(min=1e-12)).float().cpu().numpy()


@per_graph
def _read_places(graph: Graph, source: Op, device: torch.device) -> np.ndarray:
    """Where an input is connected to the scores at all. If an operation's connections are not known, all count."""
    values = {op: torch.zeros(1, *op.shape, device=device) for op in graph.inputs.values()}
    graph.compute(graph.scores, values)
    reach = {op: torch.full_like(value, op is graph.scores, dtype=torch.bool) for op, value in values.items()}
    for op in reversed(graph.path(graph.scores)):
        xs, live = [values[below] for below in op.inputs], reach[op].float()
        if isinstance(op, ops.Layer):
            parts = pull(lambda x, op=op: op.apply(x, (op.weight != 0).float()), xs, live)
        elif isinstance(op, ops.Gather | ops.Average):
            parts = pull(op, xs, live)
        elif isinstance(op, ops.Activation | ops.Affine | ops.Sum):
            parts = [live] * len(xs)
        else:
            parts = [torch.ones_like(x) for x in xs]
        for below, part in zip(op.inputs, parts, strict=True):
            reach[below] |= part != 0
    return reach[source].any(1).cpu().numpy()
