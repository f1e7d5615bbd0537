"""Every method on every kind of sensor and action."""

import dataclasses

import numpy as np
import pytest
import torch
from gymnasium import spaces
from networks import Custom, close, one_by_one, plain, states
from torch import nn
from worlds import ACTIONS, SENSORS, Masked, Noise, box, dense, played, run_by_hand

import whyrl
from whyrl import WhyrlError
from whyrl.core.batches import by_name
from whyrl.methods.table import METHODS

PAIRS = [(sensor, action) for sensor in SENSORS for action in ACTIONS]
CONVOLVED = {"grid", "image", "channels last", "dict"}
GENERAL = [name for name in METHODS if name not in ("action-based", "reward-based", "forecast", "objects")]


def explained_number(y, action, episode, lead=False):
    """As design.md defines it, for outputs `y`."""
    steps, taken = range(len(y)), torch.tensor(episode.actions)
    if action == "continuous":
        away = taken - y.detach().mean(0)
        return ((y - y.detach().mean(0)) * away / away.norm(dim=1, keepdim=True)).sum(1)
    if action == "multi-discrete":
        return y[:, :3].log_softmax(1)[steps, taken[:, 0]] + y[:, 3:].log_softmax(1)[steps, taken[:, 1]]
    allowed = torch.ones_like(y).bool() if episode.masks is None else torch.tensor(episode.masks)
    if lead:
        return y[steps, taken] - (y * allowed).sum(1) / allowed.sum(1)
    return (y.masked_fill(~allowed, -torch.inf).softmax(1) if action == "masked" else y)[steps, taken]


def total(maps):
    return sum(each.reshape(len(each), -1).sum(1) for each in by_name(maps).values())


def makes_no_sense(method, sensor, action):
    if "grad-cam" in method:
        return sensor not in CONVOLVED
    if method in ("sarfa", "contrast"):
        return action in ("continuous", "multi-discrete")
    return method == "blur" and sensor in ("features", "codes", "memory")


@pytest.mark.parametrize(("sensor", "action"), PAIRS)
def test_every_method_gives_maps_or_says_why_not(sensor, action, tmp_path):
    network, agent, episode = played(sensor, action)
    y = run_by_hand(network, sensor, episode)[0].detach()
    shapes = {name: (len(episode), *shape) for name, shape in by_name(SENSORS[sensor][2]).items()}
    for method in GENERAL:
        options = {"rise": {"masks": 20}, "integrated-gradients": {"steps": 8}}.get(method, {})
        if method == "shapley":
            halves = {"parts": [np.s_[:3], np.s_[3:]]} if sensor in CONVOLVED - {"dict"} else {}
            options = {"samples": 1, **halves} if sensor == "table" else halves
        if makes_no_sense(method, sensor, action):
            with pytest.raises(WhyrlError, match=r"occlusion|component="):
                whyrl.explain(agent, episode, method, **options)
            continue
        result = whyrl.explain(agent, episode, method, **options)
        assert {name: maps.shape for name, maps in by_name(result.maps).items()} == shapes, method
        assert any(maps.any() for maps in by_name(result.maps).values()), method
        if method in ("argmax", "z+", "epsilon", "shapley"):
            expected = explained_number(y, action, episode, lead=method == "shapley")
            close(total(result.maps) + result.unassigned, expected, 2e-3)

    result.save(tmp_path / "run.npz")
    again = whyrl.Explanation.load(tmp_path / "run.npz")
    assert (again.action_space, again.episode.sensors) == (result.action_space, episode.sensors)
    assert [str(reason) for reason in again.reasons] == [str(reason) for reason in result.reasons]
    close(total(again[3:5].maps), total(result.maps)[3:5])
    close(agent.predict(again.episode[13:]), result.outputs[13:])


