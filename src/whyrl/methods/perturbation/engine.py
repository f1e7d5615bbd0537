"""The change-only engine: lay a graph out for the kernel that pushes just a perturbation's difference through."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import Window, cells
from whyrl.graph.graph import Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.graph.sparse import by_input
from whyrl.kernels.changes import LAYER, POOL, STAGE, SUM, push, push_listed
from whyrl.kernels.vectors import whole_lanes
from whyrl.methods.perturbation.masks import Block
from whyrl.objects.changes import Changes


class SideBySide:
    """Some operations' values as one row for each state, with each place's units in whole lanes."""

    def __init__(self, chosen: list[Op]) -> None:
        self.starts, self.size, self._places = {}, 0, {}
        for op in chosen:
            rows, columns, units = cells(op.shape)
            start, self.size = self.size, self.size + rows * columns * whole_lanes(units)
            self.starts[op], self._places[op] = start, (slice(start, self.size), (rows, columns, -1), units)

    def joined(self, values: dict[Op, Tensor], states: slice = slice(None)) -> np.ndarray:
        arrays = [values[op].numpy()[states] for op in self.starts]
        rows = np.zeros((len(arrays[0]), self.size), np.float32)
        for op, array in zip(self.starts, arrays, strict=True):
            self._view(rows, op)[...] = array
        return rows

    def split(self, rows: np.ndarray) -> dict[Op, Tensor]:
        return {op: torch.from_numpy(self._view(rows, op).copy("K")) for op in self.starts}

    def _view(self, rows: np.ndarray, op: Op) -> np.ndarray:
        span, shape, units = self._places[op]
        own = rows[:, span].reshape(len(rows), *shape)[..., :units]
        return own.transpose(0, 3, 1, 2) if len(op.shape) == 3 else own.reshape(len(rows), *op.shape)


@dataclass
class Engine:
    """Covers the layers, max pools, sums and ReLUs that follow an input. PyTorch runs the rest, from `exits` on."""

    bases: SideBySide  # The stages' values, before their ReLUs.
    exits: SideBySide
    stages: np.ndarray  # The input comes first.
    weights: np.ndarray

    def run(
        self, values: dict[Op, Tensor], states: slice, change: Tensor, origins: np.ndarray, block: Block
    ) -> tuple[dict[Op, Tensor], np.ndarray]:
        """For some states, the exits' values `(states * masks, ...)`, and which perturbations reached them."""
        base, deltas = self.bases.joined(values, states), change.numpy()[states]
        out = self.exits.joined(values, states)[:, None].repeat(len(block.corners), 1)
        changed = np.zeros(out.shape[:2], bool)
        lines = np.ascontiguousarray(deltas).reshape(*deltas.shape[:2], -1)
        push(self.stages, self.weights, base, lines, origins[states], block.corners, block.weights, out, changed)
        return self.exits.split(out.reshape(changed.size, -1)), changed

    def run_listed(self, values: dict[Op, Tensor], base: np.ndarray, changes: Changes) -> dict[Op, Tensor]:
        """The exits' values after each change."""
        out = self.exits.joined(values)[changes.states]
        push_listed(
            self.stages, self.weights, base, changes.states, changes.starts, changes.places, changes.deltas, out
        )
        return self.exits.split(out)


@dataclass(eq=False)
class Stage:
    """`op`, and then a ReLU with `slope` below zero. A ReLU on its own is the sum of one stage."""

    op: Op
    kind: int
    sources: list[int]
    factors: Sequence[float] = (1.0,)
    slope: float = 1.0


