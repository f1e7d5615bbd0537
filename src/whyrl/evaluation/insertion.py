"""Insertion and deletion curves: move cells between two inputs in order of saliency, and watch the output."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.evaluation.controls import state_rng
from whyrl.graph import ops
from whyrl.graph.cells import from_cells, to_cells
from whyrl.graph.ops import Op
from whyrl.graph.walk import finish
from whyrl.methods.perturbation.run import as_image
from whyrl.methods.query import Query, Sense

STEPS = 84


@dataclass
class Passage:
    """One input of one state on its way from `source` to `goal`, both `(channels, rows, columns)`."""

    source: Tensor
    goal: Tensor
    turns: Tensor  # The step, from 1, at which each place moves. With 0 it never does.

    def at(self, steps: Tensor) -> Tensor:
        return torch.where((self.turns <= steps.view(-1, 1, 1, 1)) & (self.turns > 0), self.goal, self.source)


def curves(query: Query, maps: np.ndarray, start: str, seed: int, *, insert: bool = True) -> dict[str, np.ndarray]:
    """Both read-outs, `(states, steps + 1)`, from `start` ("black" or "noise") to the state, or back.

    `maps` has a row for each state: every sensor's map, flattened, one after another. "q" is the action's output as a
    share of its output on the whole state, and "advantage" is its lead over the mean action.
    """
    scores = np.stack([_scores(query, n, maps[n], start, seed, insert).cpu().numpy() for n in range(len(query))])
    outputs = query.player.actions.predictions(scores, None if query.masks is None else query.masks[:, None])
    lead = query.target("advantage")
    chosen = (outputs * lead.aim.weights[:, None]).sum(2, dtype=float)
    whole = chosen[:, [-1 if insert else 0]]
    advantage = lead.amount(outputs if lead.aim.squash == "none" else scores)
    return {"q": chosen / np.where(whole > 0, whole, np.nan), "advantage": advantage}


def _scores(query: Query, n: int, saliency: np.ndarray, start: str, seed: int, insert: bool) -> Tensor:
    graph, steps = query.graph, min(STEPS, saliency.size)
    rng = state_rng(query.senses[0].raw[n], seed)
    ends = np.cumsum([np.prod(sense.sensor.map_shape) for sense in query.senses])
    passages = {}
    for sense, own in zip(query.senses, np.split(_turns(saliency, steps, rng), ends[:-1]), strict=True):
        state = as_image(sense.x)[n]
        placed = sense.sensor.from_map(own.reshape(1, *sense.sensor.map_shape), query.episode[n : n + 1])
        turns = torch.from_numpy(placed).view(state.shape[1:]).to(state.device)
        empty = torch.where(turns == 0, state, _start(query, sense, state, start, rng))  # What is outside a map stays.
        passages[sense.op] = Passage(empty, state, turns) if insert else Passage(state, empty, turns)
    held = {op: query.values[op][n] for op in graph.inputs.values() if op not in passages}
    scores = []
    for values in _batches(query, passages, steps):
        count = len(next(iter(values.values())))
        scores.append(finish(graph.scores, values | {op: x.expand(count, -1) for op, x in held.items()}))
    return torch.cat(scores)


def _batches(query: Query, passages: dict[Op, Passage], steps: int) -> Iterator[dict[Op, Tensor]]:
    graph = query.graph
    firsts = [op for op in graph.path(graph.scores) if passages.keys() & op.inputs]
    if len(firsts) == 1 and isinstance(conv := firsts[0], ops.Conv) and conv.suits_kernels:
        path = _through_first_layer(conv, passages[conv.inputs[0]], steps)
        return ({conv: part} for part in path.split(2 * graph.chunk))
    parts = torch.arange(steps + 1, device=query.player.agent.device).split(graph.chunk)
    return ({op: passage.at(part).reshape(-1, *op.shape) for op, passage in passages.items()} for part in parts)


def _turns(saliency: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    """The step, from 1, at which each cell moves. Ties fall at random."""
    order = rng.permutation(saliency.size)
    order = order[np.argsort(-saliency.ravel()[order])]
    turns = np.empty(saliency.size, np.int64)
    turns[order] = np.arange(len(order)) * steps // len(order) + 1
    return turns.reshape(saliency.shape)


def _through_first_layer(conv: ops.Conv, passage: Passage, steps: int) -> Tensor:
    """The layer's output at every step. It is linear, so each cell's effect is worked out once and added up."""
    source, goal, turns = passage.source, passage.goal, passage.turns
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
    path[0] = to_cells(conv(source[None])).flatten()
    for before, after in pairwise(path):
        after += before
    return from_cells(path, conv.shape)


def _start(query: Query, sense: Sense, state: Tensor, start: str, rng: np.random.Generator) -> Tensor:
    if start == "black":
        return torch.full_like(state, sense.sensor.blank)
    top = 255 if sense.sensor.holds_bytes(sense.raw) or query.player.agent.takes_bytes else 1
    return torch.from_numpy(rng.random(state.shape, np.float32) * top * (query.player.agent.scale or 1)).to(state)