@pytest.mark.parametrize(("sensor", "action"), PAIRS)
def test_gradients_equal_autograd(sensor, action):
    network, agent, episode = played(sensor, action)
    y, inputs = run_by_hand(network, sensor, episode, requires_grad=True)
    explained_number(y, action, episode).sum().backward()
    maps = whyrl.explain(agent, episode, "gradient", target="probability" if action == "masked" else "action").maps
    for name, x in inputs.items():
        channels = 3 if sensor in ("grid", "channels last") else 1
        close(by_name(maps)[name], x.grad.sum(channels) if x.ndim == 4 else x.grad, 1e-3)


@pytest.mark.parametrize("sensor", ["dict", "memory", "channels last"])
def test_occlusion_changes_one_entry_and_holds_the_rest(path, sensor):
    _, agent, episode = played(sensor, "q")
    maps, before = by_name(whyrl.explain(agent, episode, "occlusion", patch=1, action=2).maps), agent.predict(episode)
    for name, batch in episode.states.items():
        place = {2: np.s_[:, 1], 4: np.s_[:, :, 2, 3] if sensor == "dict" else np.s_[:, 2, 3]}[batch.ndim]
        hidden = batch.copy()
        hidden[place] = 0
        after = agent.predict(episode.changed(states={**episode.states, name: hidden}))
        close(maps[name][:, 1] if batch.ndim == 2 else maps[name][:, 2, 3], (before - after)[:, 2], 1e-3)


@pytest.mark.parametrize(
    ("sensor", "action"), [("dict", "continuous"), ("memory", "masked"), ("grid", "multi-discrete")]
)
def test_every_kind_can_be_evaluated(sensor, action):
    _, agent, episode = played(sensor, action)
    metrics = ["selectivity", "insertion", "deletion", "sanity", "action-sensitivity"]
    rows = whyrl.evaluate(agent, "integrated-gradients", metrics, states=episode, workers=1).rows
    means = {(row["method"], row["metric"]): row["mean"] for row in rows}
    assert means["integrated-gradients", "deletion-advantage"] < means["random", "deletion-advantage"]
    assert (("random", "action-sensitivity") in means) == (action != "continuous")


def test_one_component_is_explained_like_a_whole_action():
    network, agent, episode = played("features", "multi-discrete")
    second = whyrl.load(nn.Sequential(network, Custom(lambda _, y: y[:, 3:])), outputs="logits")
    for method in ("z+", "gradient", "occlusion", "sarfa", "contrast", "shapley"):
        expected = whyrl.explain(second, episode.observations, method, action=episode.actions[:, 1])
        close(whyrl.explain(agent, episode, method, component=1).maps, expected.maps, 1e-3)
    close(agent.predict(episode)[:, 3:], second.predict(episode.observations))

    network, agent, episode = played("features", "continuous")
    result = whyrl.explain(agent, episode, "z+", component=1)
    close(result.maps.sum(1) + result.unassigned, one_by_one(network, episode.observations)[:, 1])
    with pytest.raises(WhyrlError, match="from 0 to 1"):
        whyrl.explain(agent, episode, component=2)


def test_a_masked_action_is_never_played_and_never_a_rival():
    agent = whyrl.load(nn.Linear(5, 4), outputs="logits", env=Masked(box(5), spaces.Discrete(4)))
    episode = whyrl.record(agent, steps=60, epsilon=0.5)
    assert episode.masks[range(60), episode.actions].all()
    assert 10 < episode.explored.sum() < 50
    assert not agent.predict(episode)[~episode.masks].any()
    rivals = whyrl.explain(agent, episode, "contrast").rivals
    assert episode.masks[range(60), rivals].all()
    assert (rivals != episode.actions).all()
    with pytest.raises(WhyrlError, match="masked"):
        whyrl.explain(agent, episode, action=0)


def test_actions_reach_the_environment_in_its_own_form():
    for space, outputs in ((spaces.Discrete(3, start=1), 3), (spaces.MultiDiscrete([2, 3], start=[5, 1]), 5)):
        env = Noise(box(5), space)
        whyrl.record(whyrl.load(nn.Linear(5, outputs), outputs="logits"), env=env, steps=30)
        assert all(space.contains(action) for action in env.given)
    env, network = Noise(box(5), spaces.Box(-9, 9, (2,))), nn.Linear(5, 2)
    episode = whyrl.record(network, env=env, steps=4)
    close(env.given, one_by_one(network, episode.observations))


