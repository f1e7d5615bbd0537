"""Explanations in TensorBoard, as Stable-Baselines3 trains."""

import io
import random

import numpy as np
import pytest
import torch
from PIL import Image
from showing import story_of
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import whyrl
from whyrl.show.pictures import picture
from whyrl.train.callback import ExplainCallback

RECIPES = {
    "ppo": (PPO, "CartPole-v1", {"n_steps": 32}),
    "dqn": (DQN, "CartPole-v1", {"buffer_size": 200, "learning_starts": 20}),
    "sac": (SAC, "Pendulum-v1", {"buffer_size": 200, "train_freq": 16}),
}


def small_model(name, **more):
    algorithm, env, settings = RECIPES[name]
    vector = VecNormalize(make_vec_env(env, 2))
    return algorithm("MlpPolicy", vector, policy_kwargs={"net_arch": [8]}, seed=0, **settings, **more)


def states_for(model):
    return np.random.default_rng(0).normal(size=(9, *model.observation_space.shape)).astype(np.float32)


def noisy(agent, states, actions):
    return np.random.random(states.shape) + random.random() + torch.rand(1).item()


@pytest.mark.parametrize("name", RECIPES)
def test_training_is_the_same_bit_for_bit(name, tmp_path):
    plain = small_model(name).learn(128)
    model = small_model(name, tensorboard_log=tmp_path)
    states = states_for(model)
    # Two states are too few to say what is usual, so the first callback also plays.
    model.learn(
        128, [ExplainCallback(states[:2], every=70, shown=1), ExplainCallback(states, noisy, every=50, shown=1)]
    )
    assert all(map(torch.equal, plain.policy.state_dict().values(), model.policy.state_dict().values()))
    assert np.array_equal(plain._last_obs, model._last_obs)
    assert plain.policy.training == model.policy.training


def test_the_log_holds_pictures_and_shares_of_the_agent_at_that_time(tmp_path):
    model = small_model("ppo", tensorboard_log=tmp_path)
    states = states_for(model)
    model.learn(128, ExplainCallback(states, every=50, shown=2))
    log = EventAccumulator(str(tmp_path / "PPO_1"), {"images": 0}).Reload()
    assert log.Tags()["images"] == ["whyrl shapley/state 0", "whyrl shapley/state 8"]
    images, last = log.Images("whyrl shapley/state 8"), whyrl.explain(model, states)
    assert [image.step for image in images] == [0, 50, 100, 128]
    assert np.array_equal(Image.open(io.BytesIO(images[-1].encoded_image_string)), picture(story_of(last), 8))
    for feature, total in last.totals.items():
        share = log.Scalars(f"whyrl shapley/{feature}")[-1].value
        assert share == pytest.approx(total / sum(last.totals.values()), rel=1e-5)


def test_a_model_without_a_log_is_refused_before_it_trains():
    model = small_model("dqn")
    with pytest.raises(whyrl.WhyrlError, match="tensorboard_log="):
        model.learn(128, ExplainCallback(states_for(model)))
    assert model.num_timesteps == 0
