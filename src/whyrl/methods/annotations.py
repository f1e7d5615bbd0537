"""What an explanation says beside its maps."""

import numpy as np
import torch

from whyrl.core.batches import array_name
from whyrl.graph import ops
from whyrl.graph.graph import MEMORY, Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import pull
from whyrl.methods.memory_share import from_memory
from whyrl.methods.query import Arrays, Query


def annotations(query: Query, *, weigh_memory: bool) -> Arrays:
    found, graph = {}, query.graph
    if graph.value and graph.kind in ("logits", "actions") and query.episode.rewards is not None:
        found["critic"] = query.array(graph.value)[:, 0]  # For the viewer's timeline.
    if weigh_memory and MEMORY in graph.outputs:
        found["from_memory"] = from_memory(query)
    for sense in query.senses:
        if sense.sensor.windowed:
            seen = _read_places(graph, sense.op, sense.x.device).repeat(len(query), 0)
            found[array_name("unseen", sense.name)] = ~sense.to_map(seen)
    return found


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
