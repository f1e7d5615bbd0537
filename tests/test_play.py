"""Atari preprocessing against the wrappers that agents were trained with, and `record`."""

import gc
import weakref

import ale_py
import cv2
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from stable_baselines3.common import atari_wrappers
from torch import nn

import whyrl
from whyrl import Preprocessing, WhyrlError
from whyrl.atari.env import AtariEnv
from whyrl.atari.games import find_game
from whyrl.loaders.bundled import BUNDLED, bundled_path
from whyrl.play.emulator import kept
from whyrl.train import scores

gymnasium.register_envs(ale_py)


def raw(game="SpaceInvaders"):
    return gymnasium.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0)


def sb3_style():
    env = atari_wrappers.AtariWrapper(raw(), noop_max=0, terminal_on_life_loss=False, clip_reward=False)
    return wrappers.FrameStackObservation(wrappers.ReshapeObservation(env, (84, 84)), 4, padding_type="zero")


def cleanrl_style():
    env = wrappers.ResizeObservation(atari_wrappers.FireResetEnv(atari_wrappers.MaxAndSkipEnv(raw())), (84, 84))
    return wrappers.FrameStackObservation(
        wrappers.TransformObservation(
            env, lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
        ),
        4,
    )


def gymnasium_style():
    return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(raw(), noop_max=0), 4)


@pytest.mark.parametrize(
    ("theirs", "settings"),
    [
        (sb3_style, {"start_actions": (1, 2), "zero_start": True}),
        (cleanrl_style, {"pipeline": "resize-grey", "start_actions": (1, 2)}),
        (gymnasium_style, {"pipeline": "emulator-grey", "start_actions": ()}),
    ],
)
def test_preprocessing_equals_the_wrappers(rng, theirs, settings):
    envs = theirs(), AtariEnv("space_invaders", Preprocessing(max_noops=0, **settings))
    assert np.array_equal(*(env.reset(seed=0)[0] for env in envs))
    for action in rng.integers(6, size=80):
        (a, a_reward, *_), (b, b_reward, *_) = (env.step(action) for env in envs)
        assert np.array_equal(a, b)
        assert a_reward == b_reward


def test_names_pick_the_game_and_never_the_frame_skip(enduro, drive):
    assert {find_game(name) for name in ("space_invaders", "SpaceInvaders-v4", "ale_py:ALE/SpaceInvaders-v5")} == {
        "space_invaders"
    }
    for name in ("ALE/Enduro-v5", "EnduroNoFrameskip-v4", "EnduroDeterministic-v4"):
        assert np.array_equal(whyrl.record(enduro, env=name, steps=20).observations, drive.observations[:20])


def test_frames_are_what_the_agent_saw(drive):
    assert (drive.frames.shape, drive.frames.dtype) == ((70, 210, 160, 3), np.uint8)
    small = [
        cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (84, 84), interpolation=cv2.INTER_AREA)
        for frame in drive.frames
    ]
    assert np.abs(np.array(small, int) - drive.observations[:, -1]).mean() < 0.5


def test_snapshots_last_as_long_as_their_episode(enduro):
    episode = whyrl.record(enduro, steps=6, seed=11)
    snapshots, result = weakref.ref(kept[-1]), whyrl.explain(enduro, episode[2:], "contrast")
    del episode
    assert snapshots() in kept
    del result
    gc.collect()
    assert snapshots() is None


def test_seeds_and_whole_games():
    agent = whyrl.load(nn.Linear(4, 2), env="CartPole-v1", outputs="logits")
    first, again, other = (whyrl.record(agent, seed=seed, frames=False) for seed in (1, 1, 2))
    assert np.array_equal(first.observations, again.observations)
    assert not np.array_equal(first.observations[:5], other.observations[:5])
    assert first.ends.tolist() == [False] * (len(first) - 1) + [True]
    long = whyrl.record(agent, env=lambda: gymnasium.make("CartPole-v1"), steps=300)
    assert (len(long), long.action_names) == (300, ["push left", "push right"])
    assert long.ends.sum() > 1
    assert (long.actions != agent.predict(long).argmax(1)).any()
    greedy = whyrl.record(agent, steps=50, greedy=True, frames=False)
    assert np.array_equal(greedy.actions, agent.predict(greedy).argmax(1))


