"""Networks and settings on which a map could be plausible and wrong."""

import numpy as np
import pytest
import torch
from networks import ZOO, Custom, Duel, close, finished, one_by_one, plain, states, usual_head
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.evaluation import sanity
from whyrl.graph.mode import plain_float32

MASK = torch.tensor([0, 0, -1e8, 0])


@pytest.mark.parametrize(
    "head",
    [
        lambda v, a: usual_head(v, a) + MASK,
        lambda v, a: v + (a - a.mean(1, keepdim=True) + MASK),
        lambda v, a: usual_head(v, a).masked_fill(MASK < 0, -1e9),
    ],
)
def test_a_built_in_mask_leaves_the_other_q_values_exact(head):
    network, allowed = Duel(head), [0, 1, 3]
    result = whyrl.explain(network, states())
    close(result.outputs[:, allowed], one_by_one(network, states())[:, allowed])
    if result.method == "argmax":
        network.head = usual_head
        close(result.maps, whyrl.explain(network, states(), action=result.actions).maps, 1e-3)


def dot_finder(before, after=None):
    conv = nn.Conv2d(1, 1, 3, padding=1, bias=False)
    conv.weight.data[:] = 0
    conv.weight.data[0, 0, 1, 1] = 1
    layers = Custom(lambda _, x: before(x)), conv, nn.ReLU(), after or nn.Identity()
    return nn.Sequential(*layers, Custom(lambda _, x: x.flatten(1).sum(1, keepdim=True).repeat(1, 2)))


def squeeze_and_excite():
    gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(1, 1, 1), nn.Sigmoid())
    return Custom(lambda self, x: x * self.gate(x), gate=gate)


@pytest.mark.parametrize(
    "network",
    [
        lambda: dot_finder(lambda x: x[:, :, 24:]),
        lambda: dot_finder(lambda x: x.transpose(2, 3)),
        lambda: dot_finder(lambda x: (x - 0.1).flip(3)[:, :, 5:, :-3] * 2),
        lambda: dot_finder(lambda x: nn.functional.pad(x, (9, 0, 0, 4), mode="replicate")),
        lambda: nn.Sequential(dot_finder(lambda x: x)[:3], dot_finder(lambda x: x[:, :, 20:, 4:].transpose(2, 3))),
        lambda: dot_finder(lambda x: x, squeeze_and_excite()),
    ],
)
def test_grad_cam_lies_where_the_dot_is(network):
    x = np.zeros((1, 1, 40, 36), np.float32)
    x[0, 0, 30, 10] = 1
    maps = whyrl.explain(network(), x, "grad-cam").maps[0]
    assert np.argwhere(maps > maps.max() / 2).tolist() == [[30, 10]]


def test_grad_cam_refuses_places_that_it_cannot_follow():
    with pytest.raises(WhyrlError, match="cannot tell where"):
        whyrl.explain(dot_finder(lambda x: x.sort(2).values), states(1, (1, 9, 9)), "grad-cam")


def test_integrated_gradients_follows_each_point_its_own_way():
    bent = Custom(lambda _, x: (3 * x - 1 if x[0, 0] > 0.5 else x).repeat(1, 2))
    maps = whyrl.explain(bent, np.ones((1, 1)), "integrated-gradients", steps=200).maps
    assert maps[0, 0] == pytest.approx(2, abs=0.02)


def test_integrated_gradients_sees_binary_floor():
    network = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 6))
    level = whyrl.Level("binary", np.eye(14, dtype=int), (7, 7))
    maps = whyrl.explain(whyrl.load(network, env="binary-turtle"), [level], "integrated-gradients", action=0).maps
    close(maps[0], (level.tiles - 0.5) * network[1].weight[0].detach().view(28, 28)[7:21, 7:21].numpy())


@pytest.mark.parametrize(
    "last",
    [
        lambda y: torch.distributions.Categorical(logits=y, validate_args=False).logits,
        lambda y: torch.distributions.Categorical(logits=y).probs,
        lambda y: y.softmax(1).log(),
        lambda y: y.softmax(1) + 1e-8,
        lambda y: (y.softmax(1) + 1e-8).log(),
        lambda y: y.softmax(1).clamp(1e-8, 1),
    ],
)
def test_a_policy_is_noticed_however_it_is_spelt(last):
    network = plain()
    result, expected = (
        whyrl.explain(agent, states())
        for agent in (nn.Sequential(network, Custom(lambda _, y: last(y))), whyrl.load(network, outputs="logits"))
    )
    assert result.action_space.output_word == "chance"
    close(result.outputs, expected.outputs)
    close(result.maps, expected.maps, 1e-3)


