"""The change-only engine against Captum and plain loops."""

import numpy as np
import torch
from captum.attr import Occlusion
from scipy.ndimage import gaussian_filter

import whyrl
from benchmarks.timing import GAMES, forward, plain, played, race, table


def batched(network, state, patch):
    corners = [(y, x) for y in range(0, 84, patch) for x in range(0, 84, patch)]
    for start in range(0, len(corners), 32):
        batch = state.repeat(len(corners[start : start + 32]), 1, 1, 1)
        for image, (y, x) in zip(batch, corners[start:], strict=False):
            image[:, y : y + patch, x : x + patch] = 0
        forward(network, batch, 32)


def blur_masks():
    rows, columns = np.indices((84, 84))
    for y, x in np.ndindex(17, 17):
        mask = gaussian_filter(((rows - 5 * y) ** 2 + (columns - 5 * x) ** 2 <= 1).astype("f4"), 5)
        yield torch.tensor(mask / mask.max())


def blur_loop(network, state, masks=None):
    """As published, each mask and the blurred frame are made anew for each pass. With `masks`, nothing is."""
    blurred = None
    for mask in masks or blur_masks():
        blurred = blurred if masks and blurred is not None else torch.tensor(gaussian_filter(state.numpy(), (0, 3, 3)))
        forward(network, (state * (1 - mask) + blurred * mask)[None], 1)


def rows(game):
    agent, states = played(game)
    states, network, masks = states[8::16], plain(agent), list(blur_masks())
    state = torch.tensor(states[0]).float()

    def ours(method, **options):
        return race(3, run=lambda: whyrl.explain(agent, states, method, **options))["run"] / len(states)

    def captum(size):
        return lambda: Occlusion(network).attribute(state[None], (4, 4, 4), 4, target=1, perturbations_per_eval=size)

    best = min(race(2, **{str(size): captum(size) for size in (16, 32, 64, 441)}).values())
    t = race(
        2,
        four=lambda: batched(network, state, 4),
        one=lambda: batched(network, state, 1),
        blur=lambda: blur_loop(network, state),
        cached=lambda: blur_loop(network, state, masks),
    )
    four, blur = ours("occlusion", patch=4), ours("blur")
    for name, own, peer, theirs in (
        ("occlusion, 4x4", four, "Captum", best),
        ("occlusion, 4x4", four, "plain batches", t["four"]),
        ("occlusion, 1x1", ours("occlusion", patch=1), "plain batches", t["one"]),
        ("sarfa, radius 1", ours("sarfa", radius=1, fill="blank"), "plain batches", t["one"]),
        ("blur", blur, "one at a time", t["blur"]),
        ("blur", blur, "the same, masks and blur made once", t["cached"]),
    ):
        yield game, name, own, peer, theirs, theirs / own


def main():
    header = "agent", "method", "ours, ms", "peer", "peer, ms", "times as fast"
    table("Perturbation, a map", header, (row for game in GAMES for row in rows(game)))
