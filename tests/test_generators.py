"""Controllable generators: what they see, what they are asked, why they stop, and how they are trained."""

import pickle

import numpy as np
import pytest
import torch
from test_forecast import FINISHED, random_policy, two_keys

import whyrl
from whyrl.levels import overlays, paths
from whyrl.levels.brief import Brief
from whyrl.levels.representation import Representation
from whyrl.methods.table import METHODS
from whyrl.play.design import redesign
from whyrl.train import run

HUNT = """
size = [4, 5]
tiles.grass = {symbol = ".", colour = "#77bb55"}
tiles.hedge = {symbol = "#", colour = "#225522"}
tiles.fox = {symbol = "F", colour = "#dd6611"}
tiles.hen = {symbol = "H", colour = "#ffffff"}
criteria.fox = {count = "fox", exactly = 1}
criteria.hens = {count = "hen", least = 2, most = 3}
criteria.field = {areas = "walkable", exactly = 1}
criteria.safety = {distance = ["fox", "hen"], least = 3}
"""


@pytest.fixture(scope="module")
def generator():
    return whyrl.load("zelda-controllable")


def planes(level, **criteria):
    view = Representation(Brief(level.game, level.tiles.shape, criteria), "controllable")
    return view.observe(level.tiles[None], np.zeros((1, 2), int))[0]


def test_overlays_equal_plain_walks(rng):
    for _ in range(25):
        level = whyrl.Level("binary", rng.random(rng.integers(1, 8, 2)) < 0.35)
        strays, bottlenecks, way, from_start, from_end = planes(level)[3:8]
        areas = paths.areas(level.tiles, (0,))
        assert sorted(map(tuple, np.argwhere(strays))) == sorted(cell for area in areas[1:] for cell in area)
        for cell in np.ndindex(level.tiles.shape):
            blocked = level.tiles.copy()
            blocked[cell] = 1
            assert bottlenecks[cell] == (len(paths.areas(blocked, (0,))) > len(areas))
        if areas:
            length, floor = level.stats()["path-length"], set(paths.holding(level.tiles, (0,)))
            assert way.sum() == pytest.approx(length + 1)  # Each step's cells share 1.
            for field in (from_start, from_end):
                end = tuple(np.argwhere(field == field[field > 0].min())[0])
                steps = {cell: found[0] for cell, found in paths.reach({end: 0}, floor).items()}
                for cell in floor:
                    assert field[cell] == pytest.approx((steps.get(cell, -1) + 1) / (max(steps.values()) + 1))


def test_the_overlays_of_distances_and_walks_equal_plain_walks():
    def steps_from(kinds, passable):
        starts, field = dict.fromkeys(paths.holding(level.tiles, kinds), 0), np.full((7, 11), -1)
        for cell, (steps, _) in paths.reach(starts, set(paths.holding(level.tiles, passable))).items():
            field[cell] = steps
        return field

    level = two_keys()
    *_, distance, walk = level.facts.blocks
    near_player, near_enemy, far, _, *shares = planes(level, **{"nearest-enemy": (3, 6)})[11:18]
    player, enemy = (steps_from(kind.tiles, distance.passable) for kind in (distance.start, distance.end))
    assert np.array_equal(
        [near_player, near_enemy, far], [np.isin(player, (0, 1, 2)), np.isin(enemy, (0, 1, 2)), player > 6]
    )
    for share, stop in zip(shares, walk.stops, strict=True):
        steps = steps_from(stop.tiles, walk.passable) + 1
        np.testing.assert_allclose(share, steps / steps.max(), rtol=1e-6)


def test_the_checklist_planes_show_each_gap():
    level = two_keys()
    names = [level.facts.stats[number].name for number in overlays.watched(level.facts)]
    is_below, is_above, below, above = planes(level, enemies=(6, 9))[-4 * len(names) :, 3, 3].reshape(4, -1)
    assert (is_above[names.index("key")], above[names.index("key")]) == (1, pytest.approx(1 / 9))
    assert (is_below[names.index("enemies")], below[names.index("enemies")]) == (1, pytest.approx(2 / 10))
    assert is_above.sum() == 1


