"""The network gets what it was trained on, or nothing."""

import ale_py
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from networks import Custom, close
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn
from worlds import Noise, box

import whyrl
from whyrl import Preprocessing, WhyrlError
from whyrl.atari.env import AtariEnv

gymnasium.register_envs(ale_py)
PIXELS = np.random.default_rng(0).integers(256, size=(3, 2, 40, 40)).astype(np.uint8)


def small(channels=2):
    return nn.Sequential(nn.Conv2d(channels, 2, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(50, 3))


def dividing(network):
    return nn.Sequential(Custom(lambda _, x: x / 255), network)


@pytest.mark.parametrize("form", [np.float32, np.int64, np.ndarray.tolist, torch.tensor, lambda x: x * 0.987])
def test_bytes_of_any_type_need_a_scale(form):
    network, x = small(), form(PIXELS)
    with pytest.raises(WhyrlError, match="scale=1/255"):
        whyrl.explain(network, x)
    close(whyrl.load(network, scale=1 / 255).predict(x), whyrl.load(dividing(network)).predict(x))


def test_so_do_bytes_without_channels_and_in_a_dict():
    network = nn.Sequential(Custom(lambda _, x: x[:, None]), small(1))
    with pytest.raises(WhyrlError, match="scale=1/255"):
        whyrl.explain(network, PIXELS[:, 0])
    pair = Custom(lambda self, x: self.eye(x["image"]) + x["speed"], eye=small())
    states = {"speed": np.full((3, 1), 200.0), "image": PIXELS}
    with pytest.raises(WhyrlError, match="scale=1/255"):
        whyrl.explain(pair, states)
    close(whyrl.load(pair, scale=1 / 255).predict(states), whyrl.load(pair.eye).predict(PIXELS / 255) + 200)


def test_pixels_are_not_divided_twice():
    network = dividing(small())
    with pytest.raises(WhyrlError, match="between 0 and 1"):
        whyrl.explain(network, PIXELS / 255)
    with pytest.raises(WhyrlError, match="Leave the scale out"):
        whyrl.explain(whyrl.load(network, scale=1 / 255), PIXELS)
    adapting = nn.Sequential(Custom(lambda _, x: x / 255 if x.max() > 1 else x), network[1])
    close(whyrl.load(adapting).predict(PIXELS / 255), whyrl.load(network).predict(PIXELS))


def test_baselines_agents_that_did_divide_twice_still_can(shared):
    agent, x = whyrl.load(shared / "atari/baselines_dueling"), np.full((1, 4, 84, 84), 200, np.uint8)
    close(whyrl.load(agent.network, scale=1 / 255).predict(x), agent.network(torch.tensor(x) / 255))


def test_a_game_that_starts_black_is_checked_once_it_shows_something():
    class Dawn(Noise):
        def reset(self, **given):
            return super().reset(**given)[0] * 0, {}

    with pytest.raises(WhyrlError, match="scale=1/255"):
        whyrl.record(small(), env=Dawn(spaces.Box(0, 255, (2, 40, 40), np.uint8), spaces.Discrete(3)), steps=3)


def test_floats_after_a_reset_of_integers_stay_floats():
    class Whole(Noise):
        def reset(self, **given):
            super().reset(**given)
            return np.array([0, 0, 1]), {}

    observations = whyrl.record(nn.Linear(3, 2), env=Whole(box(3), spaces.Discrete(2)), steps=5).observations
    assert (observations[0].tolist(), (observations[1:] % 1 > 0).all()) == ([0, 0, 1], True)


def test_a_lost_life_starts_again_as_in_training():
    theirs = make_atari_env("BreakoutNoFrameskip-v4", wrapper_kwargs={"noop_max": 0})
    theirs = VecFrameStack(theirs, 4)
    ours = AtariEnv("breakout", Preprocessing(max_noops=0, start_actions=(1, 2), zero_start=True))
    seen, lives, over = [(ours.reset()[0], theirs.reset()[0])], set(), False
    while not over:
        observation, _, over, _, info = ours.step(0)
        seen.append((observation, theirs.step([0])[0][0]))
        lives.add(info["lives"])
        assert len(seen) < 200
    assert lives == {0, 1, 2, 3, 4, 5}
    assert all(np.array_equal(own, other.transpose(2, 0, 1)) for own, other in seen[:-1])


def test_the_command_sets_the_pace(command):
    code, _ = command("explain", "enduro", "--skip", "4x4", "--sticky", 0.25, "--steps", 1, "-m", "z+", "-o", "a.npz")
    settings = whyrl.Episode.load("a.npz").preprocessing
    assert (code, settings.skip, settings.gap, settings.sticky) == (0, 16, 4, 0.25)
    assert "18 actions" in command("explain", "enduro", "--full-actions")[1]


def test_bare_screens_get_the_games_action_names(enduro, drive):
    assert enduro.meet(drive.observations[:1])[0].actions.names == tuple(drive.action_names)


def test_another_game_or_pace_is_refused(enduro):
    with pytest.raises(WhyrlError, match="of ms_pacman, but enduro plays enduro"):
        whyrl.explain(enduro, whyrl.record("mspacman", steps=1))
    hurried = whyrl.load("enduro", preprocessing=Preprocessing(skip=1))
    with pytest.raises(WhyrlError, match="1 frames to a step"):
        whyrl.explain(enduro, whyrl.record(hurried, steps=1))


@pytest.mark.parametrize("game", ["combat", "joust", "maze_craze", "warlords"])
def test_games_for_two_are_refused(enduro, game):
    with pytest.raises(WhyrlError, match="two players"):
        whyrl.record(enduro, env=game)


def test_a_lazy_layer_that_never_ran_is_refused():
    with pytest.raises(WhyrlError, match="lazy"):
        whyrl.load(nn.LazyLinear(2))
