"""Clocks, tables and real states."""

import copy
import time
from functools import cache

import numpy as np
import torch
from torch import nn

import whyrl

GAMES = ("enduro", "spaceinvaders", "mspacman")


def race(rounds=5, clock=time.process_time, **runners):
    """Each runner's best time in ms. They take turns, after one run to warm up."""
    times = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, runner in runners.items():
            start = clock()
            runner()
            times[name].append(clock() - start)
    return {name: 1000 * min(found[1:]) for name, found in times.items()}


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print(f"| {' | '.join(row)} |")
    for row in rows:
        cells = (
            c if isinstance(c, str) else f"{c:,.0f}" if c >= 100 else f"{c:.3g}" if c >= 1 else f"{c:.2g}" for c in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)


@cache
def played(game, count=128):
    """The agent, and states spread over 1,024 steps of its play."""
    agent = whyrl.load(game)
    return agent, np.ascontiguousarray(whyrl.record(agent, steps=1024, frames=False).observations[:: 1024 // count])


def plain(agent):
    """The agent's network as its owner would run it."""
    return copy.deepcopy(agent.network)


def forward(network, states, size):
    with torch.inference_mode():
        return [network(batch) for batch in states.split(size)]


def one_stream(agent):
    """The trunk and the advantage stream, as the plain chain that Captum's and Zennit's LRP need."""
    _, convs, _, _, head = plain(agent)
    hidden = head.advantage[0]
    hidden.weight.data = hidden.weight.view(-1, 7, 7, 64).permute(0, 3, 1, 2).flatten(1)
    return Chain(convs, head.advantage).requires_grad_(True)


class Chain(nn.Module):
    def __init__(self, convs, head):
        super().__init__()
        self.convs, self.head = convs, head

    def forward(self, x):
        return self.head(self.convs(x).flatten(1))
