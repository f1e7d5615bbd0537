"""Deletion curves against Quantus's pixel flipping: the same maps, and 84 steps each."""

import numpy as np
import quantus

import whyrl
from benchmarks.timing import GAMES, plain, played, race, table
from whyrl.evaluation.metrics import Trial


def row(game):
    agent, states = played(game)
    trial = Trial(agent, whyrl.Episode(states[::8]), "z+", {}, 0)
    maps = np.repeat(trial.result.maps[:, None], 4, 1)
    metric = quantus.PixelFlipping(
        features_in_step=4 * 84, perturb_baseline=0.0, disable_warnings=True, normalise=False
    )
    given = plain(agent), states[::8].astype("f4"), trial.result.actions, maps
    t = race(
        2,
        ours=lambda: trial.curves("black", insert=False),
        quantus=lambda: metric(*given, channel_first=True, device="cpu"),
    )
    return game, t["ours"] / 16, t["quantus"] / 16, t["quantus"] / t["ours"]


def main():
    table("A curve of 84 steps", ["agent", "ours, ms", "Quantus, ms", "times as fast"], map(row, GAMES))
