"""The games, their environments, and both of Tian and Liao's methods."""

import itertools

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from networks import close, finished, view_of
from test_shortcuts import edit_rewards
from torch import nn

import whyrl
from whyrl import Level, WhyrlError
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import route
from whyrl.levels.games import ENVS, GAMES, env_id
from whyrl.levels.representation import Representation

PUBLISHED = ("binary", "zelda", "sokoban")  # The games that gym-pcgrl has too.
PAIRS = [pair for pair in ENVS.values() if pair[0] in PUBLISHED]


def reference(shared, name):
    return dict(np.load(shared / f"pcgrl/reference/{name}.npz"))


def upstream(shared, game="zelda", representation="turtle", number=1):
    return whyrl.load(shared / f"pcgrl/models/{game}/{representation}/model_{number}.pkl")


def levels_of(game, data):
    return [
        Level(game, tiles, None if at[0] < 0 else at) for tiles, at in zip(data["level"], data["position"], strict=True)
    ]


def edited(*edits):
    level = finished()
    for row, column, tile in edits:
        level.tiles[row, column] = GAMES["zelda"].tiles.index(tile)
    return level


@pytest.mark.parametrize("game", PUBLISHED)
def test_statistics_equal_gym_pcgrls(shared, game):
    data = reference(shared, f"stats_{game}")
    found = [Level(game, tiles).stats() for tiles in data["levels"]]
    assert found == [dict(zip(data["names"], row, strict=True)) for row in data["stats"].tolist()]


@pytest.mark.parametrize(("game", "representation"), PAIRS)
def test_episodes_equal_gym_pcgrls(shared, game, representation):
    data = reference(shared, f"trace_{game}_{representation}")
    for t, action in enumerate(data["action"]):
        if t == 0 or data["done"][t - 1]:
            env = gymnasium.make(
                env_id(game, representation), goal="gym-pcgrl", change_percentage=data["change_percentage"][t]
            ).unwrapped
            env.reset(
                options={
                    "level": Level(game, data["level"][t], None if representation == "wide" else data["position"][t])
                }
            )
        if representation == "narrow":
            env.boards.positions[0] = data["position"][t]
        _, reward, solved, spent, _ = env.step(action)
        assert (reward, solved, solved or spent) == (data["reward"][t], data["solved"][t], data["done"][t])
        assert np.array_equal(env.boards.tiles[0], data["next_level"][t])
        assert representation != "turtle" or np.array_equal(env.boards.positions[0], data["next_position"][t])


@pytest.mark.parametrize(("game", "representation"), PAIRS)
def test_policies_equal_gym_pcgrls(shared, game, representation):
    data, agent = reference(shared, f"policy_{game}_{representation}"), upstream(shared, game, representation)
    levels = levels_of(game, data)
    observations = agent.meet(levels)[1].observations
    assert np.array_equal(observations, data["observation"].transpose(0, 3, 1, 2))
    np.testing.assert_allclose(agent.predict(levels), data["probs"][0], atol=1e-4)
    np.testing.assert_allclose(agent.scores(data["observation"]), data["logits"][0], atol=5e-4)
    np.testing.assert_allclose(agent.network(torch.tensor(observations).float())[1][:, 0], data["value"][0], atol=5e-4)

    result, level = whyrl.explain(agent, levels[:1]), levels[0]
    (top, left), hidden = (
        view_of(agent).origins([level])[0],
        np.repeat(observations[:1].astype("f4"), level.tiles.size, 0),
    )
    for image, (row, column) in zip(hidden, np.ndindex(level.tiles.shape), strict=True):
        image[:, top + row, left + column] = 0.5 if game == "binary" else 0
    expected = np.abs(agent.predict(hidden) - result.outputs)[:, result.actions[0]]
    np.testing.assert_allclose(result.maps.ravel(), expected, atol=2e-5)
    result = whyrl.explain(agent, levels[:5], "argmax", action=[0, 1, 2, 1, 0])
    close(result.maps.sum((1, 2)) + result.unassigned, result.outputs[range(5), result.actions], 1e-3)


