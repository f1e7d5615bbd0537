"""Stable-Baselines3 and sb3-contrib agents, live and saved, against their own `predict`."""

import copy
import subprocess
import sys
from dataclasses import replace

import ale_py
import gymnasium
import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces
from networks import close, states
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from sb3_contrib.common.envs import InvalidActionEnvDiscrete, InvalidActionEnvMultiBinary, InvalidActionEnvMultiDiscrete
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize
from torch import nn

import whyrl
from whyrl import WhyrlError

gymnasium.register_envs(ale_py)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

VECTOR, PICTURE = spaces.Box(-2, 2, (5,)), spaces.Box(0, 255, (36, 36, 3), np.uint8)
PARTS = spaces.Dict([("z", VECTOR), ("picture", PICTURE), ("code", spaces.Discrete(3))])
CHOICE, TORQUES = spaces.Discrete(3), spaces.Box(np.float32([-1, 0, -0.1]), np.float32([3, 0.2, 0.1]))
SMALL = {"net_arch": [8, 8]}


class Noise(gymnasium.Env):
    """Random observations, in games of five steps. It keeps the actions that it is sent."""

    def __init__(self, observed, acted):
        self.observation_space, self.action_space, self.sent = copy.deepcopy(observed), acted, []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.sent.append(action)
        return self.observation_space.sample(), 0.0, len(self.sent) % 5 == 0, False, {}


def make(algorithm, env, policy=None, settings=SMALL, **options):
    """With weights that are far from their start, as if trained."""
    kind = "MultiInput" if isinstance(env.observation_space, spaces.Dict) else "Mlp"
    policy = policy or kind + ("LstmPolicy" if algorithm is RecurrentPPO else "Policy")
    if algorithm in (DQN, QRDQN, SAC, TD3, DDPG, TQC, CrossQ):
        options["buffer_size"] = 8
    elif algorithm is not ARS:
        options["n_steps"] = 8
    model = algorithm(policy, env, policy_kwargs=copy.deepcopy(settings), seed=0, **options)
    for parameter in model.policy.parameters():
        parameter.data += torch.randn_like(parameter) / parameter[0].numel() ** 0.5 / 2
    return model


def both(model, folder):
    model.save(folder / "model.zip")
    return model, folder / "model.zip"


def their_value(model, observations):
    policy, x = model.policy, model.policy.obs_to_tensor(observations)[0]
    if hasattr(policy, "predict_values"):
        return policy.predict_values(x)[:, 0]
    values = policy.critic(x, policy._predict(x, deterministic=True))
    if isinstance(model, TQC):
        return values.mean((1, 2))
    return torch.cat(values, 1).amin(1) if isinstance(model, SAC) else values[0][:, 0]


def total(result):
    maps = result.maps.values() if isinstance(result.maps, dict) else [result.maps]
    return sum(each.reshape(len(each), -1).sum(1) for each in maps) + result.unassigned