def test_outputs_are_called_q_values_only_if_they_are_known_to_be():
    def word(agent, x):
        return whyrl.explain(agent, x, "gradient").action_space.output_word

    assert [word(agent, states()) for agent in (plain(), Duel(), whyrl.load(plain(), outputs="q"))] == [
        "score",
        "Q-value",
        "Q-value",
    ]
    torque = whyrl.explain(whyrl.load(nn.Linear(3, 1), env="Pendulum-v1"), states(2, (3,)), "gradient")
    assert (torque.action_space.kind, torque.action_space.high) == ("continuous", (2,))


def test_forbidden_actions_are_not_explained(zelda):
    level = [finished((4, 1))]
    first, second = np.argsort(-zelda.predict(level)[0])[:2]
    result = whyrl.explain(zelda, level, "occlusion", forbidden=[first])
    assert (result.actions[0], result.outputs[0, first], result.maps.any()) == (second, 0, True)
    for options, message in (({"forbidden": [99]}, "from 0 to 11"), ({"forbidden": [0], "action": 0}, "forbidden")):
        with pytest.raises(WhyrlError, match=message):
            whyrl.explain(zelda, level, "occlusion", **options)


def test_insertion_from_noise_does_not_depend_on_the_type(enduro, drive):
    rows = [
        whyrl.evaluate(enduro, "z+", "insertion", states=drive.observations[:2].astype(kind), workers=1).rows
        for kind in (np.uint8, np.float32)
    ]
    assert [row["mean"] for row in rows[0]] == pytest.approx([row["mean"] for row in rows[1]], rel=1e-3)


def test_sanity_randomises_every_kind_of_convolution():
    layers = nn.Conv3d(1, 2, 2), nn.Flatten(2), nn.Conv1d(2, 2, 3), nn.Flatten(), nn.LazyLinear(3)
    network, x = nn.Sequential(*layers), states(1, (1, 3, 4, 4))
    network(torch.tensor(x))
    *earlier, last = sanity.randomised(whyrl.load(network).meet(x)[0], 0)
    assert len(earlier) == 2
    assert not any(
        torch.equal(a, b) for a, b in zip(last.agent.network.parameters(), network.parameters(), strict=True)
    )


def test_a_sweep_starts_afresh_when_the_agent_computes_something_else(tmp_path):
    network = Custom(lambda self, x: self.out(self.act(self.first(x))), first=nn.Linear(5, 8), out=nn.Linear(8, 3))

    def score(act, cache):
        network.act = act
        return whyrl.evaluate(network, "gradient", "deletion", states=states(9, (5,), -1), workers=1, cache=cache).rows

    assert score(torch.relu, tmp_path) != score(torch.tanh, tmp_path) == score(torch.tanh, None)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="reads switches that came with PyTorch 2.9")
def test_the_callers_precision_changes_nothing_and_is_left_as_it_was():
    network = ZOO["max pool"]()
    expected = whyrl.explain(network, states()).maps
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    torch.backends.cudnn.deterministic = True
    try:
        close(whyrl.explain(network, states()).maps, expected)
        with plain_float32("cuda"):
            assert torch.backends.cuda.matmul.fp32_precision == torch.backends.cudnn.conv.fp32_precision == "ieee"
            assert torch.backends.cudnn.deterministic
        assert (torch.get_default_dtype(), torch.get_float32_matmul_precision()) == (torch.float64, "medium")
        assert torch.backends.cudnn.conv.fp32_precision == "tf32"
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.deterministic = False


def test_names_may_be_in_any_case(zelda):
    assert whyrl.explain(zelda, [finished(None)], "Reward-Based").method == "reward-based"


def test_a_state_or_a_pass_past_its_limit_is_refused(monkeypatch):
    with pytest.raises(whyrl.WhyrlError, match="16,777,217 numbers"):
        whyrl.explain(torch.nn.Linear(1, 2), np.zeros((1, 2**24 + 1), np.uint8))
    monkeypatch.setattr("whyrl.graph.ledger.MOST_NUMBERS", 1000)
    with pytest.raises(whyrl.WhyrlError, match="over 1,000 numbers"):
        whyrl.explain(ZOO["max pool"](), states())
