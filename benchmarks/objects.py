"""What `objects` costs in batched forward passes, with finding the objects and checking the reasons."""

import numpy as np
import torch

import whyrl
from benchmarks.timing import GAMES, forward, plain, race, table
from whyrl.play import emulator

BATCHES = (16, 64)


def cost(game, steps):
    agent = whyrl.load(game)
    episode, network = whyrl.record(agent, steps=steps, frames=False), plain(agent)
    states = torch.from_numpy(episode.observations).float() * (agent.scale or 1)

    def afresh():
        """As on a stored episode, whose game has to be played again to learn which actions are the same move."""
        emulator.kept.clear()
        whyrl.explain(agent, episode, "objects")

    passes = {f"batch {size}": lambda size=size: forward(network, states, size) for size in BATCHES}
    times = race(3, **passes, afresh=afresh, objects=lambda: whyrl.explain(agent, episode, "objects"))
    one_pass = np.min([times[name] for name in passes])
    return (
        game,
        str(steps),
        one_pass / steps,
        times["objects"] / steps,
        times["objects"] / one_pass,
        times["afresh"] / one_pass,
    )


def main():
    header = "Game", "States", "Forward pass (ms)", "`objects` (ms)", "Passes a state", "On a stored episode"
    table("`objects`", header, (cost(game, steps) for game in GAMES for steps in (100, 500)))