@pytest.mark.parametrize(
    ("algorithm", "observed", "acted", "options"),
    [
        (DQN, VECTOR, CHOICE, {"settings": {"net_arch": [7, 6, 5], "activation_fn": nn.ELU}}),
        (DQN, PICTURE, CHOICE, {"policy": "CnnPolicy", "settings": {"normalize_images": False}}),
        (DQN, spaces.Discrete(6), spaces.Discrete(3, start=1), {}),
        (QRDQN, PARTS, CHOICE, {"settings": {"n_quantiles": 7}}),
        (PPO, PICTURE, CHOICE, {"policy": "CnnPolicy", "settings": {}}),
        (PPO, spaces.Box(0, 255, (10, 10, 4), np.uint8), CHOICE, {}),
        (PPO, spaces.Box(0, 1, (10, 10, 4)), TORQUES, {}),
        (PPO, spaces.MultiDiscrete([3, 4]), spaces.MultiDiscrete([2, 4, 3]), {}),
        (PPO, spaces.MultiBinary(6), spaces.MultiBinary(4), {}),
        (PPO, VECTOR, TORQUES, {"use_sde": True, "settings": {"squash_output": True}}),
        (A2C, PARTS, TORQUES, {"settings": {"net_arch": {"pi": [5], "vf": [6, 4]}, "share_features_extractor": False}}),
        (TRPO, spaces.Box(-1, 1, (5, 5)), spaces.Box(-0.3, 0.3, (2, 2)), {}),
        (ARS, VECTOR, TORQUES, {}),
        (ARS, VECTOR, TORQUES, {"policy": "LinearPolicy", "settings": {}}),
        (ARS, VECTOR, CHOICE, {}),
        (SAC, PARTS, TORQUES, {}),
        (SAC, VECTOR, TORQUES, {"use_sde": True, "settings": {**SMALL, "clip_mean": 0.3, "n_critics": 3}}),
        (TD3, spaces.Discrete(6), TORQUES, {}),
        (DDPG, VECTOR, TORQUES, {}),
        (TQC, VECTOR, TORQUES, {}),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_every_algorithm_acts_as_its_library_does(tmp_path, algorithm, observed, acted, options):
    model = make(algorithm, Noise(observed, acted), **options)
    for source in both(model, tmp_path):
        env, agent = Noise(observed, acted), whyrl.load(source)
        episode = whyrl.record(agent, env=env, steps=6, greedy=True)
        close(np.array(env.sent, float), model.predict(episode.observations, deterministic=True)[0], 1e-4)
        close(agent.predict(episode.observations), agent.predict(episode))
        if isinstance(acted, spaces.Box):
            close(total(whyrl.explain(agent, episode, "z+", component=0)), agent.predict(episode)[:, 0], 1e-3)
        if algorithm not in (DQN, QRDQN, ARS):
            critic = whyrl.explain(agent, episode, "z+", target="critic")
            close(total(critic), their_value(model, episode.observations).detach(), 1e-3)


def test_predictions_are_their_values_and_probabilities(tmp_path):
    x = states(4, (5,), low=-1)
    for model, theirs in (
        (make(QRDQN, Noise(VECTOR, CHOICE)), lambda policy, x: policy.quantile_net(x).mean(1)),
        (make(PPO, Noise(VECTOR, CHOICE)), lambda policy, x: policy.get_distribution(x).distribution.probs),
    ):
        for source in (*both(model, tmp_path), model.policy):
            close(whyrl.load(source).predict(x), theirs(model.policy, torch.tensor(x)).detach(), 1e-5)


def test_a_policy_that_cannot_be_rebuilt_works_live(tmp_path):
    model, x = make(CrossQ, Noise(VECTOR, TORQUES)), states(4, (5,), low=-1)
    with pytest.raises(WhyrlError, match="live model"):
        whyrl.load(both(model, tmp_path)[1])
    close(whyrl.load(model).predict(x), model.predict(x, deterministic=True)[0], 1e-4)


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: InvalidActionEnvDiscrete(6, n_invalid_actions=3),
        lambda: InvalidActionEnvMultiDiscrete([3, 4], n_invalid_actions=2),
        lambda: InvalidActionEnvMultiBinary(4, n_invalid_actions=2),
    ],
)
def test_masks(tmp_path, make_env):
    model = make(MaskablePPO, make_env())
    for source in both(model, tmp_path):
        episode = whyrl.record(source, env=make_env, steps=12, greedy=True)
        theirs = model.predict(episode.observations, action_masks=episode.masks, deterministic=True)[0]
        assert np.array_equal(episode.actions, theirs)
        assert not whyrl.load(source).predict(episode)[~episode.masks].any()
        with pytest.raises(WhyrlError, match="masks"):
            whyrl.explain(source, episode.observations)


@pytest.mark.parametrize(
    ("observed", "settings"),
    [
        (VECTOR, {"n_lstm_layers": 2}),
        (VECTOR, {"shared_lstm": True, "enable_critic_lstm": False}),
        (spaces.Dict(a=VECTOR, b=CHOICE), {"enable_critic_lstm": False}),
    ],
)
def test_memory(tmp_path, observed, settings):
    model = make(RecurrentPPO, Noise(observed, TORQUES), settings={**SMALL, "lstm_hidden_size": 6, **settings})
    for source in both(model, tmp_path):
        episode = whyrl.record(source, env=Noise(observed, TORQUES), steps=8)
        values, state = total(whyrl.explain(source, episode, "z+", target="critic")), model._last_lstm_states
        for step in range(8):
            x = model.policy.obs_to_tensor(episode[step : step + 1].observations)[0]
            action, value, _, state = model.policy(x, state, torch.tensor([float(step % 5 == 0)]), deterministic=True)
            close(episode.actions[step], action.detach()[0].numpy().clip(TORQUES.low, TORQUES.high), 1e-4)
            close(values[step], value.item(), 1e-3)


