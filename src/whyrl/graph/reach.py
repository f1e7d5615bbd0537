"""Which operations a change to some inputs reaches, and how far it goes in a straight line."""

import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.graph import MEMORY, Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry, finish

LINEAR = (ops.Layer, ops.Gather, ops.Affine, ops.Sum)
STEP = 2.0**20  # So large that a bias rounds nothing away.


def _touched(graph: Graph, output: Op, sources: tuple[Op, ...]) -> set[Op]:
    touched = set(sources)
    for op in graph.path(output):
        if touched.intersection(op.inputs):
            touched.add(op)
    return touched


@per_graph
def untouched(graph: Graph, output: Op, *sources: Op) -> list[Op]:
    """The highest operations under `output` that a change to `sources` does not reach. They need not be run again."""
    touched = _touched(graph, output, sources)
    return [op for op in ancestry(output, through=touched.__contains__) if op not in touched]


@per_graph
def last_linear(graph: Graph, output: Op, *sources: Op) -> list[Op]:
    """The highest operations under `output` that are linear in `sources`: most often, the first layers."""
    touched, linear = _touched(graph, output, sources), set(sources)
    for op in graph.path(output):
        if op in touched and isinstance(op, LINEAR) and touched.intersection(op.inputs) <= linear:
            linear.add(op)
    return [op for op in ancestry(output, through=(touched - linear).__contains__) if op in linear]


@per_graph
def sensed_inputs(graph: Graph, layer: ops.Dense) -> int:
    """How many of a layer's first inputs it takes to leave only memory, which a recurrent cell reads last."""
    joined = layer.inputs[0]
    if not isinstance(joined, ops.Gather) or not joined.run or joined.inputs[-1] is not graph.inputs.get(MEMORY):
        return joined.size
    return max(0, sum(source.size for source in joined.inputs[:-1]) - joined.run.start)


@per_graph
def vector_slopes(graph: Graph, output: Op, source: Op, device: torch.device) -> dict[Op, Tensor]:
    """For each of `last_linear`, the matrix from a change of the vector `source` to its own change."""
    count = source.size + 1
    values = {op: torch.zeros(count, *op.shape, device=device) for op in untouched(graph, output, source)}
    values[source] = STEP * torch.eye(count, source.size, device=device)  # The last row is zeros.
    rows = {op: finish(op, values).reshape(count, -1) for op in last_linear(graph, output, source)}
    return {op: (each[:-1] - each[-1]) / STEP for op, each in rows.items()}
