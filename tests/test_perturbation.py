"""Each perturbation method against a plain loop that follows its published definition."""

import numpy as np
import pytest
import torch
from networks import ZOO, Custom, Duel, close, one_by_one, plain, states
from scipy.ndimage import gaussian_filter
from scipy.special import softmax
from scipy.stats import entropy
from test_lrp import GEOMETRIES
from torch import nn

import whyrl
from whyrl.methods.perturbation.engine import engine_for
from whyrl.methods.perturbation.masks import Random


def occlusion_loop(network, state, action, patch):
    found, before = np.zeros(state.shape[1:]), one_by_one(network, [state])[0, action]
    for y in range(0, state.shape[1], patch):
        for x in range(0, state.shape[2], patch):
            hidden = state.copy()
            hidden[:, y : y + patch, x : x + patch] = 0
            found[y : y + patch, x : x + patch] = before - one_by_one(network, [hidden])[0, action]
    return found


def masked_outputs(network, state, radius, stride, hard=False):
    rows, columns = np.indices(state.shape[1:])
    for y in range(0, state.shape[1], stride):
        for x in range(0, state.shape[2], stride):
            mask = ((rows - y) ** 2 + (columns - x) ** 2 <= (radius if hard else 1) ** 2).astype(float)
            if not hard:
                mask = gaussian_filter(mask, radius) / gaussian_filter(mask, radius).max()
            fill = 0 if hard else gaussian_filter(state, (0, 3, 3))
            yield one_by_one(network, [(state * (1 - mask) + fill * mask).astype("f4")])[0].astype(float)


@pytest.mark.parametrize("name", ZOO)
def test_occlusion_on_every_kind_of_network(name):
    network, x = ZOO[name](), states(2, low=-0.3)
    x[0, :, :6] = 0
    maps = whyrl.explain(network, x, "occlusion", patch=3, action=[1, 2]).maps
    close(maps, [occlusion_loop(network, x[n], n + 1, 3) for n in range(2)], 1e-3)
    assert not maps[0, :6].any()


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("patch", [1, 4, 20])
@pytest.mark.parametrize("convs", GEOMETRIES)
def test_the_engine_is_exact_for_any_geometry(path, convs, patch):
    network, x = Duel(convs=convs), states(1, low=-0.5)
    agent = whyrl.load(network)
    graph = agent.meet(x)[0].graph
    assert len(engine_for(graph, graph.inputs[""], graph.scores).bases.starts) == 7
    close(
        whyrl.explain(agent, x, "occlusion", patch=patch, action=2).maps[0],
        occlusion_loop(network, x[0], 2, patch),
        2e-3,
    )


def around(function, **parts):
    return Custom(function, a=nn.Conv2d(6, 6, 3, padding=1), b=nn.Conv2d(6, 6, 1), **parts)


POOLS_AND_SUMS = {
    "impala": lambda: [nn.Conv2d(6, 6, 3), nn.MaxPool2d(3, 2, 1), around(lambda s, x: x + s.b(s.a(x.relu()).relu()))],
    "pools in a row": lambda: [nn.MaxPool2d(2), nn.MaxPool2d((2, 3), (1, 2), (1, 0))],
    "rounding up": lambda: [nn.Conv2d(6, 20, 1), nn.LeakyReLU(0.3), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()],
    "gaps": lambda: [nn.MaxPool2d(2, 3)],
    "two branches": lambda: [around(lambda s, x: torch.sub(s.a(x), s.b(x).relu(), alpha=0.5).relu())],
    "itself twice": lambda: [around(lambda s, x: x + x), nn.LeakyReLU(0.1), nn.LeakyReLU(0.5)],
}


