"""How much of a decision comes from an agent's memory, and how much from the present input."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.graph import MEMORY, Graph
from whyrl.graph.ops import Op
from whyrl.graph.reach import untouched
from whyrl.graph.walk import finish
from whyrl.methods.query import Query
from whyrl.methods.target import ALL

OTHER_STEPS = 16  # That stand in for the input, or for the memory.


def from_memory(query: Query) -> np.ndarray:
    """The memory's share of the two Shapley values of input and memory, with the episode's other steps as baseline."""
    whole, graph, target = query.request.episode, query.graph, query.target("advantage")
    steps = np.unique(np.linspace(0, len(whole) - 1, OTHER_STEPS).astype(int))
    others = graph.values(
        query.player.inputs({name: x[steps] for name, x in whole.states.items()}, whole.memories[steps])
    )
    now, then = _Halves(graph, query.values), _Halves(graph, others)

    def amount(scores: Tensor) -> np.ndarray:
        return target.amount(scores.expand(len(query), -1).cpu().numpy())

    both, of_input, of_memory = target.amount(query.scores), [], []
    for n, scores in enumerate(graph.compute(graph.scores, others)):
        only_input, only_memory = amount(now.scores(ALL, then, [n])), amount(then.scores([n], now, ALL))
        of_input.append(both - only_memory + only_input - amount(scores))
        of_memory.append(both - only_input + only_memory - amount(scores))
    input_size, memory_size = (np.abs(np.mean(parts, 0)) for parts in (of_input, of_memory))
    return (memory_size / (input_size + memory_size).clip(min=1e-12)).astype(np.float32)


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
