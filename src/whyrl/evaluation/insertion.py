"""Insertion and deletion curves: move cells between two inputs in order of saliency, and watch the output."""

from collections.abc import Iterator

import numpy as np
import torch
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
    graph, states = query.graph, ops.to_cells(as_image(query.x))
    steps = min(STEPS, maps[0].size)
    for n, state in enumerate(states):
        rng = state_rng(query.states[n], seed)
        order = rng.permutation(maps[n].size)  # So that ties fall at random.
        order = order[np.argsort(-maps[n].ravel()[order], kind="stable")]
        turns = np.empty(maps[n].size, np.int64)
        turns[order] = np.arange(len(order)) * steps // len(order) + 1
        turns = query.on_input(turns.reshape(maps[n].shape), n)  # Outside a level, turn 0: those cells always stay.
        source, goal = (_start(query, state, start, rng), state)[:: 1 if insert else -1]
        stays = torch.from_numpy(turns == 0).view(*state.shape[:2], 1).to(state.device)
        path = _path(
            torch.where(stays, state, source).flatten(0, 1), goal.flatten(0, 1), turns.ravel(), steps, chunk_size(graph)
        )
        batches = (batch.view(-1, *state.shape).permute(0, 3, 1, 2).reshape(-1, *query.x.shape[1:]) for batch in path)
        yield torch.cat([graph.run(batch)[graph.scores] for batch in batches])


def _path(current: Tensor, goal: Tensor, turns: np.ndarray, steps: int, size: int) -> Iterator[Tensor]:
    """Each step's input, a batch at a time."""
    order = np.argsort(turns, kind="stable")
    groups = np.split(order, np.searchsorted(turns[order], np.arange(1, steps + 1)))
    for first in range(0, steps + 1, size):
        batch = current.new_empty(min(size, steps + 1 - first), *current.shape)
        for step, image in enumerate(batch, first):
            if step:
                current[groups[step]] = goal[groups[step]]
            image.copy_(current)
        yield batch


def _start(query: Query, state: Tensor, start: str, rng: np.random.Generator) -> Tensor:
    if start == "black":
        return torch.full_like(state, query.agent.view.blank if query.agent.view else 0)
    top = 255 * (query.agent.scale or 1) if query.states.dtype == np.uint8 and not query.agent.view else 1
    return torch.from_numpy(rng.random(state.shape, np.float32) * top).to(state)