@pytest.mark.parametrize("patch", [1, 5])
@pytest.mark.parametrize("name", POOLS_AND_SUMS)
def test_the_engine_goes_through_pools_and_sums(name, patch):
    network, x = plain(*POOLS_AND_SUMS[name]()), states(2, low=-1)
    agent = whyrl.load(network)
    graph = agent.meet(x)[0].graph
    assert list(engine_for(graph, graph.inputs[""], graph.scores).exits.starts) == [graph.scores]
    found = whyrl.explain(agent, x, "occlusion", patch=patch, action=2).maps
    close(found, [occlusion_loop(network, state, 2, patch) for state in x], 2e-3)


def test_the_engine_on_leaky_and_wide_layers():
    network, x = plain(nn.Conv2d(6, 250, 3, 3), nn.LeakyReLU(0.2)), states(1)
    close(whyrl.explain(network, x, "occlusion", action=0).maps[0], occlusion_loop(network, x[0], 0, 2), 1e-3)


def test_features_are_occluded_one_at_a_time(path):
    network, x = nn.Linear(5, 2), states(3, (5,), low=-1)
    close(whyrl.explain(network, x, "occlusion", action=1).maps, x * network.weight[1].detach().numpy())


@pytest.mark.parametrize(("radius", "stride"), [(5, 5), (1, 2)])
def test_blur(path, radius, stride):
    network, (x,) = Duel(), states(1) * 20
    before = one_by_one(network, [x])[0]
    expected = [0.5 * ((before - after) ** 2).sum() for after in masked_outputs(network, x, radius, stride)]
    maps = whyrl.explain(network, x[None], "blur", radius=radius, stride=stride).maps[0]
    close(maps[::stride, ::stride].ravel(), expected, 1e-3)
    close(maps[1, 0], maps[0, 0] + (maps[stride, 0] - maps[0, 0]) / stride)
    critic = [0.5 * (before.mean() - after.mean()) ** 2 for after in masked_outputs(network, x, radius, stride)]
    maps = whyrl.explain(network, x[None], "blur", radius=radius, stride=stride, target="critic").maps[0]
    close(maps[::stride, ::stride].ravel(), critic, 1e-3)


@pytest.mark.parametrize(("radius", "fill"), [(2, "blur"), (1, "blank")])
def test_sarfa(path, radius, fill):
    network, (x,) = Duel(), states(1) * 200
    before, expected = one_by_one(network, [x])[0].astype(float), []
    for after in masked_outputs(network, x, radius, radius, hard=fill == "blank"):
        dp, k = (
            softmax(before)[1] - softmax(after)[1],
            1 / (1 + entropy(*(softmax(np.delete(y, 1)) for y in (before, after)))),
        )
        expected.append(2 * k * dp / (k + dp) if dp > 0 else 0)
    assert 0 in expected
    assert any(expected)
    maps = whyrl.explain(network, x[None], "sarfa", radius=radius, fill=fill, action=1).maps[0]
    close(maps[::radius, ::radius].ravel(), expected, 1e-3)


def test_rise(path):
    network, (x,) = Duel(), states(1) * 20
    kept = np.concatenate([1 - block.weights for block in Random((13, 11), 300, 4, 0.3, 5).blocks()])
    assert kept.mean() == pytest.approx(0.3, abs=0.02)
    expected = sum(one_by_one(network, [x * mask])[0, 2] * mask for mask in kept) / (0.3 * 300)
    first, other = (
        whyrl.explain(network, x[None], "rise", masks=300, grid=4, keep=0.3, seed=s, action=2).maps[0] for s in (5, 6)
    )
    close(first, expected)
    assert not np.allclose(first, other)


def test_engine_and_batches_agree_on_a_real_agent(enduro, drive, monkeypatch):
    x = drive.observations[-1:]
    fast = whyrl.explain(enduro, x, "occlusion", patch=4).maps
    monkeypatch.setattr("whyrl.methods.sparse.runs_on", lambda _: False)
    np.testing.assert_allclose(fast, whyrl.explain(enduro, x, "occlusion", patch=4).maps, atol=2e-5)
