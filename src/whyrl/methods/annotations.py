"""What every explanation says beside its maps, whatever the method."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.core.batches import array_name
from whyrl.graph import ops
from whyrl.graph.graph import MEMORY, Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.reach import untouched
from whyrl.graph.walk import finish, pull
from whyrl.methods.query import Arrays, Query
from whyrl.methods.target import ALL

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
    steps = np.unique(np.linspace(0, len(whole) - 1, OTHER_STEPS).astype(int))
    others = graph.values(
        query.player.inputs({name: x[steps] for name, x in whole.states.items()}, whole.memories[steps])
    )
    now, then = _Halves(graph, query.values), _Halves(graph, others)

    def amount(scores: Tensor) -> Tensor:
        return target.amount(scores.expand(len(query), -1).double())

    both, of_input, of_memory = amount(query.scores), [], []
    for n, scores in enumerate(graph.compute(graph.scores, others)):
        only_input, only_memory = amount(now.scores(ALL, then, [n])), amount(then.scores([n], now, ALL))
        of_input.append(both - only_memory + only_input - amount(scores))
        of_memory.append(both - only_input + only_memory - amount(scores))
    input_size, memory_size = (torch.stack(parts).mean(0).abs() for parts in (of_input, of_memory))
    return (memory_size / (input_size + memory_size).clamp(min=1e-12)).float().cpu().numpy()


class _Halves:
    """What some steps' inputs and memories each bring to where the two meet. Any pair can go on from there."""

    def __init__(self, graph: Graph, values: dict[Op, Tensor]) -> None:
        memory = graph.inputs[MEMORY]
        graph.compute(graph.scores, values)
        of_input = untouched(graph, graph.scores, memory)
        of_memory = untouched(graph, graph.scores, *(op for op in graph.inputs.values() if op is not memory))
        self.output = graph.scores
        self.input, self.memory = ({op: values[op] for op in own} for own in (of_input, of_memory))
        forgetting = self.input | {op: torch.zeros_like(x) for op, x in self.memory.items()}
        for op in graph.path(graph.scores):
            if op not in forgetting and _adds_up(op, forgetting):
                self.input[op] = finish(op, forgetting)
                self.memory[op] = values[op] - self.input[op]

    def scores(self, steps: Any, other: "_Halves", its_steps: Any) -> Tensor:
        """From the inputs of these `steps`, with the memories of the other's."""
        values = {op: x[steps] for op, x in self.input.items()}
        for op, x in other.memory.items():
            values[op] = values[op] + x[its_steps] if op in values else x[its_steps]
        count = max(map(len, values.values()))
        return finish(self.output, {op: x.expand(count, *op.shape) for op, x in values.items()})


def _adds_up(op: Op, known: dict[Op, Tensor]) -> bool:
    """Whether it is a dense layer on those values, side by side."""
    if not isinstance(op, ops.Dense) or not isinstance(op.inputs[0], ops.Gather):
        return False
    return all(source in known for source in op.inputs[0].inputs)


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
