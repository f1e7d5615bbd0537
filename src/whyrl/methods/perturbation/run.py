"""Run a set of perturbations of one input, through the engine where it helps and in plain batches elsewhere.

Every other input, such as an agent's memory, stays as it was.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from whyrl.agent.player import finite
from whyrl.graph.cells import to_cells
from whyrl.graph.graph import CHUNK_FLOATS
from whyrl.graph.ops import Op
from whyrl.graph.reach import untouched, vector_slopes
from whyrl.graph.walk import outcome
from whyrl.kernels.pixels import channel_last
from whyrl.methods import sparse
from whyrl.methods.perturbation.engine import Engine, engine_for
from whyrl.methods.perturbation.masks import Block, Masks
from whyrl.methods.query import Query, Sense

# From outputs before (n, 1, units) and after (n, masks, units), in these states, to scores (n, masks).
Measure = Callable[[np.ndarray, np.ndarray, slice], np.ndarray]
# Some states, their outputs under each mask, and which masks changed anything.
Outputs = Iterator[tuple[slice, Tensor, np.ndarray]]
WIDEST_WINDOW = 2500  # Cells. Above this, and above half the input, plain batches are as quick.
MOST_FEATURES = 1024  # Of a vector whose slopes are worth keeping.


def as_image(x: Tensor) -> Tensor:
    """Encoded states as `(N, channels, rows, columns)`. Features are one row."""
    return x if x.ndim == 4 else x.view(len(x), 1, 1, -1)


@dataclass
class Perturbation:
    """Blends one sense of a query towards `fill`, and watches `output`."""

    query: Query
    sense: Sense
    output: Op
    fill: Tensor

    def scores(self, masks: Masks, measure: Measure) -> np.ndarray:
        """`(states, masks)`."""
        return np.concatenate([part for _, part in self.blocks(masks, measure)], 1)

    def blocks(self, masks: Masks, measure: Measure) -> Iterator[tuple[Block, np.ndarray]]:
        """Each block of masks, with its scores `(states, masks)`."""
        before, x = self.query.array(self.output).astype(float), as_image(self.sense.x)
        change, origins = to_cells(as_image(self.fill) - x), self.sense.sensor.origins(self.query.episode)
        area = prod(masks.window)
        local = area <= WIDEST_WINDOW or 2 * area <= prod(x.shape[2:])
        suits_engine = local and sparse.runs_on(x)
        short_vector = self.sense.x.ndim == 2 and self.sense.op.size <= MOST_FEATURES
        for block in masks.blocks():
            if short_vector and len(block.corners) <= self.query.graph.chunk:
                parts = self._by_vectors(change.flatten(1), block)
            elif suits_engine and (engine := engine_for(self.query.graph, self.sense.op, self.output)):
                parts = self._by_engine(engine, change, origins, block)
            else:
                parts = self._by_batches(change, origins, block)
            scores = []
            for states, after, changed in parts:
                base = before[states, None]
                scores.append(measure(base, np.where(changed[..., None], finite(after.cpu().numpy()), base), states))
            yield block, np.concatenate(scores)

    def _by_engine(self, engine: Engine, change: Tensor, origins: np.ndarray, block: Block) -> Outputs:
        count = len(block.corners)
        size = max(1, CHUNK_FLOATS // (count * engine.exits.size))
        for start in range(0, len(change), size):
            states = slice(start, start + size)
            exits, changed = engine.run(self.query.values, states, change, origins, block)
            yield states, outcome(self.output, self._held(states, count) | exits).view(*changed.shape, -1), changed

    def _by_vectors(self, change: Tensor, block: Block) -> Outputs:
        """Several states at once. A first layer is linear, so only the changed features go through it."""
        query, source, count = self.query, self.sense.op, len(block.corners)
        weights = _spread(block.corners, block.weights, torch.Size([1, source.size])).flatten(1).to(change.device)
        slopes = vector_slopes(query.graph, self.output, source, change.device)
        size = max(1, query.graph.rows // count)
        for start in range(0, len(change), size):
            states = slice(start, start + size)
            deltas = weights * change[states, None]
            values = self._held(states, count)
            for op, slope in slopes.items():
                before = query.values[op][states].reshape(len(deltas), 1, -1)
                values[op] = (deltas @ slope).add_(before).view(-1, *op.shape)
            yield states, outcome(self.output, values).view(len(deltas), count, -1), deltas.any(2).cpu().numpy()

    def _by_batches(self, change: Tensor, origins: np.ndarray, block: Block) -> Outputs:
        size, count = 2 * self.query.graph.chunk, len(block.corners)
        for n, state in enumerate(as_image(self.sense.x)):
            x, delta = state.contiguous(), change[n].permute(2, 0, 1).contiguous()
            after, differs = x.new_zeros(count, self.output.size), (delta != 0).any(0).float()
            changed = torch.zeros_like(after[:, 0], dtype=torch.bool)
            for start in range(0, count, size):
                part = slice(start, start + size)
                weights = _spread(block.corners[part] + origins[n], block.weights[part], x.shape[1:]).to(x.device)
                changed[part] = which = weights.flatten(1) @ differs.flatten() > 0
                if which.any():
                    batch = torch.addcmul(x, (weights if which.all() else weights[which])[:, None], delta)
                    values = self._held(slice(n, n + 1), len(batch))
                    values[self.sense.op] = channel_last(batch.view(-1, *self.sense.op.shape))
                    after[part][which] = outcome(self.output, values)
            yield slice(n, n + 1), after[None], changed[None].cpu().numpy()

    def _held(self, states: slice, count: int) -> dict[Op, Tensor]:
        """The values that no mask changes, once for each of a state's `count` masks."""
        held = untouched(self.query.graph, self.output, self.sense.op)
        return {op: self.query.values[op][states].repeat_interleave(count, 0) for op in held}


def _spread(corners: np.ndarray, weights: np.ndarray, shape: torch.Size) -> Tensor:
    """Windows as masks over the whole input."""
    if weights.shape[1:] == shape and not corners.any():
        return torch.from_numpy(weights)
    rows = (corners[:, :1, None] + np.arange(weights.shape[1])[:, None]).clip(-1, shape[0])
    columns = (corners[:, 1:, None] + np.arange(weights.shape[2])).clip(-1, shape[1])
    canvas = np.zeros((len(weights), shape[0] + 1, shape[1] + 1), np.float32)  # The extra edge takes what falls off.
    canvas[np.arange(len(weights))[:, None, None], rows, columns] = weights
    return torch.from_numpy(canvas[:, :-1, :-1])