class Doubling(BaseFeaturesExtractor):
    def __init__(self, space, width):
        super().__init__(space, width)
        self.layer = nn.Linear(space.shape[0], width)

    def forward(self, x):
        return 2 * self.layer(x).relu()


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_custom_extractor_comes_from_the_users_class(tmp_path, algorithm):
    settings = {**SMALL, "features_extractor_class": Doubling, "features_extractor_kwargs": {"width": 7}}
    model, x = make(algorithm, Noise(VECTOR, TORQUES), settings=settings), states(3, (5,))
    file = both(model, tmp_path)[1]
    with pytest.raises(WhyrlError, match=r"--model FILE\.py:Doubling"):
        whyrl.load(file)
    for agent in (whyrl.load(model), whyrl.load(file, model=Doubling), whyrl.load(file, model=Doubling(VECTOR, 7))):
        close(agent.predict(x), model.predict(x, deterministic=True)[0], 1e-5)


def their_actions(model, vector, steps):
    """The library's own loop, with frozen statistics."""
    if (normaliser := model.get_vec_normalize_env()) is not None:
        normaliser.training = False
    vector.seed(0)
    observations, actions = vector.reset(), []
    for _ in range(steps):
        actions.append(model.predict(observations, deterministic=True)[0])
        observations = vector.step(actions[-1])[0]
    return np.array(actions)[:, 0]


def trained(vector):
    return make(PPO, vector).learn(16)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda vector: VecNormalize(vector, clip_obs=1.5),
        lambda vector: VecFrameStack(VecNormalize(vector), 3),
        lambda vector: VecNormalize(VecFrameStack(vector, 3)),
    ],
    ids=["normalised", "then stacked", "stacked first"],
)
def test_stacking_and_normalising_in_either_order(tmp_path, wrap):
    vector = wrap(make_vec_env("Pendulum-v1", wrapper_class=TimeFeatureWrapper))
    model = trained(vector)
    file, statistics = both(model, tmp_path)[1], tmp_path / "statistics.pkl"
    model.get_vec_normalize_env().save(statistics)
    expected = their_actions(model, vector, 8)
    for agent, env in (
        (model, None),
        (model, vector),
        (whyrl.load(file, env=vector), None),
        (whyrl.load(file, normalization=statistics), vector),
        (whyrl.load(file, normalization=False), vector),
        (model.policy, vector),
    ):
        close(whyrl.record(agent, env=env, steps=8, frames=False).actions, expected, 1e-4)
    for source in (file, PPO.load(file)):
        with pytest.raises(WhyrlError, match="VecNormalize"):
            whyrl.load(source)


def zoo_run(folder, config, model):
    """As the RL Zoo lays out a run."""
    (folder / "Pendulum-v1").mkdir(parents=True)
    listed = yaml.dump([[list(pair) for pair in config.items()]])
    (folder / "Pendulum-v1/config.yml").write_text(f"!!python/object/apply:collections.OrderedDict\n{listed}")
    model.get_vec_normalize_env().save(folder / "Pendulum-v1/vecnormalize.pkl")
    for name in ("Pendulum-v1", "best_model", "rl_model_16_steps"):
        model.save(folder / name)


