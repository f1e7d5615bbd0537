"""Which cells of a level can reach the network's output at all."""

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.graph import Graph
from whyrl.methods.query import Query


def unseen(query: Query) -> np.ndarray:
    """True outside the agent's window, and where its strides never read the window."""
    graph = query.graph
    if "sight" not in graph.memo:
        graph.memo["sight"] = _wired(graph, query.x[:1]).any(1).cpu().numpy()
    return ~query.on_grid(graph.memo["sight"].repeat(len(query), 0))


def _wired(graph: Graph, x: Tensor) -> Tensor:
    """Follow connections back from the scores. Where an operation's are not known, all count."""
    values = graph.run(x)
    reach = {op: torch.full_like(value, op is graph.scores, dtype=torch.bool) for op, value in values.items()}
    for op in reversed(graph.path(graph.scores)[1:]):
        xs, live = [values[source] for source in op.inputs], reach[op].float()
        if isinstance(op, ops.Layer):
            parts = ops.pull(lambda x, op=op: op.apply(x, (op.weight != 0).float()), xs, live)
        elif isinstance(op, ops.Gather | ops.Average):
            parts = ops.pull(op, xs, live)
        elif isinstance(op, ops.Activation | ops.Affine | ops.Sum):
            parts = [live] * len(xs)
        else:
            parts = [torch.ones_like(x) for x in xs]
        for source, part in zip(op.inputs, parts, strict=True):
            reach[source] |= part != 0
    return reach[graph.input]