@per_graph
def engine_for(graph: Graph, source: Op, output: Op) -> Engine | None:
    """For changes to the input `source`. None if the engine would cover too little of the work."""
    path = graph.path(output)
    stages, stage_of = _stages(path, source)
    rest = [op for op in path if op not in stage_of]
    exits = SideBySide([op for op in stage_of if op is output or any(op in later.inputs for later in rest)])
    if len(stages) == 1 or source in exits.starts or 4 * _work(rest) > _work(path):
        return None
    bases, table = SideBySide(list(dict.fromkeys(stage.op for stage in stages[1:]))), _table(stages)
    table["base"][1:] = [bases.starts[stage.op] for stage in stages[1:]]
    table["exit"][[stage_of[op] for op in exits.starts]] = list(exits.starts.values())
    _mark_readers(table, stages)
    layers = [op for op in stage_of if isinstance(op, ops.Layer)]
    matrices = [torch.from_numpy(by_input(op.kernel, op.window)).flatten() for op in layers]
    table["weights"][[stage_of[op] for op in layers]] = np.cumsum([0, *map(len, matrices[:-1])])
    return Engine(bases, exits, table, torch.cat(matrices).numpy())


def _table(stages: list[Stage]) -> np.ndarray:
    """A row for each stage, which says what it computes."""
    table = np.zeros(len(stages), STAGE)
    table[["rows", "columns", "units"]] = [_cells(stages[0].op), *(cells(stage.op.shape) for stage in stages[1:])]
    table["pitch"] = whole_lanes(table["units"])
    table["exit"] = -1
    for row, stage in zip(table[1:], stages[1:], strict=True):
        row["kind"], row["slope"] = stage.kind, stage.slope
        row["source"], row["other"] = stage.sources[0], stage.sources[-1]
        row["factor"], row["other_factor"] = (*stage.factors, 0)[:2]
        for name, size in _window(stage, table[row["source"]])._asdict().items():
            row[name] = size
    return table


def _stages(path: list[Op], source: Op) -> tuple[list[Stage], dict[Op, int]]:
    """The input and all that the kernel can follow from it, and which stage gives each operation's value."""
    uses = Counter(below for op in path for below in op.inputs)
    stages, stage_of = [Stage(source, SUM, [])], {source: 0}
    for op in path:
        if not op.inputs or not all(below in stage_of for below in op.inputs):
            continue
        sources = [stage_of[below] for below in op.inputs]
        stage, last = _stage(op, sources), stages[sources[0]]
        if stage is None:
            continue
        if isinstance(op, ops.Activation) and last.slope == 1 and uses[op.inputs[0]] == 1:
            last.slope, stage_of[op] = stage.slope, sources[0]
        else:
            stage_of[op] = len(stages)
            stages.append(stage)
    return stages, stage_of


def _stage(op: Op, sources: list[int]) -> Stage | None:
    if isinstance(op, ops.Layer):
        return Stage(op, LAYER, sources) if op.suits_kernels else None
    if 0 in sources:  # The input's change is only listed, which serves layers alone.
        return None
    if isinstance(op, ops.MaxPool) and op.window:
        return Stage(op, POOL, sources)
    if isinstance(op, ops.Sum) and len(sources) <= 2:
        return Stage(op, SUM, sources, op.factors)
    if isinstance(op, ops.Activation) and op.slope is not None:
        return Stage(op.inputs[0], SUM, sources, slope=op.slope)
    return None


def _window(stage: Stage, source: np.void) -> Window:
    op = stage.op
    if stage.kind == SUM:
        return Window()
    if isinstance(op, ops.MaxPool | ops.Conv) and op.window:
        return op.window
    return Window(source["rows"], source["columns"], source["rows"], source["columns"])


def _mark_readers(table: np.ndarray, stages: list[Stage]) -> None:
    """Layers read a change as a list, and pools and sums read it whole. An exit's list says whether it changed."""
    table["listed"] = table["exit"] >= 0
    table["listed"][[stage.sources[0] for stage in stages if stage.kind == LAYER]] = True
    kept = sorted({source for stage in stages if stage.kind != LAYER for source in stage.sources})
    sizes = table["rows"] * table["columns"] * table["pitch"]
    table["kept"][kept] = sizes[1:].max() + sizes[kept].cumsum() - sizes[kept]


def _cells(source: Op) -> tuple[int, ...]:
    """A vector is a row of places with one channel each, so that masks can tell its features apart."""
    return cells((1, 1, *source.shape)[-3:])


def _work(path: list[Op]) -> int:
    return sum(op.size * op.weight[0].numel() for op in path if isinstance(op, ops.Layer))