def test_both_saliency_maps_equal_the_reference(path, shared):
    data, agent = reference(shared, "saliency_zelda_turtle"), upstream(shared)
    action, reward = (whyrl.explain(agent, levels_of("zelda", data), method) for method in (None, "reward-based"))
    assert np.array_equal(action.actions, data["action"])
    np.testing.assert_allclose(action.maps, data["action_based"], atol=1e-4)
    assert np.array_equal(reward.maps, data["reward_based"])
    assert np.array_equal(edit_rewards(data["level"], Brief("zelda")), data["edit_reward"])
    assert np.array_equal(np.take_along_axis(data["edit_reward"], reward.best_tiles[..., None], 3)[..., 0], reward.maps)


def test_the_blind_strip_comes_from_the_network(shared):
    result = whyrl.explain(upstream(shared), [finished((0, 1)), finished((6, 3))])
    assert result.unseen[0].tolist() == [[column >= 9 for column in range(11)]] * 7
    assert not result.unseen[1].any()
    assert not result.maps[result.unseen].any()


@pytest.mark.parametrize("game", GAMES)
def test_edit_rewards_equal_playing_each_edit(game):
    env = gymnasium.make(env_id(game, "wide"), size=(4, 5)).unwrapped
    env.reset(seed=1)
    starts = {"zelda": "P..#D\n.#...\n.#.#.\n.K.#B", "sokoban": "P....\n.C...\n..#T.\n....."}
    level, played = Level.parse(starts[game], game) if game in starts else env.level, []
    for action in range(env.action_space.n):
        env.reset(options={"level": level})
        played.append(env.step(action)[1])
    assert edit_rewards(level.tiles[None], Brief(game)).ravel().tolist() == played


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ENVS)
def test_environments_pass_gymnasiums_checks_and_match_the_vector_one(name, rng):
    single, vector = gymnasium.make(name), gymnasium.make_vec(name, 1)
    check_env(single.unwrapped, skip_render_check=True)
    assert np.array_equal(single.reset(seed=3)[0], vector.reset(seed=3)[0][0])
    while True:
        action = rng.integers(single.action_space.n)
        one, many = single.step(action), vector.step([action])
        assert all(np.array_equal(a, b[0]) for a, b in zip(one[:4], many[:4], strict=True))
        if one[2] or one[3]:
            break
    assert [part[0] for part in vector.step([0])[1:4]] == [0, False, False]
    assert vector.boards.steps[0] == 0


@pytest.mark.parametrize(
    ("edits", "sentence", "cells"),
    [
        ([(0, 8, "key")], "There are 2 keys; a level needs exactly 1.", [(0, 8), (4, 1)]),
        ([(0, 0, "empty")], "There are no players; a level needs exactly 1.", []),
        ([(4, 9, "empty")], "There is 1 enemy; a level needs 2 to 5.", [(6, 5)]),
        ([(5, 10, "wall")], "There are 2 separate areas; a level needs exactly 1.", [(6, 10)]),
        ([(0, 2, "bat")], "The nearest enemy is 2 steps from the player; a level needs at least 4.", [(0, 2)]),
        ([(5, 0, "wall")], "The door is walled in.", [(6, 0)]),
    ],
)
def test_problems_are_sentences_with_cells(edits, sentence, cells):
    assert finished().problems() == []
    (problem,) = edited(*edits).problems()
    assert (problem, problem.cells) == (sentence, cells)


def test_the_route_is_as_long_as_the_statistic():
    cells = route(finished().tiles, GAMES["zelda"])
    assert (cells[0], cells[-1], len(cells) - 1) == ((0, 0), (6, 0), finished().stats()["path-length"])
    assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in itertools.pairwise(cells))


@pytest.mark.parametrize(("goal", "ends"), [("criteria", False), ("gym-pcgrl", True)])
def test_only_gym_pcgrls_goal_accepts_a_walled_in_door(goal, ends):
    env = gymnasium.make("whyrl/Zelda-Turtle-v0", goal=goal)
    env.reset(options={"level": edited((5, 0, "wall"))})
    assert env.step(0)[2] == ends


