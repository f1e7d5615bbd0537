"""Insertion and deletion curves: move cells between two inputs in order of saliency, and watch the output."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.agent import chunk_size
from whyrl.evaluation.controls import state_rng
from whyrl.graph import ops
from whyrl.methods.perturbation.run import as_image
from whyrl.methods.query import Query

STEPS = 84


def curves(query: Query, maps: np.ndarray, start: str, seed: int, *, insert: bool = True) -> dict[str, np.ndarray]:
    """Both read-outs, `(states, steps + 1)`, from `start` ("black" or "noise") to the state, or back.

    "q" is the action's output as a share of its output on the whole state, and "advantage" is its lead
    over the mean action.
    """
    outputs = np.stack(
        [query.graph.predictions(scores).cpu().numpy() for scores in _scores(query, maps, start, seed, insert)]
    )
    chosen = np.take_along_axis(outputs, query.actions[:, None, None], 2)[..., 0].astype(float)
    whole = chosen[:, [-1 if insert else 0]]
    return {"q": chosen / np.where(whole > 0, whole, np.nan), "advantage": chosen - outputs.mean(2)}


def _scores(query: Query, maps: np.ndarray, start: str, seed: int, insert: bool) -> Iterator[Tensor]:
    graph, steps = query.graph, min(STEPS, maps[0].size)
    firsts = [op for op in graph.path(graph.scores) if graph.input in op.inputs]
    for n, state in enumerate(as_image(query.x)):
        rng = state_rng(query.states[n], seed)
        turns = torch.from_numpy(query.on_input(_turns(maps[n], steps, rng), n)).view(state.shape[1:]).to(state.device)
        source, goal = (_start(query, state, start, rng), state)[:: 1 if insert else -1]
        source = torch.where(turns == 0, state, source)  # Cells outside a level have no turn, and always stay.
        batches: Iterator[dict[ops.Op, Tensor]]
        if len(firsts) == 1 and isinstance(firsts[0], ops.Conv):
            path = _through_first_layer(firsts[0], source, goal, turns, steps)
            batches = ({firsts[0]: part} for part in path.split(2 * chunk_size(graph)))
        else:
            parts = torch.arange(steps + 1, device=state.device).view(-1, 1, 1, 1).split(chunk_size(graph))
            inputs = (torch.where((turns <= part) & (turns > 0), goal, source) for part in parts)
            batches = ({graph.input: x.reshape(-1, *query.x.shape[1:])} for x in inputs)
        yield torch.cat([ops.evaluate(graph.path(graph.scores)[1:], values)[graph.scores] for values in batches])


def _turns(saliency: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """The step, from 1, at which each cell moves. Ties fall at random."""
    order = rng.permutation(saliency.size)
    order = order[np.argsort(-saliency.ravel()[order])]
    turns = np.empty(saliency.size, np.int64)
    turns[order] = np.arange(len(order)) * steps // len(order) + 1
    return turns.reshape(saliency.shape)


def _through_first_layer(conv: ops.Conv, source: Tensor, goal: Tensor, turns: Tensor, steps: int) -> Tensor:
    """The layer's output at every step. It is linear, so each cell's effect is worked out once and added up."""
    (units, h, w, _), (sy, sx), places = conv.kernel.shape, conv.stride, conv.size // conv.shape[0]

    def windows(planes: Tensor) -> Tensor:
        return (
            F.pad(planes, conv.padding)
            .unfold(1, h, sy)
            .unfold(2, w, sx)
            .permute(3, 4, 1, 2, 0)
            .reshape(h * w, places, -1)
        )

    effects = windows(goal - source) @ conv.kernel.flatten(1, 2).permute(1, 2, 0)
    slots = windows(turns[None])[..., 0] * places + torch.arange(places, device=turns.device)
    path = source.new_zeros((steps + 1) * places, units)
    path = path.scatter_add_(0, slots.view(-1, 1).expand(-1, units), effects.view(-1, units)).view(steps + 1, -1)
    path[0] = ops.to_cells(conv(source[None])).flatten()
    for before, after in pairwise(path):
        after += before
    return ops.from_cells(path, conv.shape)


def _start(query: Query, state: Tensor, start: str, rng: np.random.Generator) -> Tensor:
    if start == "black":
        return torch.full_like(state, query.agent.blank)
    top = 255 * (query.agent.scale or 1) if query.states.dtype == np.uint8 and not query.agent.view else 1
    return torch.from_numpy(rng.random(state.shape, np.float32) * top).to(state)