@pytest.mark.parametrize("shape", [(10, 10, 4), (7, 7, 3), (12, 20, 10), (3, 3, 3), (2, 6, 6, 1)])
def test_states_reach_the_network_as_the_environment_gives_them(shape):
    network = nn.Sequential(nn.Flatten(), nn.Linear(np.prod(shape), 4))
    env = Noise(box(*shape), spaces.Discrete(4))
    episode = whyrl.record(network, env=env, steps=20, greedy=True)
    assert episode.observations.shape == (20, *shape)
    assert env.given == one_by_one(network, episode.observations).argmax(1).tolist()
    weights = network[1].weight[0].detach().view(shape)
    last = whyrl.explain(whyrl.load(network, layout="channels-last"), episode, "gradient", action=0).maps
    close(last[0], weights.sum(-1).reshape(-1, *shape[-3:-1]).sum(0))
    if shape in ((12, 20, 10), (3, 3, 3)):
        with pytest.raises(WhyrlError, match="layout="):
            whyrl.explain(network, episode)
    else:
        close(whyrl.explain(network, episode, "gradient", action=0).maps, last)


def test_a_convolution_shows_the_layout():
    first, x = plain(), states()
    last = nn.Sequential(Custom(lambda _, x: x.permute(0, 3, 1, 2)), first)
    for method in ("argmax", "occlusion", "grad-cam"):
        close(whyrl.explain(last, x.transpose(0, 2, 3, 1), method).maps, whyrl.explain(first, x, method).maps)
    with pytest.raises(WhyrlError, match="convolution reads channels-last"):
        whyrl.explain(whyrl.load(last, layout="channels-first"), x.transpose(0, 2, 3, 1))
    episode = whyrl.record(first, env=Noise(box(13, 11, 3), spaces.Discrete(4)), steps=3)
    close(whyrl.explain(first, episode).outputs, one_by_one(first, episode.observations.transpose(0, 3, 1, 2)))


def test_logged_episodes_keep_their_names_and_frames(tmp_path):
    x, frames = states(10, (3,)), np.arange(9, dtype=np.uint8).repeat(8).reshape(9, 2, 4)
    names = {"action_names": ["wait", "go"], "feature_names": ["near", "far", "speed"]}
    whyrl.Episode(list(x), [0, 1] * 4 + [0], [0.5] * 9, frames=frames, **names).save(tmp_path / "log.npz")
    episode = whyrl.Episode.load(tmp_path / "log.npz")
    assert (len(episode), episode.frames.shape, episode[2:4].frames[1, 0, 0].tolist()) == (9, (9, 2, 4, 3), [3, 3, 3])
    result = whyrl.explain(nn.Linear(3, 2), episode, action="Go")
    assert (result.actions.tolist(), result.totals.keys()) == ([1] * 9, {"near", "far", "speed"})
    for wrong in ({"actions": [1, 2]}, {"rewards": [[1, 2]] * 10}, {"frames": frames[:3]}, {"frames": frames / 9}):
        with pytest.raises(WhyrlError, match=r"observations|each step|uint8"):
            whyrl.Episode(x, **wrong)
    with pytest.raises(WhyrlError, match="2 feature names"):
        whyrl.explain(nn.Linear(3, 2), whyrl.Episode(x, feature_names=["a", "b"]))


def test_an_agent_never_changes():
    agent = whyrl.load(nn.Sequential(dense(5), nn.Softmax(1)))
    before = dataclasses.asdict(agent) | {"network": None}
    agent.predict(states(2, (5,)))
    assert dataclasses.asdict(agent) | {"network": None} == before
    with pytest.raises(dataclasses.FrozenInstanceError):
        agent.scale = 2
