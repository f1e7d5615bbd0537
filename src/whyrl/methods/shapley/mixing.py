"""Run an agent on mixtures of its states and some baselines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.graph.walk import outcome
from whyrl.methods.shapley.coalitions import Plan


@dataclass
class Mixer:
    """All tensors are by input of the graph. An input without labels, such as memory, stays as it is."""

    graph: Graph
    output: Op
    states: dict[Op, Tensor]
    baselines: dict[Op, Tensor]
    labels: dict[Op, Tensor]  # Each place's part, or -1 for none. They broadcast against one state.
    parts: int

    def __len__(self) -> int:
        return len(next(iter(self.states.values())))

    @cached_property
    def differs(self) -> np.ndarray:
        """`(states, baselines, parts)`: whether the baseline has other values there."""
        return np.stack([self.distances({op: x[n] for op, x in self.states.items()}) > 0 for n in range(len(self))])

    def distances(self, state: dict[Op, Tensor]) -> np.ndarray:
        """`(baselines, parts)`: how far each part of each baseline is from one state's."""
        count = len(next(iter(self.baselines.values())))
        totals = np.zeros((count, self.parts + 1), np.float32)
        for op, labels in self.labels.items():
            gaps = (self.baselines[op] - state[op]).abs().flatten(1).cpu()
            places = (labels.expand(op.shape).flatten() % (self.parts + 1)).cpu()
            torch.from_numpy(totals).index_add_(1, places, gaps)
        return totals[:, :-1]

    def worth(self, plan: Plan, amount: Callable[[np.ndarray, slice], np.ndarray]) -> np.ndarray:
        """`(states, mixtures)`: the `amount` of each one's outputs."""
        out = np.empty((len(self), len(plan)))
        for first in range(0, len(plan), self.graph.rows):
            rows = np.arange(first, min(first + self.graph.rows, len(plan)))
            baseline, own = plan.mixtures(rows)
            kept = self._kept(own)
            rest = {op: self.baselines[op][baseline] * (1 - kept[op]) for op in kept}
            together = max(1, self.graph.rows // len(rows))
            for start in range(0, len(self), together):
                states = slice(start, start + together)
                some = {op: x[states, None] for op, x in self.states.items()}
                mixed = {op: torch.addcmul(rest[op], kept[op], some[op]) for op in kept}
                held = {op: x.expand(-1, len(rows), *op.shape) for op, x in some.items() if op not in kept}
                scores = outcome(self.output, {op: x.flatten(0, 1) for op, x in (mixed | held).items()})
                outputs = scores.cpu().numpy().reshape(-1, len(rows), self.output.size)
                out[states, first : first + len(rows)] = amount(outputs, states)
        return out

    def scores_with(self, states: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """`(len(states), outputs)`, with each part taken from the baseline in `sources`, or its own for -1."""
        found = []
        for first in range(0, len(states), self.graph.rows):
            some = slice(first, first + self.graph.rows)
            inputs = {op: x[states[some]] for op, x in self.states.items()}
            for op, labels in self.labels.items():
                by_part = torch.from_numpy(np.pad(sources[some], ((0, 0), (0, 1)), constant_values=-1))
                source = by_part.to(labels.device)[:, labels].expand(-1, *op.shape)
                inputs[op] = torch.where(source < 0, inputs[op], self.baselines[op].gather(0, source.clamp(min=0)))
            found.append(outcome(self.output, inputs))
        return torch.cat(found).cpu().numpy()

    def _kept(self, own: np.ndarray) -> dict[Op, Tensor]:
        """1 where a mixture has the state's own value, as it has outside every part."""
        by_part = torch.from_numpy(np.pad(own, ((0, 0), (0, 1)), constant_values=True)).float()
        return {op: by_part.to(labels.device)[:, labels] for op, labels in self.labels.items()}
