"""Modules as other libraries and people write them: what they take, and what they return."""

from contextlib import suppress

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from gymnasium import spaces
from networks import Custom, close, states
from torch import distributions as D
from torch import nn
from worlds import Noise, box

import whyrl
from whyrl import WhyrlError

X = states(6, (3,), low=-2)
T = torch.tensor(X)


def returning(form):
    """A module that gives `form` its six outputs, and those outputs."""
    module = Custom(lambda self, x: form(self.net(x)), net=nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 6)))
    return module, module.net(T).detach()


def accounted_for(agent, given=X):
    """LRP needs the network's explicit graph."""
    result = whyrl.explain(agent, given, "z+")
    assert result.maps.any()
    return result


def halves(y):
    return torch.cat([y[:, :2].softmax(1), y[:, 2:].softmax(1)], 1)


def switches(y):
    return torch.stack([1 - y.sigmoid(), y.sigmoid()], 2).flatten(1)


def squashed(y):
    return D.TransformedDistribution(D.Normal(y, 1), [D.TanhTransform(), D.AffineTransform(1, 2)])


@pytest.mark.parametrize(
    ("form", "expected", "word"),
    [
        (lambda y: D.Categorical(logits=y), lambda y: y.softmax(1), "chance"),
        (lambda y: (D.Categorical(y.softmax(1)), y[:, :1]), lambda y: y.softmax(1), "chance"),
        (lambda y: D.Categorical(logits=y).logits, lambda y: y.softmax(1), "chance"),
        (lambda y: y.softmax(1).log(), lambda y: y.softmax(1), "chance"),
        (lambda y: y.softmax(1) + 1e-8, lambda y: y.softmax(1), "chance"),
        (lambda y: [D.Categorical(logits=y[:, :2]), D.Categorical(logits=y[:, 2:])], halves, "chance"),
        (lambda y: (y[:, :2].softmax(1), y[:, 2:].softmax(1)), halves, "chance"),
        (lambda y: D.Bernoulli(logits=y), switches, "chance"),
        (lambda y: D.Independent(D.Normal(y, 1), 1), lambda y: y, "setting"),
        (squashed, lambda y: 1 + 2 * y.tanh(), "setting"),
        (lambda y: ((y[:, :3], y[:, 3:].exp()), None), lambda y: y[:, :3], "setting"),
        (lambda y: (y, None), lambda y: y, "score"),
    ],
)
def test_what_a_module_returns_says_what_it_is(form, expected, word):
    module, y = returning(form)
    result = accounted_for(agent := whyrl.load(module))
    assert not agent.meet(X)[0].graph.branches
    close(result.outputs, expected(y))
    assert result.action_space.output_word == word


@pytest.mark.parametrize(
    ("form", "space", "outputs", "expected"),
    [
        (lambda y: y, spaces.MultiBinary(6), "logits", switches),
        (torch.sigmoid, spaces.MultiBinary(6), "probabilities", switches),
        (halves, spaces.MultiDiscrete([2, 4]), None, halves),
        (lambda y: y.split([2, 4], 1), spaces.MultiDiscrete([2, 4]), "logits", halves),
        (lambda y: y, None, "logits:2,4", halves),
        (lambda y: y.split(3, 1), spaces.Box(-9, 9, (3,)), None, lambda y: y[:, :3]),
    ],
)
def test_the_environment_or_the_user_says_the_rest(form, space, outputs, expected):
    module, y = returning(form)
    agent = whyrl.load(module, env=space and Noise(box(3), space), outputs=outputs)
    close(accounted_for(agent).outputs, expected(y))
    if space:
        whyrl.record(agent, steps=3)
        assert all(action in space for action in agent.env.given)


def test_a_deviation_is_not_taken_for_a_value():
    def pair(**heads):
        module = Custom(lambda self, x: tuple(head(x) for head in self.children()), **heads)
        return whyrl.load(module, outputs="actions").meet(X)[0].graph.value

    assert pair(mean=nn.Linear(3, 1), log_std=nn.Linear(3, 1)) is None
    assert pair(mean=nn.Linear(3, 1), critic=nn.Linear(3, 1)) is not None


