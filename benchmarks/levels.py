"""The level methods and the vector environment."""

from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import torch

import whyrl
from benchmarks.timing import forward, plain, race, table
from whyrl.levels.games import ENVS
from whyrl.levels.games.zelda import BAT, DOOR, KEY, PLAYER, ZELDA
from whyrl.levels.paths import areas

MODELS = Path(__file__).parents[2] / "shared/pcgrl/models"


def levels_of(agent, count=100, **settings):
    episodes = (whyrl.record(agent, seed=seed, steps=count, **settings).levels for seed in range(3))
    return [level for levels in episodes for level in levels[1::3]][:count]


def row(name, agent, levels):
    network, first = plain(agent), agent.meet(levels[:1])[1].observations
    ablations = torch.tensor(first).float().repeat(levels[0].tiles.size, 1, 1, 1)
    few, methods = levels[:10], ("action-based", "reward-based")
    t = race(
        3,
        unit=lambda: forward(network, ablations, 256),
        **{method: lambda m=method: whyrl.explain(agent, levels, m) for method in methods},
        **{f"one {method}": lambda m=method: [whyrl.explain(agent, [level], m) for level in few] for method in methods},
    )
    each = [t[method] / len(levels) for method in methods] + [t[f"one {method}"] / len(few) for method in methods]
    return name, t["unit"], *(f"{ms:.2g} (1/{t['unit'] / ms:.1f})" if ms < 10 else f"{ms:.0f}" for ms in each)


def rows():
    zelda = whyrl.load("zelda")
    yield row("zelda (bundled)", zelda, levels_of(zelda))
    yield row("zelda (bundled), 64x64", zelda, levels_of(zelda, 2, size=(64, 64)))
    for game, representation in ENVS.values() if MODELS.is_dir() else ():
        if representation != "narrow":
            agent = whyrl.load(MODELS / game / representation / "model_1.pkl")
            yield row(
                f"gym-pcgrl {game} {representation}", agent, levels_of(agent, 10 if representation == "wide" else 100)
            )


def large_level(side, finished):
    """With `finished`, its floor is one area and it has one of each thing, so that every walk is measured."""
    rng = np.random.default_rng(0)
    if not finished:
        return whyrl.Level("zelda", ZELDA.random_tiles((side, side), rng))
    floor = np.array(areas(rng.random((side, side)) < 0.3, (0,))[0])
    tiles = np.ones((side, side), int)
    tiles[*floor.T] = 0
    tiles[*rng.choice(floor, 6, replace=False).T] = PLAYER, KEY, DOOR, BAT, BAT, BAT
    return whyrl.Level("zelda", tiles)


def reward_maps(finished):
    zelda, levels = whyrl.load("zelda"), {str(side): large_level(side, finished) for side in (40, 128)}
    t = race(1, **{side: partial(whyrl.explain, zelda, level, "reward-based") for side, level in levels.items()})
    return "one area, one of each thing" if finished else "random", t["40"], t["128"], t["128"] / t["40"]


def steps_a_second(name):
    env = gymnasium.make_vec(name, 256)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(200, 256))
    return name, 1000 * actions.size / race(2, run=lambda: all(map(env.step, actions)))["run"]


def main():
    header = (
        "plain pass over the ablations",
        "action-based",
        "reward-based",
        "action-based, one call",
        "reward-based, one call",
    )
    table("Level maps, ms (share of the plain pass)", ["agent", *header], rows())
    table(
        "reward-based on large Zelda levels, ms",
        ["level", "40x40", "128x128", "ratio"],
        map(reward_maps, (False, True)),
    )
    table(
        "256 vector environments, random actions",
        ["environment", "steps a second"],
        (steps_a_second(n) for n in ENVS if "Turtle" in n),
    )
