"""LRP against a plain forward pass, Captum and Zennit."""

import time

import numpy as np
import torch
from captum.attr import LRP
from captum.attr._utils.lrp_rules import Alpha1_Beta0_Rule
from zennit.attribution import Gradient
from zennit.composites import LayerMapComposite
from zennit.rules import Pass, ZPlus

import whyrl
from benchmarks.timing import GAMES, forward, one_stream, plain, played, race, table

LAYERS = (torch.nn.Conv2d, torch.nn.Linear)


def captum(chain, x):
    for batch in x.split(32):
        for layer in chain.modules():
            if isinstance(layer, LAYERS):
                layer.rule = Alpha1_Beta0_Rule(set_bias_to_zero=True)
        LRP(chain).attribute(batch, target=1)


def zennit(chain, x):
    with Gradient(
        chain, LayerMapComposite([(LAYERS, ZPlus(zero_params="bias")), (torch.nn.ReLU, Pass())])
    ) as attribute:
        for batch in x.split(32):
            attribute(batch, lambda y: y * torch.eye(y.shape[1])[1])


def row(game):
    agent, states = played(game)
    network, x, n = plain(agent), torch.tensor(states).float(), len(states)
    chains = one_stream(agent), one_stream(agent)
    t = race(
        small=lambda: forward(network, x, 32),
        large=lambda: forward(network, x, 128),
        argmax=lambda: whyrl.explain(agent, states).maps,
        z_plus=lambda: whyrl.explain(agent, states, "z+").maps,
        one_forward=lambda: forward(network, x, 1),
        one_argmax=lambda: [whyrl.explain(agent, state[None]).maps for state in states],
        captum=lambda: captum(chains[0], x / 255),
        zennit=lambda: zennit(chains[1], x / 255),
    )
    unit = min(t["small"], t["large"])
    passes = [t[name] / unit for name in ("argmax", "z_plus", "captum", "zennit")]
    return game, unit / n, t["argmax"] / n, *passes, t["one_argmax"] / t["one_forward"], two_threads(agent, states)


def two_threads(agent, states):
    def run(threads):
        torch.set_num_threads(threads)
        maps = whyrl.explain(agent, many).maps
        torch.set_num_threads(1)
        return maps

    many = np.tile(states, (16, 1, 1, 1))
    t = race(clock=time.perf_counter, one=lambda: run(1), two=lambda: run(2))
    return t["one"] / t["two"]


def main():
    header = (
        "forward pass, ms",
        "argmax, ms",
        "argmax",
        "z+",
        "Captum z+",
        "Zennit z+",
        "argmax, one state",
        "gain from 2 threads",
    )
    table("LRP, in forward passes (ours has both streams, the peers one)", ["agent", *header], map(row, GAMES))
