"""The change-only engine: lay a graph out for the kernel that pushes just a perturbation's difference through."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import cells, from_cells, to_cells
from whyrl.graph.graph import Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.kernels.changes import STAGE, push, push_listed
from whyrl.methods.perturbation.masks import Block
from whyrl.objects.changes import Changes


@dataclass
class Engine:
    """Covers the layers and ReLUs that follow an input. PyTorch runs the rest, from `exits` on."""

    layers: list[ops.Layer]
    exits: list[Op]
    stages: np.ndarray  # The input, then each layer with its activation.
    weights: np.ndarray

    def run(
        self, values: dict[Op, Tensor], change: Tensor, origins: np.ndarray, block: Block
    ) -> tuple[dict[Op, Tensor], Tensor]:
        """The exits' values `(states * masks, ...)`, and which perturbations reached them."""
        n, p, base = len(change), len(block.corners), self.base(values)
        out = _side_by_side(values, self.exits)[:, None].repeat(1, p, 1)
        changed = torch.zeros(n, p, dtype=torch.bool)
        arrays = (
            base.numpy(),
            change.flatten(2).contiguous().numpy(),
            origins,
            block.corners,
            block.weights,
            out.numpy(),
        )
        push(self.stages, self.weights, *arrays, changed.numpy())
        return self._by_exit(out.view(n * p, -1)), changed

    def run_listed(self, values: dict[Op, Tensor], base: Tensor, changes: Changes) -> dict[Op, Tensor]:
        """The exits' values after each change."""
        out = _side_by_side(values, self.exits)[changes.states]
        listed = changes.states, changes.starts, changes.places, changes.deltas
        push_listed(self.stages, self.weights, base.numpy(), *listed, out.numpy()[None])
        return self._by_exit(out)

    def base(self, values: dict[Op, Tensor]) -> Tensor:
        """The layers' values before any change."""
        return _side_by_side(values, self.layers)

    def _by_exit(self, out: Tensor) -> dict[Op, Tensor]:
        parts = zip(self.exits, out.split([op.size for op in self.exits], 1), strict=True)
        return {op: from_cells(part, op.shape) for op, part in parts}


def _side_by_side(values: dict[Op, Tensor], chosen: Sequence[Op]) -> Tensor:
    return torch.cat([to_cells(values[op]).flatten(1) for op in chosen], 1)


@per_graph
def engine_for(graph: Graph, source: Op, output: Op) -> Engine | None:
    """For changes to the input `source`. None if the engine would cover too little of the work."""
    path = graph.path(output)
    uses = Counter(below for op in path for below in op.inputs)
    stage_of, layers, slopes = {source: 0}, [], [1.0]
    for op in path:
        if isinstance(op, ops.Layer) and op.suits_kernels and op.inputs[0] in stage_of:
            stage_of[op] = len(slopes)
            layers.append(op)
            slopes.append(1.0)
        elif (
            isinstance(op, ops.Activation)
            and op.slope is not None
            and op.inputs[0] in layers
            and uses[op.inputs[0]] == 1
        ):
            stage_of[op] = stage_of[op.inputs[0]]
            slopes[stage_of[op]] = op.slope
    rest = [op for op in path if op not in stage_of]
    exits = [op for op in stage_of if op is path[-1] or any(op in later.inputs for later in rest)]
    if not layers or source in exits or 4 * _work(rest) > _work(path):
        return None
    stages, matrices = np.zeros(len(slopes), STAGE), [torch.from_numpy(layer.by_input) for layer in layers]
    stages["slope"], stages["exit"] = slopes, -1
    stages[["rows", "columns", "units"]] = [_cells(source), *(cells(layer.shape) for layer in layers)]
    for stage, layer, matrix in zip(stages[1:], layers, matrices, strict=True):
        stage["source"], stage["pitch"] = stage_of[layer.inputs[0]], matrix.shape[1]
        stage["height"], stage["width"] = layer.kernel.shape[1:3]
        (stage["sy"], stage["sx"]), (stage["left"], _, stage["top"], _) = layer.geometry
        if isinstance(layer, ops.Dense):
            stage["height"], stage["width"] = stages[stage["source"]][["rows", "columns"]]
    stages["weights"][1:] = _starts([matrix.numel() for matrix in matrices])
    stages["base"][1:] = _starts([layer.size for layer in layers])
    stages["exit"][[stage_of[op] for op in exits]] = _starts([op.size for op in exits])
    return Engine(layers, exits, stages, torch.cat([matrix.flatten() for matrix in matrices]).numpy())


def _cells(source: Op) -> tuple[int, ...]:
    """A vector is a row of places with one channel each, so that masks can tell its features apart."""
    return cells((1, 1, *source.shape)[-3:])


def _work(path: list[Op]) -> int:
    return sum(op.size * op.weight[0].numel() for op in path if isinstance(op, ops.Layer))


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum([0, *sizes[:-1]])
