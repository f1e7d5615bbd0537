"""The LRP rules against a literal float64 twin, hand-worked networks and the authors' own maps."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from networks import ZOO, Custom, Duel, batch_norm, close, one_by_one, plain, states, usual_head
from torch import nn

import whyrl


def as_matrix(layer, a):
    """The layer's weights as a dense matrix, with an image's inputs in row, column, channel order."""
    matrix = torch.autograd.functional.jacobian(layer, a[None], vectorize=True).reshape(-1, *a.shape)
    return (matrix.permute(0, 2, 3, 1).flatten(1), a.permute(1, 2, 0).flatten()) if a.ndim == 3 else (matrix, a)


def literal_step(layer, a, r, selective):
    weights, flat = as_matrix(layer, a)
    passed = torch.zeros_like(flat)
    for z, relevance in zip((weights * flat).clamp(min=0), r.flatten(), strict=True):
        if z.sum() > 0 and selective:
            passed[z.argmax()] += relevance
        elif z.sum() > 0:
            passed += z / z.sum() * relevance
    return passed.view(a.shape[1], a.shape[2], -1).permute(2, 0, 1) if a.ndim == 3 else passed


def literal(network, state, action, method):
    """Equations 6, 8 and 10 to 14, one unit at a time."""
    network = copy.deepcopy(network).double().requires_grad_(False)
    a = [torch.tensor(state).double()]
    for conv in network.convs:
        a.append(conv(a[-1]).relu())
    features = a[-1].flatten()
    v, advantage = network.value(features), network.advantage(features)
    centred = advantage[action] - advantage.mean()
    parts = torch.stack([v[0], centred]).clamp(min=0)
    shares = parts / parts.sum() * (v[0] + centred) if parts.sum() > 0 else parts
    maps = []
    for stream, r in ((network.value, shares[:1]), (network.advantage, torch.eye(4)[action] * shares[1])):
        r = literal_step(stream[0], features, literal_step(stream[2], stream[:2](features), r, False), False)
        for n in reversed(range(3)):
            r = literal_step(network.convs[n], a[n], r, method == "argmax" and n > 0)
        maps.append(r.sum(0).numpy())
    return maps


GEOMETRIES = [
    ({"stride": 2}, {"padding": 1}, {}),
    ({"stride": (1, 2), "padding": (2, 0)}, {"stride": 3, "padding": 2, "kernel_size": (4, 2)}, {"kernel_size": 1}),
    ({"stride": 2, "groups": 3}, {"dilation": 2, "padding": 2, "groups": 2}, {"kernel_size": 2, "padding": "same"}),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("method", ["argmax", "z+"])
@pytest.mark.parametrize("convs", GEOMETRIES)
def test_equals_the_literal_rules(path, convs, method):
    network, x, actions = Duel(convs=convs), states(3, low=-0.5), [0, 3, 1]
    x[2] = 0  # Only biases fire.
    result = whyrl.explain(network, x, method, action=actions)
    expected = np.array([literal(network, state, action, method) for state, action in zip(x, actions, strict=True)])
    assert np.abs(expected).sum() > 0.01
    close(result.streams["value"], expected[:, 0])
    close(result.streams["advantage"], expected[:, 1])
    close(result.unassigned + expected.sum((1, 2, 3)), result.outputs[range(3), actions])


def linear(weight, bias):
    layer = nn.Linear(len(weight[0]), len(weight))
    layer.load_state_dict({"weight": torch.tensor(weight).float(), "bias": torch.tensor(bias).float()})
    return layer


@pytest.mark.parametrize(
    ("v_bias", "action", "value", "advantage", "unassigned"),
    [  # At x = (1, 2): V = 4 + bias from products (2, 2); A = (5, 1) from (3, 2) and (-1, 2); A - mean = (2, -2).
        (0, 0, [2, 2], [1.2, 0.8], 0),
        (0, 1, [1, 1], [0, 0], 0),  # A non-greedy action: Q = 2, all from V.
        (-5, 0, [0, 0], [0.6, 0.4], 0),  # Negative V: Q = 1, all from A.
        (-9, 0, [0, 0], [-1.8, -1.2], 0),  # Negative Q keeps its sign.
        (-5, 1, [0, 0], [0, 0], -3),  # Neither part is positive.
    ],
)
def test_dueling_by_hand(path, v_bias, action, value, advantage, unassigned):
    parts = {"v": linear([[2, 1]], [v_bias]), "a": linear([[3, 1], [-1, 1]], [0, 0])}
    network = Custom(lambda self, x: usual_head(self.v(x), self.a(x)), **parts)
    result = whyrl.explain(network, np.array([[1.0, 2.0]]), "argmax", action=action)
    found = [*result.streams["value"][0], *result.streams["advantage"][0], result.unassigned[0]]
    assert found == pytest.approx([*value, *advantage, unassigned], abs=1e-6)


def ones(*layers):
    network = nn.Sequential(*layers, nn.Flatten())
    for name, parameter in network.named_parameters():
        parameter.data.fill_(name.endswith("weight"))
    return network


def test_ties_go_to_the_first_in_row_column_channel_order(path):
    network = ones(nn.Conv2d(2, 2, 1, groups=2), nn.ReLU(), nn.Conv2d(2, 1, 2))
    x = np.array([[[[0, 1], [1, 1]], [[1, 0], [0, 1]]]], np.float32)
    maps = whyrl.explain(network, x, keep_channels=True).maps
    assert np.argwhere(maps[0]).tolist() == [[1, 0, 0]]
    assert maps.sum() == 5


def test_padding_never_wins(path):
    network = ones(nn.Conv2d(1, 1, 1), nn.ReLU(), nn.Conv2d(1, 1, 3, padding=1))
    network[2].weight.data *= -1
    network[2].bias.data += 5
    result = whyrl.explain(network, np.ones((1, 1, 1, 1), np.float32))
    assert (result.maps.sum(), result.unassigned[0]) == (0, 4)


SPELLINGS = [
    lambda v, a: v + (a - a.mean(dim=1, keepdim=True)),
    lambda v, a: -a.mean(-1).unsqueeze(1) + a + v,
    lambda v, a: v.expand_as(a) + a - a.mean(1, keepdim=True).expand_as(a),
    lambda v, a: torch.add(v - a.sum(1, keepdim=True) / a.size(1), a),
    lambda v, a: v.repeat(1, 4) + a - (a * 0.25).sum(1)[:, None],
    lambda v, a: v + a - a.mean(),
    lambda v, a: a.sub_(a.mean(1, True)).add_(v).squeeze(),
]


@pytest.mark.parametrize("head", SPELLINGS)
def test_finds_the_dueling_head_however_it_is_spelt(head):
    network = Duel()
    expected = whyrl.explain(network, states())
    network.head = head
    for name in ("value", "advantage"):
        close(whyrl.explain(network, states()).streams[name], expected.streams[name])


def test_finds_shared_and_split_layers():
    hidden, v, a, both = nn.Linear(5, 8), nn.Linear(4, 1), nn.Linear(4, 3), nn.Linear(8, 4)
    both.weight.data, both.bias.data = torch.block_diag(v.weight, a.weight).data, torch.cat([v.bias + 1, a.bias]).data
    v.bias.data += 1

    def halves(self, x):
        first, second = self.hidden(x).relu().chunk(2, 1)
        return usual_head(self.v(first), self.a(second))

    def one_head(self, x):
        return usual_head(*self.both(self.hidden(x).relu()).split([1, 3], 1))

    x, parts = states(shape=(5,), low=-1), {"hidden": hidden, "v": v, "a": a, "both": both}
    first, second = (whyrl.explain(Custom(forward, **parts), x, "argmax").streams for forward in (halves, one_head))
    for name in ("value", "advantage"):
        assert first[name].any()
        close(first[name], second[name])


@pytest.mark.parametrize("method", ["argmax", "z+", "epsilon"])
@pytest.mark.parametrize("name", ZOO)
def test_relevance_is_conserved(path, name, method):
    network, x, actions = ZOO[name](), states(6, low=-0.3), [0, 1, 2, 3, 0, 1]
    result = whyrl.explain(network, x, method, action=actions)
    close(result.outputs, one_by_one(network, x))
    assert result.maps.any()
    assert bool(result.streams) == (name.startswith("dueling") or name == "control flow")
    close(result.maps.sum((1, 2)) + result.unassigned, result.outputs[range(6), actions], 1e-3)


def test_batch_norm_is_folded_with_its_sign():
    network = plain(nn.Conv2d(6, 4, 3), batch_norm(4), nn.ReLU()).eval()
    fused = nn.Sequential(*network[:2], nn.utils.fuse_conv_bn_eval(network[2], network[3]), *network[4:])
    close(whyrl.explain(network, states()).maps, whyrl.explain(fused, states()).maps)


def test_pools_and_sums_by_hand():
    x = np.array([[[[1, 3], [-2, 0]]]], np.float32)
    for pool, expected in ((nn.MaxPool2d(2), [0, 3, 0, 0]), (nn.AvgPool2d(2), [0.125, 0.375, 0, 0])):
        assert whyrl.explain(ones(pool, nn.Conv2d(1, 1, 1)), x, "z+").maps.ravel() == pytest.approx(expected)
    skip = Custom(
        lambda self, x: self.out(x + self.swap(x)), swap=linear([[0, 3], [0, 0]], [0, 0]), out=linear([[1, 0]], [0])
    )
    assert whyrl.explain(skip, np.ones((1, 2)), "z+").maps[0] == pytest.approx([1, 3])


def test_epsilon_is_gradient_times_input_on_relu_networks():
    network, x = Duel(), states()
    gradient = whyrl.explain(network, x, "gradient", keep_channels=True).maps
    close(whyrl.explain(network, x, "epsilon").maps, (gradient * x).sum(1), 1e-3)


def test_top_k_keeps_the_largest_and_accounts_for_the_rest():
    network = Duel()
    whole, top = (whyrl.explain(network, states(), "z+", top_k=k) for k in (None, 7))
    assert ((top.maps != 0).sum((1, 2)) == 7).all()
    close(top.maps.sum((1, 2)), np.sort(whole.maps.reshape(4, -1))[:, -7:].sum(1))
    close(top.maps.sum((1, 2)) + top.unassigned, top.outputs.max(1))


@pytest.mark.parametrize("method", ["argmax", "epsilon"])
def test_targets_by_name(method):
    network, x = Duel(), states()
    q = one_by_one(network, x)
    for target, expected in (("q", q.max(1)), ("value", q.mean(1)), ("advantage", q.max(1) - q.mean(1))):
        result = whyrl.explain(network, x, method, target=target)
        close(result.maps.sum((1, 2)) + result.unassigned, expected, 1e-3)
    parts = {"actor": plain(), "critic": plain(actions=1)}
    agent = whyrl.load(Custom(lambda self, x: (self.critic(x), self.actor(x)), **parts), outputs="logits")
    result = whyrl.explain(agent, x, method, target="critic")
    close(result.maps.sum((1, 2)) + result.unassigned, one_by_one(parts["critic"], x)[:, 0], 1e-3)


def test_contrast_is_antisymmetric_and_accounts_for_the_difference(path):
    network, x = Duel(), states()
    forth, back = (whyrl.explain(network, x, "contrast", action=a, versus=b) for a, b in ((0, 2), (2, 0)))
    assert forth.maps.min() < 0 < forth.maps.max()
    close(forth.maps, -back.maps)
    close(forth.maps.sum((1, 2)) + forth.unassigned, forth.outputs[:, 0] - forth.outputs[:, 2], 1e-3)


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("sin", torch.sin),
        ("mul", lambda x: x * x.tanh()),
        ("softmax", lambda x: x.softmax(1)),
        ("cumsum", lambda x: x.cumsum(2)),
    ],
)
def test_an_operation_without_a_rule_is_refused_by_name(name, step):
    network = plain(Custom(lambda _, x: step(x)))
    for method in ("argmax", "z+", "epsilon"):
        with pytest.raises(whyrl.WhyrlError, match=f"'{name}'.*gradient.*occlusion"):
            whyrl.explain(network, states(), method)
    x = torch.tensor(states(), requires_grad=True)
    network(x)[:, 1].sum().backward()
    close(whyrl.explain(network, states(), "gradient", action=1).maps, x.grad.sum(1))


def test_explicit_padding_is_the_convolutions_own():
    conv, head = nn.Conv2d(6, 4, 3, padding=1), nn.Sequential(nn.ReLU(), nn.Flatten(), nn.Linear(396, 3))
    first = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU())
    padded = Custom(lambda self, x: F.conv2d(F.pad(x, (1, 1, 1, 1)), self.conv.weight, self.conv.bias), conv=conv)
    close(*(whyrl.explain(nn.Sequential(first, middle, head), states()).maps for middle in (conv, padded)))


@pytest.mark.parametrize(("method", "key"), [("argmax", "argmax"), ("z+", "zplus")])
def test_equals_the_authors_maps(path, shared, method, key):
    reference = np.load(shared / "atari/authors_lrp_enduro_dqn.npz")
    maps = whyrl.explain(
        whyrl.load(shared / "atari/enduro_dqn.h5", scale=1 / 255), reference["observations"], method
    ).maps
    assert (np.abs(maps - reference[key]).sum((1, 2)) / np.abs(reference[key]).sum((1, 2))).max() < 1e-5
