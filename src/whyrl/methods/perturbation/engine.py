"""The change-only engine: lay a graph out for the kernel that pushes just a perturbation's difference through."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import cells, flat_cells, from_cells
from whyrl.graph.graph import Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.kernels.changes import LAYER, POOL, STAGE, SUM, push, push_listed, room_for
from whyrl.kernels.vectors import LANES
from whyrl.methods.perturbation.masks import Block
from whyrl.objects.changes import Changes


@dataclass
class Engine:
    """Covers the layers, max pools, sums and ReLUs that follow an input. PyTorch runs the rest, from `exits` on."""

    bases: list[Op]  # The stages' values, before their ReLUs.
    exits: list[Op]
    stages: np.ndarray  # The input comes first.
    weights: np.ndarray

    def __post_init__(self) -> None:
        self._room = room_for(self.stages)

    def run(
        self, values: dict[Op, Tensor], states: slice, change: Tensor, origins: np.ndarray, block: Block
    ) -> tuple[dict[Op, Tensor], Tensor]:
        """For some states, the exits' values `(states * masks, ...)`, and which perturbations reached them."""
        base, deltas = self.base(values, states), change.numpy()[states]
        out = _side_by_side(values, self.exits, states)[:, None].repeat(len(block.corners), 1)
        changed = np.zeros(out.shape[:2], bool)
        lines = np.ascontiguousarray(deltas).reshape(*deltas.shape[:2], -1)
        masks = origins[states], block.corners, block.weights
        push(self.stages, self.weights, self._room(), base, lines, *masks, out, changed)
        return self._by_exit(out.reshape(changed.size, -1)), torch.from_numpy(changed)

    def run_listed(self, values: dict[Op, Tensor], base: np.ndarray, changes: Changes) -> dict[Op, Tensor]:
        """The exits' values after each change."""
        out = _side_by_side(values, self.exits)[changes.states]
        listed = changes.states, changes.starts, changes.places, changes.deltas
        push_listed(self.stages, self.weights, self._room(), base, *listed, out)
        return self._by_exit(out)

    def base(self, values: dict[Op, Tensor], states: slice = slice(None)) -> np.ndarray:
        """The stages' values before any change."""
        return _side_by_side(values, self.bases, states)

    def _by_exit(self, out: np.ndarray) -> dict[Op, Tensor]:
        found, start = {}, 0
        for op in self.exits:
            found[op] = from_cells(torch.from_numpy(out[:, start : start + op.size]), op.shape)
            start += op.size
        return found


def _side_by_side(values: dict[Op, Tensor], chosen: Sequence[Op], states: slice = slice(None)) -> np.ndarray:
    return np.concatenate([flat_cells(values[op].numpy()[states]) for op in chosen], 1)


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
    exits = [op for op in stage_of if op is output or any(op in later.inputs for later in rest)]
    if len(stages) == 1 or source in exits or 4 * _work(rest) > _work(path):
        return None
    bases = list(dict.fromkeys(stage.op for stage in stages[1:]))
    matrices = {op: torch.from_numpy(op.by_input).flatten() for op in stage_of if isinstance(op, ops.Layer)}
    table = _table(stages)
    base_at = dict(zip(bases, _starts([op.size for op in bases]), strict=True))
    table["base"][1:] = [base_at[stage.op] for stage in stages[1:]]
    table["weights"][[stage_of[op] for op in matrices]] = _starts([len(matrix) for matrix in matrices.values()])
    table["exit"][[stage_of[op] for op in exits]] = _starts([op.size for op in exits])
    _mark_readers(table, stages)
    return Engine(bases, exits, table, torch.cat(list(matrices.values())).numpy())


def _table(stages: list[Stage]) -> np.ndarray:
    """A row for each stage, which says what it computes."""
    table = np.zeros(len(stages), STAGE)
    table[["rows", "columns", "units"]] = [_cells(stages[0].op), *(cells(stage.op.shape) for stage in stages[1:])]
    table["pitch"] = -(-table["units"] // LANES) * LANES
    table["exit"] = table["kept"] = -1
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


def _window(stage: Stage, source: np.void) -> ops.Window:
    op = stage.op
    if stage.kind == SUM:
        return ops.Window()
    if isinstance(op, ops.MaxPool | ops.Conv) and op.window:
        return op.window
    return ops.Window(source["rows"], source["columns"])


def _mark_readers(table: np.ndarray, stages: list[Stage]) -> None:
    """Layers read a change as a list, and pools and sums read it whole. An exit's list says whether it changed."""
    table["listed"] = table["exit"] >= 0
    table["listed"][[stage.sources[0] for stage in stages if stage.kind == LAYER]] = True
    kept = sorted({source for stage in stages if stage.kind != LAYER for source in stage.sources})
    sizes = (table["rows"] * table["columns"] * table["pitch"])[kept]
    table["kept"][kept] = table["pitch"].max() + sizes.cumsum() - sizes


def _cells(source: Op) -> tuple[int, ...]:
    """A vector is a row of places with one channel each, so that masks can tell its features apart."""
    return cells((1, 1, *source.shape)[-3:])


def _work(path: list[Op]) -> int:
    return sum(op.size * op.weight[0].numel() for op in path if isinstance(op, ops.Layer))


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum([0, *sizes[:-1]])
