"""Checkpoints and classes in the shape that CleanRL's scripts for feature vectors give them."""

import gymnasium
import numpy as np
import pytest
import torch
from networks import close, states
from torch import nn
from torch.distributions import Categorical, Normal

import whyrl
from whyrl import WhyrlError

X = states(8, (3,), low=-2) * 3
T = torch.tensor(X)


def tower(outputs, activation, widths=None):
    first, second = widths or ((120, 84) if activation is nn.ReLU else (64, 64))
    layers = nn.Linear(3, first), activation(), nn.Linear(first, second), activation(), nn.Linear(second, outputs)
    return nn.Sequential(*layers)


class DQN(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = tower(4, nn.ReLU)

    def forward(self, x):
        return self.network(x)

    expected = forward


class C51(nn.Module):
    def __init__(self):
        super().__init__()
        self.network = tower(4 * 11, nn.ReLU)
        self.register_buffer("atoms", torch.linspace(-5, 9, 11))

    def expected(self, x):
        return self.network(x).view(len(x), 4, 11).softmax(2) @ self.atoms

    def get_action(self, x):
        return self.expected(x).argmax(1), None


class PPO(nn.Module):
    def __init__(self):
        super().__init__()
        self.critic, self.actor = tower(1, nn.Tanh), tower(4, nn.Tanh)

    def expected(self, x):
        return self.actor(x).softmax(1)

    def get_value(self, x):
        return self.critic(x)

    def get_action_and_value(self, x):
        return Categorical(logits=self.actor(x)).sample(), self.critic(x)


class ContinuousPPO(nn.Module):
    def __init__(self, envs):
        super().__init__()
        size = envs.single_action_space.shape[0]
        self.critic, self.actor_mean = tower(1, nn.Tanh), tower(size, nn.Tanh)
        self.actor_logstd = nn.Parameter(torch.zeros(1, size))
        self.actor_mean[4].weight.data *= 20

    def expected(self, x):
        return self.actor_mean(x).clamp(-2, 2)

    def get_action_and_value(self, x):
        return Normal(self.actor_mean(x), self.actor_logstd.exp()).sample(), self.critic(x)


class TD3(nn.Module):
    heads = ("fc_mu",)

    def __init__(self, env):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(env.single_observation_space.shape[0], 256), nn.Linear(256, 256)
        for name in self.heads:
            self.add_module(name, nn.Linear(256, 1))
        self.register_buffer("action_scale", torch.tensor([2.0]))
        self.register_buffer("action_bias", torch.tensor([0.0]))

    def hidden(self, x):
        return self.fc2(self.fc1(x).relu()).relu()

    def expected(self, x):
        return getattr(self, self.heads[0])(self.hidden(x)).tanh() * self.action_scale + self.action_bias

    forward = expected


class SAC(TD3):
    heads = ("fc_mean", "fc_logstd")

    def forward(self, x):
        return self.fc_mean(self.hidden(x)), self.fc_logstd(self.hidden(x))


def made(kind):
    if kind in (DQN, C51, PPO):
        return kind(), {}
    options = {"env": "Pendulum-v1", "normalization": False}
    return kind(gymnasium.make_vec("Pendulum-v1", 1)), options


@pytest.mark.parametrize("kind", [DQN, C51, PPO, ContinuousPPO, TD3, SAC])
def test_by_their_keys_by_their_class_and_live(tmp_path, kind):
    module, options = made(kind)
    torch.save(module.state_dict(), path := tmp_path / "a.cleanrl_model")
    for source, more in ((path, {}), (path, {"model": kind}), (module, {})):
        result = whyrl.explain(whyrl.load(source, **options, **more), X, "z+")
        close(result.outputs, module.expected(T).detach())
        assert result.maps.any()


@pytest.mark.parametrize("widths", [(64, 64), (256, 256)])
def test_other_widths_than_its_own_need_their_class(widths):
    module = DQN()
    module.network = tower(4, nn.ELU, widths)
    with pytest.raises(WhyrlError, match=r"not \(120, 84\).*--model FILE.py:Class"):
        whyrl.load(module.state_dict())
    close(whyrl.load(module.state_dict(), model=module).predict(X), module(T).detach())


def test_critics_that_are_saved_with_the_actor(tmp_path):
    actor = made(TD3)[0]
    sizes = {"fc1": (4, 256), "fc2": (256, 256), "fc3": (256, 1)}
    first, second = (nn.ModuleDict({name: nn.Linear(*pair) for name, pair in sizes.items()}) for _ in range(2))
    torch.save(tuple(each.state_dict() for each in (actor, first, second)), tmp_path / "td3.cleanrl_model")
    x = T.clone().requires_grad_()
    first.fc3(first.fc2(first.fc1(torch.cat([x, actor(x)], 1)).relu()).relu()).sum().backward()
    close(np.abs(whyrl.explain(tmp_path / "td3.cleanrl_model", X, "gradient", target="critic").maps), x.grad.abs())


def test_statistics_that_were_never_saved_are_asked_for(tmp_path):
    torch.save(made(ContinuousPPO)[0].state_dict(), path := tmp_path / "a.cleanrl_model")
    for env in ("Pendulum-v1", gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Pendulum-v1"))):
        with pytest.raises(WhyrlError, match="does not save its statistics"):
            whyrl.record(path, env=env, steps=1)
    assert "through it already" in whyrl.explain(path, X).episode.origin["notes"][-1]
    wrapped = gymnasium.wrappers.NormalizeObservation(gymnasium.make("Pendulum-v1"))
    assert "through it" not in str(whyrl.explain(path, whyrl.record(path, env=wrapped, steps=8)).episode.origin)
