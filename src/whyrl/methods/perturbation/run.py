"""Run a set of perturbations, through the engine where it helps and in plain batches elsewhere."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from whyrl.agent import CHUNK_FLOATS, chunk_size, finite
from whyrl.graph import ops
from whyrl.graph.ops import Op
from whyrl.kernels.pixels import channel_last
from whyrl.methods import sparse
from whyrl.methods.perturbation.engine import Engine, engine_for
from whyrl.methods.perturbation.masks import Block, Masks
from whyrl.methods.query import Query

# From outputs before (n, 1, units) and after (n, masks, units), in these states, to scores (n, masks).
Measure = Callable[[Tensor, Tensor, slice], Tensor]
Outputs = Iterator[tuple[slice, Tensor, Tensor]]
WIDEST_WINDOW = 2500  # Cells. Above this, and above half the input, plain batches are as quick.


def as_image(x: Tensor) -> Tensor:
    """Any batch of states as `(N, channels, rows, columns)`."""
    return x if x.ndim == 4 else x.view(len(x), 1, -1, x.shape[-1])


def measured(
    query: Query, output: Op, fill: Tensor, masks: Masks, measure: Measure
) -> Iterator[tuple[Block, np.ndarray]]:
    """Each block of masks, with its scores `(states, masks)`."""
    before, x = query.value(output), as_image(query.x)
    change, area = ops.to_cells(fill - x), masks.window[0] * masks.window[1]
    local = area <= WIDEST_WINDOW or 2 * area <= x[0, 0].numel()
    engine = engine_for(query.graph, output) if local and sparse.runs_on(x) else None
    for block in masks.blocks():
        parts = (
            _by_engine(engine, query, output, change, block) if engine else _by_batches(query, output, change, block)
        )
        scores = []
        for states, after, changed in parts:
            base = before[states, None]
            scores.append(measure(base.double(), torch.where(changed[..., None], after, base).double(), states))
        yield block, finite(torch.cat(scores).cpu().numpy())


def scores(query: Query, output: Op, fill: Tensor, masks: Masks, measure: Measure) -> np.ndarray:
    return np.concatenate([part for _, part in measured(query, output, fill, masks, measure)], 1)


def _by_engine(engine: Engine, query: Query, output: Op, change: Tensor, block: Block) -> Outputs:
    size = max(1, CHUNK_FLOATS // (len(block.corners) * sum(op.size for op in engine.exits)))
    rest = ops.ancestry(output, through=lambda op: op not in engine.exits)
    for start in range(0, len(query), size):
        states = slice(start, start + size)
        values = {op: query.values[op][states] for op in (*engine.layers, *engine.exits)}
        exits, changed = engine.run(values, change[states], query.origins[states], block)
        yield states, ops.evaluate(rest, exits)[output].view(*changed.shape, -1), changed


def _by_batches(query: Query, output: Op, change: Tensor, block: Block) -> Outputs:
    graph, size = query.graph, 2 * chunk_size(query.graph)
    for n in range(len(query)):
        x, delta = as_image(query.x)[n].contiguous(), change[n].permute(2, 0, 1).contiguous()
        after, differs = x.new_zeros(len(block.corners), output.size), (delta != 0).any(0).float()
        changed = torch.zeros_like(after[:, 0], dtype=torch.bool)
        for start in range(0, len(after), size):
            part = slice(start, start + size)
            weights = _spread(block.corners[part] + query.origins[n], block.weights[part], x.shape[1:]).to(x.device)
            changed[part] = which = weights.flatten(1) @ differs.flatten() > 0
            if which.any():
                batch = torch.addcmul(x, (weights if which.all() else weights[which])[:, None], delta)
                after[part][which] = graph.run(channel_last(batch.view(-1, *query.x.shape[1:])), output)[output]
        yield slice(n, n + 1), after[None], changed[None]


def _spread(corners: np.ndarray, weights: np.ndarray, shape: torch.Size) -> Tensor:
    """Windows as masks over the whole input."""
    if weights.shape[1:] == shape and not corners.any():
        return torch.from_numpy(weights)
    rows = (corners[:, :1, None] + np.arange(weights.shape[1])[:, None]).clip(-1, shape[0])
    columns = (corners[:, 1:, None] + np.arange(weights.shape[2])).clip(-1, shape[1])
    canvas = np.zeros((len(weights), shape[0] + 1, shape[1] + 1), np.float32)  # The extra edge takes what falls off.
    canvas[np.arange(len(weights))[:, None, None], rows, columns] = weights
    return torch.from_numpy(canvas[:, :-1, :-1])