def test_a_zoo_folder_needs_no_options(tmp_path):
    vector = VecFrameStack(VecNormalize(make_vec_env("Pendulum-v1", wrapper_class=TimeFeatureWrapper)), 2)
    model, run = make(SAC, vector), tmp_path / "Pendulum-v1_1"
    vector.reset()
    config = {"normalize": True, "frame_stack": 2, "env_wrapper": "sb3_contrib.common.wrappers.TimeFeatureWrapper"}
    zoo_run(run, config, model)
    expected = their_actions(model, vector, 8)
    for source in (run, *run.glob("*.zip")):
        close(whyrl.record(source, steps=8, frames=False).actions, expected, 1e-4)
    raw = whyrl.record(run, steps=8, frames=False).observations
    close(whyrl.load(run, normalization=False).predict(raw), model.predict(raw, deterministic=True)[0], 1e-4)
    (run / "Pendulum-v1/vecnormalize.pkl").unlink()
    with pytest.raises(WhyrlError, match="VecNormalize"):
        whyrl.load(run)


def test_a_zoo_folder_names_no_code_to_run(tmp_path):
    run = tmp_path / "Pendulum-v1_1"
    zoo_run(
        run, {"normalize": True, "env_wrapper": ["this.Wrapper"]}, trained(VecNormalize(make_vec_env("Pendulum-v1")))
    )
    with pytest.raises(WhyrlError, match=r"Wrapper, which whyrl cannot rebuild.*FILE\.py:make"):
        whyrl.record(run)
    (run / "Pendulum-v1/args.yml").write_text("env: this:Pendulum-v1")
    assert whyrl.load(run).env is None
    assert "this" not in sys.modules


class Halving(VecEnvWrapper):
    def reset(self):
        return self.venv.reset() / 2

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations / 2, *rest


def test_a_wrapper_of_the_users_own_is_never_left_out():
    vector = Halving(VecNormalize(make_vec_env("Pendulum-v1", n_envs=2)))
    model = trained(vector)
    with pytest.raises(WhyrlError, match=r"Halving.*env=model.get_env\(\)"):
        whyrl.record(model, env="Pendulum-v1")
    expected = their_actions(model, vector, 8)
    close(whyrl.record(model, env=model.get_env(), steps=8, frames=False).actions, expected, 1e-4)


def test_a_plain_wrapper_may_change_observations_too():
    class Mirror(gymnasium.Wrapper):
        def step(self, action):
            observation, *rest = self.env.step(action)
            return -observation, *rest

    class Stingy(gymnasium.RewardWrapper):
        def reward(self, reward):
            return reward / 2

    mirrored, stingy = (make(PPO, make_vec_env("CartPole-v1", wrapper_class=kind)) for kind in (Mirror, Stingy))
    for env in ("CartPole-v1", None):
        with pytest.raises(WhyrlError, match="trained under Mirror"):
            whyrl.record(mirrored, env=env)
    for agent in (stingy, mirrored.policy):
        assert len(whyrl.record(agent, env="CartPole-v1", steps=2, frames=False)) == 2


def test_wrappers_in_other_processes_are_known_by_name():
    class Elsewhere(VecEnv):
        """As with a `SubprocVecEnv`, only questions reach its environment."""

        def __init__(self, env):
            self.get_attr = lambda name, indices=None: [getattr(env, name)]
            super().__init__(1, env.observation_space, env.action_space)

    Elsewhere.__abstractmethods__ = frozenset()
    rewards, observations = (
        make(PPO, Elsewhere(kind(gymnasium.make("CartPole-v1"), lambda x: 2 * x, *rest)))
        for kind, *rest in ([gymnasium.wrappers.TransformReward], [gymnasium.wrappers.TransformObservation, None])
    )
    assert len(whyrl.record(rewards, env="CartPole-v1", steps=2, frames=False)) == 2
    with pytest.raises(WhyrlError, match="trained under TransformObservation"):
        whyrl.record(observations, env="CartPole-v1")


def test_a_zoo_wrapper_that_keeps_the_shape_is_not_left_out(tmp_path):
    from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

    name = "MiniGrid-DistShift1-v0"  # At this width, the whole board has the shape of the agent's own view.
    env = ImgObsWrapper(FullyObsWrapper(gymnasium.make(name, width=7)))
    make(PPO, env).save(tmp_path / name)
    config = {"env_wrapper": [f"minigrid.wrappers.{kind}ObsWrapper" for kind in ("Fully", "Img")]}
    (tmp_path / name).mkdir()
    (tmp_path / name / "config.yml").write_text(yaml.dump(config | {"env_kwargs": {"width": 7}}))
    assert np.array_equal(whyrl.record(tmp_path, steps=1, frames=False).observations[0], env.reset(seed=0)[0])

    (tmp_path / name / "config.yml").write_text("a: &a [1]\nnormalize: [" + "*a, " * 17 + "]")
    with pytest.raises(WhyrlError, match="more than 16 aliases"):
        whyrl.load(tmp_path)