@pytest.mark.parametrize(
    ("form", "outputs", "message"),
    [
        (lambda y: y.split(3, 1), None, 'rows of 3, 3 numbers.*outputs="logits"'),
        (lambda y: y.split([2, 4], 1), "actions", "returns only its actions"),
        (lambda y: (D.Normal(y, 1), D.Categorical(logits=y)), None, "mixture"),
        (lambda y: y.view(1, 2, 3), None, r"returned \(1, 2, 3\)"),
        (lambda y: y, "logits:2,2", "6 numbers, which do not fit choices among 2, 2"),
    ],
)
def test_what_cannot_be_known_is_refused(form, outputs, message):
    with pytest.raises(WhyrlError, match=message):
        whyrl.load(Custom(lambda self, x: form(self.net(x)), net=nn.Linear(3, 6)), outputs=outputs).predict(X)


def test_a_distribution_beside_a_memory():
    class Policy(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.actor, self.critic = nn.GRUCell(3, 8), nn.Linear(8, 4), nn.Linear(8, 1)

        def forward(self, x, memory):
            memory = self.cell(x, memory)
            return D.Categorical(logits=self.actor(memory)), self.critic(memory), memory

    policy, memory, expected = Policy(), None, []
    for x in T:
        distribution, _, memory = policy(x[None], memory)
        expected.append(distribution.probs[0].detach())
    close(accounted_for(whyrl.load(policy), whyrl.Episode(X)).outputs, expected)


@pytest.mark.parametrize(
    ("make", "form"),
    [
        (lambda: nn.Embedding(16, 4), lambda s: s),
        (lambda: Custom(lambda self, s: self.f(F.one_hot(s.long(), 16).float()), f=nn.Linear(16, 4)), lambda s: s),
        (lambda: nn.Linear(16, 4), lambda s: F.one_hot(s, 16).float()),
        (lambda: nn.Sequential(nn.Flatten(), nn.Linear(1, 4)), lambda s: s[:, None].float()),
    ],
)
def test_a_discrete_state_reaches_a_module_as_it_wants_it(make, form):
    agent = whyrl.load(module := make(), env="FrozenLake-v1")
    episode = whyrl.record(agent, steps=20, epsilon=1, frames=False)
    result = whyrl.explain(agent, episode)
    close(result.outputs, module(form(torch.tensor(episode.observations))).detach())
    assert result.maps.any()
    with suppress(WhyrlError):
        assert whyrl.explain(agent, episode, "gradient").maps.any()


def test_silu_that_is_spelt_out_is_silu():
    first, last = nn.Linear(3, 8), nn.Linear(8, 2)
    spelt, own = (nn.Sequential(first, middle, last) for middle in (Custom(lambda _, x: x * x.sigmoid()), nn.SiLU()))
    close(accounted_for(spelt).maps, accounted_for(own).maps)


def test_an_agent_is_given_back():
    agent = whyrl.load(nn.Linear(3, 1), normalization={"mean": [1, 2, 3], "var": [4, 4, 4]})
    swinging = whyrl.load(agent, env="Pendulum-v1")
    assert (whyrl.load(agent) is agent, agent.env, swinging.env) == (True, None, "Pendulum-v1")
    close(swinging.predict(X), agent.predict(X))
    with pytest.raises(WhyrlError, match="already normalises"):
        whyrl.load(agent, normalization=False)


def test_torchrl_actors():
    from tensordict import TensorDict
    from tensordict.nn import NormalParamExtractor, TensorDictModule
    from torchrl import modules as rl
    from torchrl.data import Categorical, OneHot
    from torchrl.envs.utils import ExplorationType, set_exploration_type

    def writing(*keys, last=()):
        return TensorDictModule(nn.Sequential(nn.Linear(3, 4), *last), ["observation"], list(keys))

    gaussian = writing("loc", "scale", last=[NormalParamExtractor()])
    bounded = {"distribution_class": rl.TanhNormal, "distribution_kwargs": {"low": -1.0, "high": 3.0}}
    atoms = nn.Sequential(nn.Linear(3, 20), nn.Unflatten(-1, (5, 4)))
    for actor, key in (
        (rl.QValueActor(nn.Linear(3, 4), spec=Categorical(4)), "action"),
        (rl.DistributionalQValueActor(atoms, torch.linspace(-1, 3, 5), spec=OneHot(4)), "one-hot"),
        (rl.ProbabilisticActor(writing("logits"), ["logits"], distribution_class=D.Categorical), "action"),
        (rl.ProbabilisticActor(gaussian, ["loc", "scale"], **bounded), "action"),
        (rl.Actor(nn.Linear(3, 2)), "action"),
    ):
        with set_exploration_type(ExplorationType.DETERMINISTIC), torch.no_grad():
            actions = actor(TensorDict({"observation": T}, [len(T)]))["action"]
        close(accounted_for(whyrl.load(actor)).actions, actions.long().argmax(1) if key == "one-hot" else actions)


def test_tianshou_networks_and_policies():
    from tianshou.algorithm.modelfree import c51, ddpg, dqn, reinforce, sac
    from tianshou.data import Batch
    from tianshou.utils.net import common, continuous, discrete

    def net(actions=0, **more):
        return common.Net(state_shape=3, action_shape=actions, hidden_sizes=[8], **more)

    def normal(pair):
        return D.Independent(D.Normal(*pair), 1)

    plain, choices, torques = net(4), spaces.Discrete(4), spaces.Box(-1, 3, (2,))
    close(accounted_for(whyrl.load(plain)).outputs, plain(X)[0].detach())
    chooser = discrete.DiscreteActor(preprocess_net=net(), action_shape=4, softmax_output=False)
    gaussian = continuous.ContinuousActorProbabilistic(preprocess_net=net(), action_shape=2, unbounded=True)
    steady = continuous.ContinuousActorDeterministic(preprocess_net=net(), action_shape=2)
    for policy in (
        dqn.DiscreteQLearningPolicy(model=plain, action_space=choices),
        c51.C51Policy(model=net(4, num_atoms=51, softmax=True), action_space=choices),
        reinforce.DiscreteActorPolicy(actor=chooser, action_space=choices, deterministic_eval=True),
        reinforce.ProbabilisticActorPolicy(
            actor=gaussian, dist_fn=normal, action_space=torques, deterministic_eval=True
        ),
        sac.SACPolicy(actor=gaussian, action_space=torques),
        ddpg.ContinuousDeterministicPolicy(actor=steady, action_space=torques),
    ):
        close(accounted_for(whyrl.load(policy)).actions, policy.map_action(policy(Batch(obs=X, info={})).act))


def test_an_environment_from_the_users_file(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym\nfrom torch import nn\n"
        "def make(): return gym.wrappers.TransformObservation(gym.make('CartPole-v1'), lambda x: x * 0 + 7, None)\n"
        "def Net(env): return nn.Linear(env.observation_space.shape[0], env.action_space.n)\n"
    )
    torch.save(nn.Linear(4, 2).state_dict(), "a.pt")
    code, _ = command("explain", "a.pt", "--model", "mine.py:Net", "--env", "mine.py:make", "--steps", 3, "-o", "a.npz")
    assert (code, np.unique(whyrl.Episode.load("a.npz").observations).tolist()) == (0, [7])


def test_a_retired_id_names_one_that_works():
    with pytest.raises(WhyrlError, match="successor is Pendulum-v1"):
        whyrl.record(nn.Linear(3, 1), env="Pendulum-v0")


def test_shortcuts_through_the_linear_part_change_nothing():
    """Single numbers, slices, a skip around the first layer, and an entry that is held."""

    def forward(self, x):
        joined = torch.cat([x["a"] * 2 - 1, x["b"]], 1)
        hidden = self.first(joined)
        return self.last(hidden[:, :3].tanh() * x["a"][0, 1] + hidden[:, 3:] + x["b"]) + joined[:, :2].sin()

    module = Custom(forward, first=nn.Linear(6, 6), last=nn.Linear(3, 2)).requires_grad_(False)
    given = {"a": X, "b": X[::-1].copy()}

    def score(**entries):
        rows = ({name: torch.tensor(x[n : n + 1]) for name, x in (given | entries).items()} for n in range(len(X)))
        return np.array([module(row)[0, 1] for row in rows])

    along = whyrl.explain(module, given, "integrated-gradients", action=1).maps
    close(along["a"].sum(1) + along["b"].sum(1), score() - score(a=X * 0, b=X * 0))
    hidden = whyrl.explain(module, given, "occlusion", action=1).maps
    for name, x in given.items():
        close(hidden[name].T, [score() - score(**{name: x * (np.arange(3) != n)}) for n in range(3)])
