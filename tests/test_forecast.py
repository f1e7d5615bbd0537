"""The forecast is exact, and its sentence gives the real reason."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn

import whyrl
from whyrl.levels.batch import LevelBatch
from whyrl.levels.chain import turtle_visits
from whyrl.levels.representation import view_of
from whyrl.papers.damage import damage
from whyrl.play.foresight import Foresight
from whyrl.play.playouts import play_out

FINISHED = """
.B.B..#...#
..#......#.
.XS#...#...
##K....#D..
...#.###...
.#.#...##..
.#...#P...#
"""


def two_keys():
    level = whyrl.Level.parse(FINISHED, "zelda")
    level.tiles[0, 8], level.position = 3, (5, 5)
    return level


def random_policy(env, bias=None):
    view = view_of(env)
    layer = nn.Linear(int(np.prod(view.shape)), len(view.action_names))
    with torch.no_grad():
        layer.weight *= 5 if bias is None else 0
        layer.bias += torch.tensor(bias or 0.0)
    return whyrl.load(nn.Sequential(nn.Flatten(), layer), env=env, outputs="logits")


@pytest.mark.parametrize("size", [(1, 1), (1, 5), (4, 1), (3, 6), (6, 4)])
def test_visits_equal_a_dense_solution(size, rng):
    chances = rng.dirichlet(np.ones(6), size)
    steps, cells = np.zeros((*size, *size)), np.prod(size)
    for row, column in np.ndindex(size):
        steps[row, column, row, column] += chances[row, column, 5]
        for move, (down, right) in enumerate([(0, -1), (0, 1), (-1, 0), (1, 0)]):
            to = np.clip((row + down, column + right), 0, np.subtract(size, 1))
            steps[row, column, *to] += chances[row, column, move]
    start = size[0] - 1, size[1] // 2
    expected = np.linalg.inv(np.eye(cells) - steps.reshape(cells, cells)).reshape(*size, *size)[start]
    np.testing.assert_allclose(turtle_visits(chances[..., :4], chances[..., 4], start), expected)


def test_visits_stay_exact_when_a_change_is_very_rare():
    ending = 1e-30 * np.arange(1.0, 13).reshape(3, 4)
    chances = turtle_visits(np.full((3, 4, 4), 0.25), ending, (0, 0)) * ending
    np.testing.assert_allclose(chances, ending / ending.sum())


@pytest.mark.parametrize("representation", ["narrow", "turtle", "wide"])
def test_the_forecast_is_what_play_gives(representation, rng):
    env, count = f"sokoban-{representation}", 2500
    agent, level = random_policy(env), whyrl.Level("sokoban", rng.integers(5, size=(5, 5)), (1, 3))
    locks = rng.random((5, 5)) < 0.4
    locks[1, 3] = True
    view = view_of(env).asked(locks=locks)
    boards = LevelBatch(view, count, 0)  # One change each.
    boards.start(np.arange(count), level.tiles, rng)
    boards.positions[:], boards.max_steps = level.position, 1000
    played = play_out(agent, boards, rng)
    result = whyrl.explain(agent, level, "forecast", locks=locks)
    np.testing.assert_allclose(result.maps[0], played.edited.mean(0), atol=0.03)
    assert not result.maps[0][locks].any()
    assert result.maps.sum() == pytest.approx(1)
    top = np.unravel_index(result.maps[0].argmax(), (5, 5))
    written = np.bincount(played.tiles[played.edited[:, *top], *top], minlength=5)
    assert written[result.best_tiles[0][top]] >= 0.75 * written.max()


@pytest.mark.parametrize("representation", ["narrow", "turtle"])
def test_a_revised_forecast_equals_a_fresh_one(representation, rng):
    agent, tiles = random_policy(f"sokoban-{representation}"), rng.integers(5, size=(12, 14))
    player, episode = agent.meet([whyrl.Level("sokoban", tiles, (5, 5))])
    foresight = Foresight(player, view_of(f"sokoban-{representation}").for_level(episode.levels[0]))
    before = foresight.forecast(tiles, (5, 5))
    for cell in ((0, 0), (6, 7), (11, 2)):
        edited = tiles.copy()
        edited[cell] = (tiles[cell] + 1) % 5
        revised, fresh = foresight.revised(before, edited, cell, (5, 5)), foresight.forecast(edited, (5, 5))
        np.testing.assert_allclose(revised.policy, fresh.policy, atol=1e-6)
        np.testing.assert_allclose(revised.chances, fresh.chances, atol=1e-6)


@pytest.mark.parametrize("name", ["zelda", "zelda-controllable"])
def test_with_two_keys_the_reason_is_the_other_key(name):
    level = two_keys()
    result = whyrl.explain(name, level, "forecast")
    (reason,), keys = result.reasons, [(0, 8), (3, 2)]
    assert sum(result.maps[0][key] for key in keys) > 0.9
    erased, other = sorted(keys, key=lambda key: -result.maps[0][key])
    assert f"the key at row {erased[0] + 1}, column {erased[1] + 1}" in str(reason).split(", since")[0]
    assert "since there are 2 keys" in str(reason)
    assert "Without the other key" in str(reason)
    (part,) = reason.parts
    assert part.name == f"the key at row {other[0] + 1}, column {other[1] + 1}"
    level.tiles[other] = 0
    without = whyrl.explain(name, level, "forecast").maps[0][erased]
    assert part.effect == pytest.approx(result.maps[0][erased] - without, abs=1e-4)


def test_a_useless_change_and_no_change_are_called_that():
    writes_walls = random_policy("zelda-turtle", [0.0] * 5 + [50.0] + [0.0] * 6)
    sentence = str(whyrl.explain(writes_walls, two_keys(), "forecast").reasons[0])
    assert sentence.startswith("It is about to put a wall at row 6, column 6 (")
    assert "That helps no criterion" in sentence
    assert "What is left: there are 2 keys" in sentence
    result = whyrl.explain(random_policy("zelda-turtle", [50.0] + [0.0] * 11), two_keys(), "forecast", greedy=True)
    assert not result.maps.any()
    assert str(result.reasons[0]).startswith("It will change nothing")
    result = whyrl.explain("zelda-controllable", whyrl.Level.parse(FINISHED, "zelda"), "forecast")
    assert (result.maps.sum(), str(result.reasons[0])) == (0, "The level is finished, so it changes nothing.")


def test_a_figure_that_cannot_be_measured_yet_is_no_reason():
    """A wall there lengthens the way to the key, which gym-pcgrl's figure counts although the door is walled in."""
    writes_walls = random_policy("zelda-turtle", [0.0] * 5 + [50.0] + [0.0] * 6)
    level = whyrl.Level("zelda", whyrl.Level.parse("P.K.#D\n.....#\nB..B..", "zelda").tiles, (0, 1))
    sentence = str(whyrl.explain(writes_walls, level, "forecast", criteria={"nearest-enemy": (1, None)}).reasons[0])
    assert "That helps no criterion. What is left: the door is walled in." in sentence


def test_the_first_sentence_names_the_one_fault(rng):
    finished = np.stack([whyrl.record("zelda-controllable", seed=seed).levels[-1].tiles for seed in range(12)])
    levels = [whyrl.Level("zelda", tiles) for tiles in damage(finished, 6, rng).tiles]
    reasons = whyrl.explain("zelda-controllable", levels, "forecast").reasons
    named = [level.problems()[0][1:-1] in str(r).split(". ")[0] for level, r in zip(levels, reasons, strict=True)]
    assert len(named) > 25
    assert np.mean(named) >= 0.9


def test_a_greedy_run_is_forecast_as_greedy():
    episode = whyrl.record("zelda-controllable", greedy=True, steps=6)
    changed = [before.tiles != after.tiles for before, after in pairwise(episode.levels)]
    np.testing.assert_allclose(whyrl.explain("zelda-controllable", episode, "forecast").maps, changed)
    assert whyrl.explain("zelda-controllable", episode, "forecast", greedy=False).maps[0].max() < 0.99