@pytest.mark.parametrize(
    ("game", "size", "criteria"),
    [
        ("zelda", (7, 11), {"enemies": (9, 15), "path-length": (18, None)}),
        ("zelda", (12, 18), {"enemies": (6, 10), "path-length": (30, None)}),
        ("zelda", (7, 7), {"enemies": 0}),
        ("binary", (14, 14), {"path-length": 45}),
        ("sokoban", (5, 5), {}),
    ],
)
def test_bundled_generators_meet_the_criteria_that_they_are_given(game, size, criteria):
    agent = whyrl.load(f"{game}-controllable")
    episodes = [whyrl.record(agent, size=size, criteria=criteria, seed=seed) for seed in range(10)]
    finished = [not episode.levels[-1].problems(criteria) for episode in episodes]
    assert finished == [episode.outcome == "It finished the level." for episode in episodes]
    assert sum(finished) >= (7 if game == "sokoban" else 9)
    assert len({str(episode.levels[-1]) for episode in episodes}) == 10


def test_the_network_makes_the_decisions(generator):
    scrambled = pickle.loads(pickle.dumps(generator))
    with torch.no_grad():
        scrambled.network.actor.weight.normal_(0, 0.01)
    assert all(whyrl.record(scrambled, seed=seed, steps=40).levels[-1].problems() for seed in range(3))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "objects"])  # That one is for images.
def test_every_method_explains_a_generator_at_any_size(generator, method):
    episode = whyrl.record(generator, size=(5, 8), steps=2)
    quick = {"rise": {"masks": 40}, "shapley": {"parts": [np.s_[:3], np.s_[3:]], "baseline": 0}}
    result = whyrl.explain(generator, episode, method, **quick.get(method, {}))
    assert result.maps.shape == (2, 5, 8)
    assert result.maps.any()
    if method in ("argmax", "z+", "epsilon"):
        chances = result.outputs[[0, 1], episode.actions]
        np.testing.assert_allclose(result.maps.sum((1, 2)) + result.unassigned, chances, atol=2e-3)


@pytest.mark.parametrize("name", ["zelda", "zelda-controllable"])
def test_locks_hold_and_are_stored(name, rng, tmp_path):
    level, agent = two_keys(), whyrl.load(name)
    locks = rng.random((7, 11)) < 0.3
    locks[0, 8], locks[3, 2] = False, True
    episode = whyrl.record(agent, level=level, locks=locks, criteria={"enemies": (1, 3)}, steps=60)
    assert all(np.array_equal(each.tiles[locks], level.tiles[locks]) for each in episode.levels)
    assert not agent.predict(episode)[~episode.masks].any()
    episode.save(tmp_path / "run.npz")
    stored = whyrl.Episode.load(tmp_path / "run.npz")
    assert np.array_equal(agent.predict(stored), agent.predict(episode))
    assert not whyrl.explain(agent, stored[:1], "forecast").maps[0][locks].any()
    with redesign(agent, stored[1:]) as world:
        for action in episode.actions:
            world.step(np.array([action]))
    assert world.levels == episode.levels


def test_explain_takes_criteria_and_locks_for_any_method(generator, tmp_path):
    level, asked = whyrl.Level.parse(FINISHED, "zelda"), {"criteria": {"enemies": (1, 3)}, "locks": np.eye(7, 11) > 0}
    played = whyrl.record(generator, level=level, **asked)[:1].unplayed()
    for method in ("forecast", "z+"):
        result = whyrl.explain(generator, level, method, **asked)
        assert np.array_equal(result.maps, whyrl.explain(generator, played, method).maps)
        result.save(tmp_path / "result.npz")
    assert "there are 4 enemies" in str(whyrl.explain(generator, level, "forecast", **asked).reasons[0])


def test_bare_observations_of_any_size_give_the_same_chances(generator):
    episode = whyrl.record(generator, size=(6, 9), locks=np.eye(6, 9) > 0, steps=3)
    assert np.array_equal(generator.predict(episode.observations), generator.predict(episode))


