"""Continuous, dict, grid and recurrent agents against Captum, which is given its fastest batch size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from captum import attr
from torch import nn

import whyrl
from benchmarks.timing import race, table

STATES = 256


@dataclass
class Case:
    agent: Any
    episode: Any
    forward: Any  # As Captum calls it, on `inputs` and then `fixed`.
    inputs: tuple[torch.Tensor, ...]
    fixed: tuple[torch.Tensor, ...] = ()
    cells: Any = None  # What one occlusion hides, if not one number.


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, outputs))


def continuous():
    """The size of SAC's actor on BipedalWalker."""
    network, x = mlp(24, 4).append(nn.Tanh()), torch.randn(STATES, 24)
    return Case(whyrl.load(network, outputs="actions"), whyrl.Episode(x), network, (x,))


class Goal(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = mlp(28, 4)

    def forward(self, x):
        return self.net(torch.cat([x["observation"], x["goal"]], 1)).tanh()


def dicts():
    network, x = Goal(), {"observation": torch.randn(STATES, 25), "goal": torch.randn(STATES, 3)}
    agent = whyrl.load(network, outputs="actions")
    return Case(agent, whyrl.Episode(x), lambda *parts: network(dict(zip(x, parts, strict=True))), (*x.values(),))


class Board(nn.Module):
    """The size of the usual network for MiniGrid."""

    def __init__(self):
        super().__init__()
        convs = (part for pair in ((3, 16), (16, 32), (32, 64)) for part in (nn.Conv2d(*pair, 2), nn.ReLU()))
        self.net = nn.Sequential(*convs, nn.Flatten(), nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 7))

    def forward(self, x):
        return self.net(x.permute(0, 3, 1, 2))


def grid():
    network, x = Board(), torch.randint(6, (STATES, 7, 7, 3), dtype=torch.uint8)
    cells = torch.arange(49).view(1, 7, 7, 1)
    return Case(whyrl.load(network), whyrl.Episode(x), network, (x.float(),), cells=cells)


class Memory(nn.Module):
    """The size of RecurrentPPO's actor."""

    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTMCell(24, 256), nn.Sequential(nn.Linear(256, 64), nn.Tanh(), nn.Linear(64, 4))

    def forward(self, x, state):
        state = self.cell(x, state)
        return self.head(state[0]), state


def recurrent():
    network, x = Memory(), torch.randn(STATES, 24)
    agent = whyrl.load(network)
    episode = agent.meet(whyrl.Episode(x))[1]
    memories = torch.tensor(episode.memories).chunk(2, 1)
    return Case(agent, episode, lambda x, *state: network(x, state)[0], (x,), memories)


def peers(case, method):
    """One runner for each batch size."""

    def runner(tool, **options):
        inputs = tuple(x.clone().requires_grad_(method != "occlusion") for x in case.inputs)
        return lambda: tool(case.forward).attribute(inputs, target=1, additional_forward_args=case.fixed, **options)

    if method == "gradient":
        return {"all": runner(attr.Saliency, abs=False)}
    if method == "integrated-gradients":
        return {str(n): runner(attr.IntegratedGradients, internal_batch_size=n * STATES) for n in (1, 5)}
    return {str(n): runner(attr.FeatureAblation, feature_mask=case.cells, perturbations_per_eval=n) for n in (1, 4)}


def times(case, method):
    """Ours, and Captum's, in ms. Both must give the same maps."""
    continuous = case.agent.outputs == "actions"
    options = {"component": 1} if continuous else {"action": 1}
    theirs = peers(case, method)

    def ours():
        return whyrl.explain(case.agent, case.episode, method, **options).maps_by_sensor

    for found, expected in zip(ours().values(), next(iter(theirs.values()))(), strict=True):
        expected = expected.detach().reshape(*found.shape, -1).sum(-1)
        assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.99, method
    t = race(3, ours=ours, **theirs)
    return t.pop("ours"), min(t.values())


def main():
    torch.manual_seed(0)
    methods, rows = ("gradient", "integrated-gradients", "occlusion"), []
    for make in (continuous, dicts, grid, recurrent):
        case = make()
        pairs = [times(case, method) for method in methods]
        rows.append([make.__name__, *(f"{theirs / ours:.1f} ({ours:.3g} ms)" for ours, theirs in pairs)])
    table(f"Times as fast as Captum, on {STATES} states", ["agent", *methods], rows)
