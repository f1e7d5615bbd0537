"""The change-only engine on a network that pools early and has residual sums."""

from functools import partial
from unittest import mock

import torch
from torch import nn

import whyrl
from benchmarks.timing import GAMES, forward, race, table
from whyrl.methods.perturbation import listed


class Residual(nn.Sequential):
    def __init__(self, width):
        first, second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        super().__init__(nn.ReLU(), first, nn.ReLU(), second)

    def forward(self, x):
        return x + super().forward(x)


def impala(actions):
    """Espeholt et al.'s deep network, as Procgen and CleanRL build it. Its weights are random."""
    torch.manual_seed(0)
    layers = []
    for before, width in ((4, 16), (16, 32), (32, 32)):
        layers += [nn.Conv2d(before, width, 3, padding=1), nn.MaxPool2d(3, 2, 1), Residual(width), Residual(width)]
    head = [nn.Flatten(), nn.ReLU(), nn.Linear(32 * 11 * 11, 256), nn.ReLU(), nn.Linear(256, actions)]
    return nn.Sequential(*layers, *head).eval()


def rows(game):
    episode = whyrl.record(game, steps=200)
    network, states = impala(episode.action_space.size), episode.observations[-2:]
    agent = whyrl.load(network, scale=1 / 255, env=episode.env)
    batch = torch.tensor(episode.observations[:64]) / 255
    one_pass = min(race(2, **{str(n): lambda n=n: forward(network, batch, n) for n in (8, 32)}).values()) / len(batch)
    for name, method, options, passes in (
        ("occlusion, 4x4", "occlusion", {"patch": 4}, 21 * 21),
        ("sarfa, radius 1", "sarfa", {"radius": 1, "stride": 4, "fill": "blank"}, 21 * 21),
        ("sarfa, radius 5", "sarfa", {}, 17 * 17),
    ):
        own = race(2, run=partial(whyrl.explain, agent, states, method, **options))["run"] / len(states)
        yield game, name, own, passes * one_pass, passes * one_pass / own

    removals = []
    rerun = listed.Rerun.__call__

    def counting(self, changes):
        removals.append(len(next(iter(changes.values()))))
        return rerun(self, changes)

    objects = partial(whyrl.explain, agent, episode[-64:], "objects")
    with mock.patch.object(listed.Rerun, "__call__", counting):
        objects()
    own, theirs = race(1, run=objects)["run"] / 64, sum(removals) * one_pass / 64
    yield game, "objects", own, theirs, theirs / own


def main():
    header = "states of", "method", "ours, ms", "plain batches, ms", "times as fast"
    table("An IMPALA network, a map", header, (row for game in GAMES for row in rows(game)))