def test_a_generator_leaves_a_finished_level_alone(generator):
    level = whyrl.Level.parse(FINISHED, "zelda")
    episode = whyrl.record(generator, level=level)
    assert (episode.levels, episode.outcome) == ([level, level], "It finished the level.")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("zelda", {"size": (12, 16)}, "It was trained on 7x11 levels, and this one is 12x16."),
        ("zelda", {"criteria": {"enemies": (8, 9)}}, "It was trained for enemies 2 to 5, not 8 to 9."),
        ("zelda", {"locks": [(0, 8)]}, "It wants to change the key at row 1, column 9, which is locked"),
        ("zelda-controllable", {"locks": [(0, 8), (3, 2)]}, "only without them. Unlock the key at row"),
        ("zelda-controllable", {"criteria": {"path-length": (200, None)}}, "no way to meet these criteria"),
    ],
)
def test_a_run_that_is_going_nowhere_stops_soon_and_says_why(name, settings, cause):
    if "locks" in settings:
        locks = np.zeros((7, 11), bool)
        locks[*np.transpose(settings["locks"])] = True
        settings = {"level": whyrl.Level("zelda", two_keys().tiles, (0, 7)), "locks": locks}
    episodes = (whyrl.record(name, seed=seed, **settings) for seed in range(9))
    episode = next(episode for episode in episodes if episode.outcome != "It finished the level.")
    assert cause in episode.outcome
    assert len(episode) < (1000 if name == "zelda" else 80)


@pytest.mark.parametrize(("odds", "locked", "steps"), [(-30, False, 200), (-7, True, 200), (-7, False, 700)])
def test_at_its_own_task_an_agent_may_dawdle_while_it_can_still_change_something(odds, locked, steps):
    wanderer = random_policy("zelda-turtle", [0.0] * 4 + [-50.0] * 7 + [odds])  # It may place a spider.
    episode = whyrl.record(wanderer, level=two_keys(), locks=np.eye(7, 11) > 0 if locked else None, steps=700)
    assert len(episode) == steps


def test_a_search_that_runs_out_of_time_on_a_large_level_is_not_given_as_the_cause(monkeypatch):
    monkeypatch.setattr("whyrl.levels.search.SECONDS", 0)
    outcome = whyrl.record("zelda", size=(32, 32), change_percentage=0).outcome
    assert outcome.endswith("It was trained on 7x11 levels, and this one is 32x32.")


def test_a_fault_that_is_itself_locked_is_named():
    level = whyrl.Level("zelda", whyrl.Level.parse(FINISHED, "zelda").tiles, (0, 0))
    level.tiles[6, 7] = 5
    idler = random_policy("zelda-turtle", [0.0] * 4 + [-200.0] * 8)
    outcome = whyrl.record(idler, level=level, locks=level.tiles == 5).outcome
    assert "It found no way around the lock on the bat at row 7, column 8." in outcome


def test_a_run_that_fills_its_memory_says_so(generator, monkeypatch):
    monkeypatch.setattr("whyrl.play.design.MAX_BYTES", 3 * whyrl.record(generator, steps=1).observations.nbytes)
    assert whyrl.record(generator, size=(7, 11)).outcome.startswith("It was stopped after 3 steps, which fill")


def test_requests_that_do_not_fit_are_refused(generator):
    for settings, message in [
        ({"level": two_keys(), "size": (9, 9)}, "size is 9x9, but the level is 7x11"),
        ({"size": (9, 9), "locks": np.zeros((7, 11))}, "locks must be 9x9"),
        ({"goal": "gym-pcgrl"}, "works to criteria"),
        ({"lock": 1}, "no option 'lock'"),
    ]:
        with pytest.raises(whyrl.WhyrlError, match=message):
            whyrl.record(generator, **settings)


def test_a_designers_game_is_learnt_and_travels_with_its_generator(tmp_path):
    game, path = tmp_path / "hunt.toml", tmp_path / "hunt.safetensors"
    game.write_text(HUNT)
    quick = {"games": 50, "width": 16, "layers": 1, "cells": 400, "learning_rate": 0.01}
    scores = [run.train(game, path, steps=steps, **quick)["success"] for steps in (1, 6000)]
    assert scores[1] > scores[0] + 0.4
    level = whyrl.Level(game, np.zeros((6, 7), int))
    game.unlink()
    agent = whyrl.load(path)
    assert agent.metadata["command"].startswith("whyrl train hunt.toml ")
    assert whyrl.record(agent, level=level).levels[-1].game == level.game
    assert ", since there are no " in str(whyrl.explain(agent, level, "forecast").reasons[0])
