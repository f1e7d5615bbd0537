"""The reward map of a large level: shortcuts change no figure, and the work comes in short parts."""

from pathlib import Path

import numpy as np
import pytest

import whyrl
from whyrl.levels import edits
from whyrl.levels.blocks import Distance, Kind, Walk
from whyrl.levels.brief import Brief
from whyrl.levels.game import Stat
from whyrl.levels.games import GAMES
from whyrl.levels.measure import statistics
from whyrl.levels.shortcuts import UNKNOWN, differences

CAVE = Path(__file__).parents[1] / "examples/cave.toml"


def edit_rewards(tiles, brief):
    """`(levels, rows, columns, tile types)`: the reward for writing each tile in each cell."""
    trials = edits.Trials(tiles, brief)
    return np.concatenate([trials.rewards(part) for part in trials.parts]).reshape(*tiles.shape, -1)


def scattered(rng, size, tile_count):
    """Floor and wall, with one or two of most other tiles."""
    tiles = (rng.random(size) < rng.uniform(0, 0.4)).astype(np.int8)
    things = np.repeat(np.arange(2, tile_count), rng.choice(3, tile_count - 2, p=[0.1, 0.7, 0.2]))
    tiles.flat[rng.integers(tiles.size, size=len(things))] = things
    return tiles


def test_known_differences_equal_measuring_each_edit(rng):
    def some_tiles(most):
        return tuple(rng.choice(np.arange(2, 6), rng.integers(1, most + 1), replace=False).tolist())

    settled = []
    for _ in range(200):  # Stops may be solid, overlap or come twice.
        stops, passable = [Kind(some_tiles(2), "", "") for _ in range(rng.integers(2, 5))], (0, *some_tiles(3))
        walk, distance = Walk((Stat("a", 1),), tuple(stops), passable), Distance((Stat("b", 1),), *stops[:2], passable)
        game = GAMES["zelda"].extended("shortcuts", walk, distance)
        tiles = scattered(rng, tuple(rng.integers(1, 8, 2)), 6)
        edited = np.tile(tiles, (*tiles.shape, 6, 1, 1))
        for row, column, tile in np.ndindex(edited.shape[:3]):
            edited[row, column, tile, row, column] = tile
        after = statistics(Brief(game), edited.reshape(-1, *tiles.shape)) - statistics(Brief(game), tiles[None])
        for block in (*game.blocks[:5], walk, distance):
            known = differences(block, tiles, 6).ravel()
            measured = after[:, game.stats.index(block.stats[0])]
            assert np.array_equal(known[known != UNKNOWN], measured[known != UNKNOWN])
        settled.append(np.mean(differences(walk, tiles, 6)[..., :2] != UNKNOWN))
    assert np.mean(settled) > 0.15


@pytest.mark.parametrize("game", [*GAMES, CAVE], ids=lambda game: Path(game).stem)
def test_rewards_are_the_same_by_shortcuts_and_in_parts(game, rng, monkeypatch):
    brief = Brief(game, (4, 5) if game == "sokoban" else (6, 9))
    levels = np.stack([scattered(rng, brief.size, len(brief.facts.tiles)) for _ in range(60)])
    whole = edit_rewards(levels, brief)
    monkeypatch.setattr(edits, "LARGE", 0)
    assert np.array_equal(edit_rewards(levels, brief), whole)
    monkeypatch.setattr(edits, "EFFORT", 3000)
    assert np.array_equal(edit_rewards(levels[:4], brief), whole[:4])


def test_the_largest_level_can_be_interrupted_between_short_parts(rng, monkeypatch):
    done = []

    def interrupted(self, part):
        done.append(part[1].stop)
        raise KeyboardInterrupt

    monkeypatch.setattr(edits.Trials, "rewards", interrupted)
    with pytest.raises(KeyboardInterrupt):
        whyrl.explain("zelda", whyrl.Level("zelda", scattered(rng, (128, 128), 8)), "reward-based")
    assert max(done) < 128 * 128 / 20