class Homemade(gymnasium.Env):
    """With attributes whose names whyrl's own environment also has, and no lives after a reset."""

    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (4,)), gymnasium.spaces.Discrete(2)

    def __init__(self):
        self.game, self.extras, self.preprocessing = object(), {}, abs

    def reset(self, *, seed=None, options=None):
        self.lives = 3
        return np.zeros(4), {}

    def step(self, action):
        self.lives -= 0.5
        return np.zeros(4), 0, self.lives == 1, False, {"lives": int(np.ceil(self.lives))}


def test_a_homemade_environment_plays_also_under_an_id(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Homemade-v0", gymnasium.envs.registration.EnvSpec("Homemade-v0", Homemade))
    for env, name in ((Homemade, "Homemade"), ("Homemade-v0", "Homemade-v0")):
        episode = whyrl.record(nn.Linear(4, 2), env=env, steps=9)
        assert (episode.env, episode.frames, episode.lives.tolist()) == (name, None, [3, 3, 2, 2, 3, 3, 2, 2, 3])


def test_a_factory_that_needs_a_render_mode_is_always_given_one():
    modes = []

    def make(render_mode):
        modes.append(render_mode)
        return Homemade()

    for frames in (True, False):
        whyrl.record(nn.Linear(4, 2), env=make, steps=1, frames=frames)
    assert modes == ["rgb_array", None]


@pytest.mark.parametrize(
    ("drawn", "shade"),
    [(None, None), (np.full((5, 6, 4), 51, np.uint8), 51), (np.full((5, 6, 3), 0.2), 51), (np.full((5, 6), 51), 51)],
)
def test_frames_as_environments_really_draw_them(drawn, shade):
    env = Homemade()
    env.render_mode, env.render = "rgb_array", lambda: drawn
    frames = whyrl.record(nn.Linear(4, 2), env=env, steps=2).frames
    assert frames is None if shade is None else np.array_equal(frames, np.full((2, 5, 6, 3), shade))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "pong"}, "6 actions, but enduro has 9"),
        ({"env": "endurro"}, "Did you mean 'enduro'"),
        ({"env": "Pendulum-v1"}, "right game"),
        ({"env": "Blackjack-v1"}, "tuple observations"),
        ({"env": lambda: raw("Enduro")}, r"takes \(4, 84, 84\)"),
        ({"env": "zelda-turtle"}, "right game"),
        ({"steps": 100_001}, "100,000"),
        ({"steps": 0}, "from 1"),
    ],
)
def test_what_cannot_be_played_is_refused(enduro, options, message):
    with pytest.raises(WhyrlError, match=message):
        whyrl.record(enduro, **options)


@pytest.mark.parametrize(("name", "target"), [("enduro", 860), ("spaceinvaders", 700), ("mspacman", 2000)])
def test_bundled_agents_play_well(name, target):
    agent = whyrl.load(name)
    own, random = (whyrl.record(agent, steps=900, frames=False, epsilon=e).rewards.sum() for e in (None, 1))
    assert own > 1.5 * random + 50
    assert agent.metadata["score"]["mean"] >= target
    assert {type(m) for m in agent.network.modules() if type(m).__module__.endswith("activation")} == {torch.nn.ReLU}
    assert {
        "architecture",
        "environment",
        "preprocessing",
        "command",
        "score",
        "format_version",
    } <= agent.metadata.keys()


def test_the_bundled_generator_finishes_its_levels(zelda):
    assert scores.measure(zelda, 100)["success"] >= 0.85


def test_bundled_agents_are_small():
    assert sum(bundled_path(name).stat().st_size for name in BUNDLED) < 15_000_000
