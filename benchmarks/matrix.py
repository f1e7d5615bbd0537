"""Every method on every kind of agent, for 1, 100 and 10,000 states."""

import time
from functools import partial

import numpy as np
import torch
from stable_baselines3 import PPO
from torch import nn

import whyrl
from benchmarks.impala import impala
from benchmarks.levels import levels_of
from benchmarks.timing import forward, plain, played, table
from whyrl.atari.env import AtariEnv
from whyrl.loaders import networks
from whyrl.methods.table import METHODS

SECONDS = 3  # A larger count is left out if it would take longer.


def same_padded():
    convs = (
        nn.Conv2d(4, 32, 8, 4, 2),
        nn.Sequential(nn.ZeroPad2d((1, 2, 1, 2)), nn.Conv2d(32, 64, 4, 2)),
        nn.Conv2d(64, 64, 3, 1, 1),
    )
    streams = (networks.mlp([nn.Linear(7744, 256), nn.Linear(256, width)]) for width in (1, 4))
    return nn.Sequential(networks.activated(convs), nn.Flatten(), networks.Dueling(*streams))


def agents():
    """Only the first and last are trained. The rest fire half their units, which is the slow case for us."""
    torch.manual_seed(0)
    sb3 = whyrl.load(PPO("CnnPolicy", AtariEnv("breakout", whyrl.Preprocessing()), n_steps=64), env="breakout")
    breakout, zelda = whyrl.record(sb3, steps=100, frames=False).observations, whyrl.load("zelda")
    mlp = networks.mlp([nn.Linear(8, 256), nn.Linear(256, 256), nn.Linear(256, 4)])
    return {
        "two-stream": played("mspacman"),
        "SAME-padded": (whyrl.load(same_padded(), scale=1 / 255), breakout),
        "SB3 CNN": (sb3, breakout),
        "residual": (whyrl.load(impala(4), scale=1 / 255), breakout),
        "MLP": (whyrl.load(mlp), np.random.default_rng(0).normal(size=(100, 8)).astype("f4")),
        "level": (zelda, levels_of(zelda)),
    }


def cell(run, states):
    """ms a state."""
    found, last = [], 0
    for count in (1, 1, 100, 10_000):
        if last * count > SECONDS and count > 1:
            break
        batch = [states[n % len(states)] for n in range(count)]
        batch, start = batch if isinstance(states, list) else np.array(batch), time.process_time()
        try:
            run(batch)
        except whyrl.WhyrlError:
            return "n/a"
        last = (time.process_time() - start) / count
        found.append(f"{1000 * last:,.0f}" if last >= 0.0095 else f"{1000 * last:.2g}")
    return " / ".join(found[1:])


def explaining(method, agent, states):
    """One state cannot show what is usual."""
    options = {"baseline": states[:32]} if method in ("objects", "shapley") else {}
    return partial(whyrl.explain, agent, method=method, **options)


def main():
    kinds = agents()

    def baseline(agent, _):
        network = plain(agent)
        return lambda batch: forward(network, torch.tensor(agent.meet(batch)[1].observations).float(), 32)

    runs = {"plain forward pass": baseline} | {method: partial(explaining, method) for method in METHODS}
    rows = (
        [name, *(cell(make(agent, states), states) for agent, states in kinds.values())] for name, make in runs.items()
    )
    table("ms a state, for 1 / 100 / 10,000 states", ["method", *kinds], rows)
