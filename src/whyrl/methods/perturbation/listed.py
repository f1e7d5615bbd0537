"""Run the agent on changed states, through the engine where it helps and in plain batches elsewhere."""

import numpy as np
import torch
from torch import Tensor

from whyrl.agent.player import finite
from whyrl.graph.cells import from_cells, to_cells
from whyrl.graph.graph import CHUNK_FLOATS
from whyrl.graph.reach import untouched
from whyrl.graph.walk import outcome
from whyrl.methods import sparse
from whyrl.methods.perturbation.engine import engine_for
from whyrl.methods.query import Query
from whyrl.objects.changes import Changes


class Rerun:
    """Every input without changes, such as an agent's memory, stays as it was."""

    def __init__(self, query: Query) -> None:
        self.query, self.output = query, query.graph.scores
        self._base: np.ndarray | None = None

    def __call__(self, changes: dict[str, Changes]) -> np.ndarray:
        """The scores after each change. Where there are several sensors, their changes go together one by one."""
        (name, first), *others = changes.items()
        if not len(first):
            return self.query.scores[:0]
        source = self.query.graph.inputs[name]
        quick = not others and sparse.runs_on(self.query.values[source])
        scores = self._by_engine(name, first) if quick else None
        scores = self._by_batches(changes, len(first)) if scores is None else scores
        return finite(scores.cpu().numpy())

    def _by_engine(self, name: str, changes: Changes) -> Tensor | None:
        graph, values = self.query.graph, self.query.values
        engine = engine_for(graph, graph.inputs[name], self.output)
        if engine is None or len(changes.places) > len(changes) * graph.inputs[name].size / 4:
            return None
        self.query.value(self.output)
        self._base = engine.bases.joined(values) if self._base is None else self._base
        size, scores = max(1, CHUNK_FLOATS // engine.exits.size), []
        for start in range(0, len(changes), size):
            part = changes[start : start + size]
            fixed = {op: values[op][part.states] for op in untouched(graph, self.output, graph.inputs[name])}
            scores.append(outcome(self.output, fixed | engine.run_listed(values, self._base, part)))
        return torch.cat(scores)

    def _by_batches(self, changes: dict[str, Changes], count: int) -> Tensor:
        graph, scores = self.query.graph, []
        for start in range(0, count, graph.chunk):
            parts = {graph.inputs[name]: each[start : start + graph.chunk] for name, each in changes.items()}
            states = next(iter(parts.values())).states
            values = {op: self.query.values[op][states] for op in graph.inputs.values()}
            for op, part in parts.items():
                cells = to_cells(values[op]).contiguous()
                cells.view(len(part), -1)[part.owners, part.places] += torch.from_numpy(part.deltas).to(cells)
                values[op] = from_cells(cells, op.shape)
            scores.append(outcome(self.output, values))
        return torch.cat(scores)