def test_criteria_and_weights_are_settings(zelda):
    assert finished().problems({"enemies": (3, None)}) == ["There are 2 enemies; a level needs at least 3."]
    result = whyrl.explain(zelda, [finished()], "reward-based", criteria={"enemies": (3, 5)}, weights={"enemies": 7})
    assert (result.maps.max(), result.best_tiles[0, 2, 5]) == (7, 5)
    with pytest.raises(WhyrlError, match="Did you mean 'enemies'"):
        Brief("zelda", criteria={"enemys": 2})


@pytest.mark.parametrize("game", PUBLISHED)
def test_a_window_is_a_crop_of_the_level_with_wall_around(game, rng):
    view, count = Representation(Brief(game, (4, 6)), "turtle", (5, 8)), len(GAMES[game].tiles)
    tiles, positions = rng.integers(count, size=(20, 4, 6)), rng.integers((4, 6), size=(20, 2))
    for level, (row, column), seen in zip(tiles, positions, view.observe(tiles, positions), strict=True):
        window = np.pad(level, ((2, 2), (4, 3)), constant_values=1)[row : row + 5, column : column + 8]
        assert np.array_equal(seen, [window == tile for tile in range(count)[-len(seen) :]])


def test_too_many_boards_are_refused():
    with pytest.raises(WhyrlError, match="from 1 to 217,885"):
        gymnasium.make_vec("whyrl/Zelda-Wide-v0", 217_886)


def test_a_crowded_sokoban_level_gets_an_answer(rng):
    tiles = np.zeros((64, 64), int)
    tiles[2:-2:2, 2:-2:2], tiles[3:-1:2, 3:-1:2], tiles[0, 0] = 3, 4, 2
    stats = Level("sokoban", tiles).stats()
    assert (stats["crate"], stats["sol-length"]) == (900, 0)
    assert 0 < stats["dist-win"] < 64 * 64 * 128


def test_a_repair_is_recorded_step_by_step(zelda):
    start = edited((0, 8, "key"))
    episode = whyrl.record(zelda, level=start, seed=1)
    assert (episode.levels[0], episode.levels[-1].problems()) == (start, [])
    assert len(episode.levels) == len(episode.actions) + 1 == len(episode.frames) + 1
    assert whyrl.explain(zelda, episode).maps.shape == (len(episode), 7, 11)
    env = gymnasium.make("whyrl/Zelda-Turtle-v0")
    close(zelda.predict(env.reset(options={"level": start})[0][None]), zelda.predict([start]))


def test_any_policy_can_design_levels():
    network = nn.Sequential(nn.Flatten(), nn.Linear(5 * 10 * 10, 9), nn.Softmax(1))
    name = "whyrl/Sokoban-Turtle-v0"
    episode = whyrl.record(network, env=name, steps=5)
    expected = whyrl.explain(network, episode).maps
    assert expected.shape == (5, 5, 5)
    for env in (name, gymnasium.make(name)):
        close(whyrl.explain(whyrl.load(network, env=env), episode.levels[:5], action=episode.actions).maps, expected)


def test_greedy_play_stops_at_a_loop(shared):
    episode = whyrl.record(upstream(shared), greedy=True, seed=0)
    assert "loop" in episode.outcome
    assert episode.levels[-1] in episode.levels[:-1]


def test_sizes_and_positions(shared, zelda):
    large = Level("zelda", np.zeros((20, 30), int), (0, 0))
    assert (~whyrl.explain(zelda, [large]).unseen).sum() == 8 * 12
    with pytest.raises(WhyrlError, match=r"20x30.*7x11"):
        whyrl.explain(upstream(shared, "zelda", "wide"), [large])
    with pytest.raises(WhyrlError, match="no position"):
        whyrl.explain(zelda, [finished(None)])


@pytest.mark.parametrize(
    ("tiles", "position", "message"),
    [
        ([[0, 9]], None, "Row 1, column 2"),
        ([[0], [0, 1]], None, "rectangle"),
        ([[0]], (0, 1), "position"),
        ([[0] * 129], None, "128"),
    ],
)
def test_bad_levels_are_refused(tiles, position, message):
    with pytest.raises(WhyrlError, match=message):
        Level("zelda", tiles, position)
