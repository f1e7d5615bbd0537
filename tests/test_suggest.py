"""`suggest` finds finished levels near the designer's, for any game."""

from itertools import product

import numpy as np
import pytest
from conftest import ROOT

import whyrl
from whyrl.levels.brief import Brief
from whyrl.levels.goal import Goal

CAVE = ROOT / "examples/cave.toml"
TWO_KEYS = """
P....#....K
.###.#.##..
.#B..#..#..
.#.#...K#.S
D#.#.##....
"""


def random_level(game, size, rng):
    return whyrl.Level(game, Brief(game).facts.random_tiles(size, rng))


@pytest.mark.parametrize(
    ("game", "size", "criteria"),
    [
        ("zelda", (16, 20), None),
        ("zelda", (6, 9), {"enemies": 0, "path-length": 21}),
        ("binary", (9, 9), {"path-length": (30, 32)}),
        ("sokoban", (5, 5), None),
        (CAVE, (8, 12), None),
    ],
)
def test_suggestions_are_finished_different_and_keep_the_locks(game, size, criteria, rng):
    level = random_level(game, size, rng)
    locks, before = (rng.random(size) < 0.1) & (level.tiles < 2), level.copy()
    found = whyrl.suggest(level, criteria=criteria, locks=locks)
    assert level == before
    assert len({str(each) for each in found}) == 3
    edits = [np.sum(each.tiles != level.tiles) for each in found]
    assert edits == sorted(edits)
    assert edits[-1] < 0.45 * level.tiles.size
    for each in found:
        assert not each.problems(criteria)
        assert np.array_equal(each.tiles[locks], level.tiles[locks])
    for cell in map(tuple, np.argwhere(found[0].tiles != level.tiles)):  # No edit is idle.
        undone = found[0].copy()
        undone.tiles[cell] = level.tiles[cell]
        assert undone.problems(criteria)


def test_one_fault_takes_one_edit_and_a_lock_says_which():
    level = whyrl.Level.parse(TWO_KEYS, "zelda")
    assert [problem.criterion for problem in level.problems()] == ["key"]
    changed = [np.argwhere(each.tiles != level.tiles).tolist() for each in whyrl.suggest(level, count=2)]
    assert sorted(changed) == [[[0, 10]], [[3, 7]]]
    locks = np.zeros((5, 11), bool)
    locks[0, 10] = True
    (only,) = whyrl.suggest(level, locks=locks, count=1)
    assert (only.tiles[0, 10], only.tiles[3, 7]) == (3, 0)
    assert all(np.sum(each.tiles != only.tiles) == 1 for each in whyrl.suggest(only))  # Variations, once finished.
    assert whyrl.suggest(level, locks=level.tiles == 3, count=1) == []
    assert whyrl.suggest(level, locks=level.tiles >= 0) == []


def test_the_seed_decides(rng):
    level = random_level("zelda", (7, 11), rng)
    assert whyrl.suggest(level, seed=4) == whyrl.suggest(level, seed=4) != whyrl.suggest(level, seed=5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"locks": np.zeros((11, 5), bool)}, r"5x11 booleans.*\(11, 5\)"),
        ({"locks": np.full((5, 11), 2)}, "other values"),
        ({"locks": [[True], [True, False]]}, "differ in length"),
        ({"count": 101}, "count must be a whole number from 1 to 100"),
        ({"criteria": [1]}, "criteria must be a dict"),
        ({"criteria": {"enemy": 1}}, "Did you mean 'enemies'"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        whyrl.suggest(whyrl.Level.parse(TWO_KEYS, "zelda"), **options)


@pytest.mark.parametrize("game", ["zelda", "binary", "sokoban", CAVE])
def test_measured_changes_equal_measuring_afresh(game, rng):
    start = random_level(game, (5, 6), rng)
    for level, width in product([start, *whyrl.suggest(start, count=1)], (1, 3)):
        goal = Goal(Brief(game, (5, 6)))
        cells = np.stack([rng.choice(30, width, replace=False) for _ in range(60)])
        new = rng.integers(len(level.facts.tiles), size=cells.shape)
        after = goal.after(level.tiles, goal.statistics(level.tiles), cells, new)
        for stats, where, what in zip(after, cells, new, strict=True):
            changed = level.copy()
            changed.tiles.flat[where] = what
            assert np.array_equal(stats, goal.statistics(changed.tiles))
            assert (goal.shortfall(stats) == 0) == (not changed.problems())


def test_several_stuck_crates_are_no_dead_end():
    tiles = np.zeros((16, 20), int)
    tiles[[0, 0, -1], [0, -1, 0]], tiles[8, 9:12], tiles[2, 2] = 3, 4, 2
    found = whyrl.suggest(whyrl.Level("sokoban", tiles))
    assert [each.problems() for each in found] == [[]] * 3
    assert np.sum(found[0].tiles != tiles) <= 8


def test_a_large_sokoban_level_is_finished_by_the_exact_solvers_measure(rng):
    found = whyrl.suggest(random_level("sokoban", (12, 14), rng))
    assert found
    assert not any(each.problems() for each in found)