def test_a_live_model_brings_its_environments_settings():
    model = make(PPO, make_vec_env("Pendulum-v1", env_kwargs={"g": 2.0, "max_episode_steps": 7}))
    episode = whyrl.record(model, frames=False)
    close(episode.actions, their_actions(model, model.get_env(), 7), 1e-4)


def test_a_live_model_brings_its_atari_settings():
    def atari(stack=4, **emulator):
        vector = make_atari_env("ALE/Breakout-v5", env_kwargs=emulator, wrapper_kwargs={"noop_max": 0})
        return make(DQN, VecFrameStack(vector, stack), "CnnPolicy", {"features_extractor_kwargs": {"features_dim": 8}})

    model = atari(repeat_action_probability=0, full_action_space=True)
    agent = whyrl.load(model)
    settings = agent.preprocessing
    assert (agent.env, settings.skip, settings.sticky, settings.full_actions) == ("ALE/Breakout-v5", 16, 0, True)
    unstacked = whyrl.record(atari(stack=1), steps=1, frames=False)  # One more stack of one would fit too.
    assert unstacked.preprocessing == replace(settings, stack=1, sticky=0.25, full_actions=False)


@pytest.mark.parametrize(
    ("file", "env", "games", "least"),
    [
        ("sb3-zoo/dqn-LunarLander-v2.zip", "LunarLander-v3", 3, 100),
        ("sb3-zoo/qrdqn-CartPole-v1.zip", "CartPole-v1", 1, 500),
        ("sb3-imitation/model.zip", "CartPole-v1", 1, 500),
        ("sb3-zoo/a2c/MountainCar-v0_1", None, 3, -140),
        ("sb3-zoo/a2c/LunarLanderContinuous-v2_1", None, 2, -50),
        ("sb3-zoo/ars/CartPole-v1_1", None, 1, 500),
        ("sb3-zoo/ppo/BipedalWalker-v3_1", None, 8, 80),  # It falls in two games of five. Random play gets -100.
        ("sb3-zoo/ppo/Pendulum-v1_1", None, 3, -300),
        ("sb3-zoo/sac/Pendulum-v1_1", None, 3, -300),
        ("sb3-zoo/tqc/Pendulum-v1_1", None, 3, -300),
    ],
)
def test_other_peoples_agents_play_well(shared, file, env, games, least):
    if "Lander" in file or "Walker" in file:
        pytest.importorskip("Box2D")
    agent = whyrl.load(shared / "agents" / file, env=env)
    episodes = [whyrl.record(agent, seed=seed, greedy=True, frames=False) for seed in range(games)]
    assert np.mean([episode.rewards.sum() for episode in episodes]) >= least


def test_other_peoples_masked_recurrent_and_dict_agents_load(shared):
    masked = whyrl.record(shared / "agents/maskable/ppo_mask.zip", env=InvalidActionEnvDiscrete(4, 20, 2), greedy=True)
    assert masked.masks[range(20), masked.actions].all()
    recurrent, same = whyrl.load(shared / "agents/recurrent/ppo_recurrent.zip"), whyrl.Episode(np.ones((3, 7)))
    assert len(np.unique(recurrent.predict(same), axis=0)) == 3
    fetch = whyrl.load(shared / "agents/sb3-zoo/tqc/FetchReach-v1_1")
    assert [sensor.shape for sensor in fetch.sensors.values()] == [(3,), (3,), (11,)]
    assert fetch.sensors["observation"].names[-1] == "time left"


def test_zips_open_without_the_library(shared):
    code = "import sys, whyrl; whyrl.load('sb3-zoo/a2c/MountainCar-v0_1'); print('stable_baselines3' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=shared / "agents", text=True).strip() == "False"
