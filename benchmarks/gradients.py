"""Gradient methods against Captum."""

import torch
from captum import attr

import whyrl
from benchmarks.timing import GAMES, one_stream, plain, played, race, table


def peers(network):
    last = network[1][5]
    return {
        "gradient": lambda x: attr.Saliency(network).attribute(x, target=1, abs=False),
        "integrated-gradients": lambda x: attr.IntegratedGradients(network).attribute(
            x, target=1, internal_batch_size=50
        ),
        "guided-backprop": lambda x: attr.GuidedBackprop(network).attribute(x, target=1),
        "deconvolution": lambda x: attr.Deconvolution(network).attribute(x, target=1),
        "grad-cam": lambda x: attr.LayerAttribution.interpolate(
            attr.LayerGradCam(network, last).attribute(x, target=1, relu_attributions=True), (84, 84), "bilinear"
        ),
        "guided-grad-cam": lambda x: attr.GuidedGradCam(network, last).attribute(
            x, target=1, interpolate_mode="bilinear"
        ),
    }


def gains(game, method):
    agent, states = played(game)
    states, chain = states[::32] if method == "integrated-gradients" else states[::2], one_stream(agent)
    peer = peers(plain(agent)).get(method, lambda x: attr.LRP(chain).attribute(x, target=1))
    x = torch.tensor(states).float()
    t = race(
        3,
        ours=lambda: whyrl.explain(agent, states, method, action=1).maps,
        captum=lambda: [peer(batch.requires_grad_()).sum(1) for batch in x.split(32)],
        our_one=lambda: [whyrl.explain(agent, state[None], method, action=1).maps for state in states[:16]],
        captum_one=lambda: [peer(state[None].requires_grad_()).sum(1) for state in x[:16]],
    )
    return f"{t['captum'] / t['ours']:.1f} / {t['captum_one'] / t['our_one']:.1f}"


def main():
    methods = [*peers(plain(played(GAMES[0])[0])), "epsilon"]
    rows = ([method, *(gains(game, method) for game in GAMES)] for method in methods)
    table("Times as fast as Captum: a batch / one state", ["method", *GAMES], rows)
