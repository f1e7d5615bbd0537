"""Shapley values against their definition, and reasons against the agent itself."""

import functools
import itertools

import numpy as np
import pytest
import torch
from networks import Custom, close, finished, one_by_one, plain, states
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.actions import Discrete
from whyrl.core.phrases import phrase
from whyrl.kernels.tanh import tanh

X = states(12, (5,), low=-1) * 3


def mlp(features=5):
    return nn.Sequential(nn.Linear(features, 16), nn.ReLU(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 3))


def by_definition(network, x, action, baselines, masks):
    """The mean gain from each part, over every order of the parts and every baseline."""

    @functools.cache
    def worth(members):
        kept = np.any([np.zeros_like(masks[0]), *(masks[part] for part in members)], 0) | ~np.any(masks, 0)
        q = one_by_one(network, np.where(kept, x, baselines))
        return (q[:, action] - q.mean(1)).mean()

    orders, values = list(itertools.permutations(range(len(masks)))), np.zeros(len(masks))
    for order in orders:
        for n, part in enumerate(order):
            values[part] += worth(frozenset(order[: n + 1])) - worth(frozenset(order[:n]))
    return values / len(orders)


def test_few_features_are_exact():
    network = mlp(4)
    result = whyrl.explain(network, X[:2, :4], baseline=X[6:9, :4], action=[0, 2])
    expected = [by_definition(network, X[n, :4], a, X[6:9, :4], np.eye(4, dtype=bool)) for n, a in enumerate((0, 2))]
    close(result.maps, expected)
    assert (result.method, result.arrays["errors"].any()) == ("shapley", False)


def test_the_quick_tanh_is_tanh():
    x = torch.cat([torch.linspace(-12, 12, 100_000), torch.logspace(-30, 30, 1000), torch.zeros(1)])
    x[5:8] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    for laid_out in (x, x[:100_000].view(100, 1000).T, x[::2], x[:5000].expand(3, -1)):
        np.testing.assert_allclose(tanh(laid_out), laid_out.double().tanh(), rtol=5e-7)


def test_regions_share_their_value_among_their_pixels():
    network, x = plain(), states(4)
    masks = np.zeros((3, 13, 11), bool)
    masks[0, :5], masks[1, 6:, :4], masks[2, 8, 7] = True, True, True
    expected = by_definition(network, x[0], 1, x[1:], masks)
    named, numbered = dict(zip("abc", masks, strict=True)), masks.T @ [1, 2, 3] - 1
    for parts in (named, list(masks), numbered.T, [np.s_[:5], np.s_[6:, :4], (8, 7)]):
        maps = whyrl.explain(network, x[:1], "shapley", parts=parts, baseline=x[1:], action=1).maps[0]
        close(maps, np.tensordot(expected / masks.sum((1, 2)), masks, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parts": [[0, 1], [1, 2]]}, "overlap"),
        ({"parts": {"far": [9]}}, "'far' does not fit"),
        ({"parts": {"odd": ["featur 1"]}}, "Did you mean 'feature 1'"),
        ({"parts": []}, "0 parts"),
        ({"baseline": np.zeros(4)}, r"shape \(4,\)"),
        ({"baseline": np.full(5, np.nan)}, "NaN"),
        ({"baseline": np.zeros((10_001, 5))}, "10,000"),
        ({"samples": 0}, "from 1"),
        ({"parts": [[0]] * 4097}, "4,097 parts"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(WhyrlError, match=message):
        whyrl.explain(mlp(), X, **options)


def test_sampled_values_are_seeded_add_up_and_know_their_error():
    network, x = mlp(9), states(20, (9,), low=-1) * 3
    exact, first, again, other = (
        whyrl.explain(network, x, baseline=x[:8], **options)
        for options in ({}, {"samples": 64}, {"samples": 64}, {"samples": 64, "seed": 1})
    )
    assert np.array_equal(first.maps, again.maps)
    assert not np.array_equal(first.maps, other.maps)
    close(first.maps.sum(1) + first.unassigned, exact.outputs.max(1) - exact.outputs.mean(1))
    assert (first.maps - exact.maps).std() == pytest.approx(np.sqrt((first.arrays["errors"] ** 2).mean()), rel=0.3)


@pytest.mark.parametrize("samples", [None, 8])
def test_a_state_does_not_depend_on_its_batch_given_the_baseline(samples):
    agent, options = whyrl.load(mlp()), {"baseline": X[:4], "samples": samples}
    together = whyrl.explain(agent, X, **options)
    alone = [whyrl.explain(agent, X[[n]], **options) for n in range(len(X))]
    close(together.maps, [each.maps[0] for each in alone])
    assert [str(each.reasons[0]) for each in alone] == list(map(str, together.reasons))


@pytest.mark.parametrize("features", [8, 24])
def test_a_leak_comes_first_and_a_constant_gets_nothing(rng, features):
    x = rng.normal(size=(300, features)).astype(np.float32)
    answers = x[:, 0] + rng.normal(size=300) * 3 > 0
    x[:, 3], x[:, 5] = answers, 7
    network = mlp(features)
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(torch.tensor(x)), torch.tensor(answers).long()).backward()
        optimiser.step()
    result = whyrl.explain(whyrl.load(network, outputs="logits"), x[:40])
    assert (result.maps.argmax(1) == 3).mean() >= 0.95
    assert not result.maps[:, 5].any()
    assert next(iter(result.totals)) == "feature 3"
    assert np.mean([[part.name for part in reason.parts] == ["feature 3"] for reason in result.reasons]) >= 0.95


def test_too_few_states_are_made_up_for_by_play():
    network, x = nn.Linear(4, 2), states(1, (4,)) / 10
    with pytest.raises(WhyrlError, match="baseline="):
        whyrl.explain(network, x)
    assert whyrl.explain(whyrl.load(network, env="CartPole-v1"), x).totals.keys() >= {"pole angle"}


def test_levels_are_compared_tile_for_tile(zelda):
    level, other = finished((4, 1)), finished((0, 9))
    level.tiles[0, 8] = 3
    result = whyrl.explain(zelda, [level], "shapley", baseline=[other], samples=2)
    assert np.argwhere(result.maps[0]).tolist() == [[0, 8]]
    assert result.reasons[0].parts[0].name == "the tile at row 1, column 9"


def test_occlusion_and_integrated_gradients_take_a_baseline():
    network, usual = nn.Linear(5, 2), X[:4]
    for method in ("occlusion", "integrated-gradients"):
        maps = whyrl.explain(network, X, method, baseline=usual, action=1).maps
        close(maps, (X - usual.mean(0)) * network.weight[1].detach().numpy())


def test_what_a_sentence_says_is_what_the_agent_does_and_no_part_is_needless():
    network, x = mlp(), states(60, (5,), low=-1) * 6
    result, sizes = whyrl.explain(network, x), set()
    for state, action, reason in zip(x, result.actions, result.reasons, strict=True):
        sizes.add(0 if reason.instead is None else len(reason.parts))
        for count in range(1, len(reason.parts) + 1) if reason.instead is not None else ():
            for some in itertools.combinations(reason.parts, count):
                changed = state.copy()
                for part in some:
                    changed[part.where["places"]] = part.where["stand-in"]
                expected = reason.instead if count == len(reason.parts) else action
                assert one_by_one(network, [changed]).argmax() == expected
        assert reason.instead != action
        assert all(part.name in str(reason) for part in reason.parts)
    assert sizes >= {0, 1, 2}


def needs_any(self, x):
    """It goes while either of the first two features is high."""
    return torch.cat([x[:, :1] * 0 + 0.5, x[:, :2].relu().sum(1, keepdim=True)], 1)


def test_the_sentences():
    names = {"action_names": ["wait", "go"], "feature_names": ["left", "right", "noise"]}
    episode = whyrl.Episode(
        [[1.0, 0, 3], [1, 2, 3], [0, 0, 3], [1, 0, 3], [1, 0, 3], [1, 0, 3]],
        [1, 1, 0, 0, 0, 1],
        masks=[[1, 1]] * 5 + [[0, 1]],
        **names,
    )
    episode.explored = np.arange(6) == 4
    reasons = whyrl.explain(Custom(needs_any), episode, baseline=0).reasons
    assert list(map(str, reasons)) == [
        "It chooses “go” because of left (1). With that at 0, it would choose “wait”.",
        "It chooses “go” because of right (2) and left (1). With those at 0 and 0, it would choose “wait”.",
        "It chooses “wait”, and no one feature decides that.",
        "It would rather choose “go” than choose “wait” here.",
        "This move was random: it chooses “wait” to explore. By choice it would choose “go”.",
        "It chooses “go”, but the choice does not matter: it is the only action allowed.",
    ]
    assert [reason.instead for reason in reasons] == [0, 0, None, None, None, None]


def test_a_continuous_sentence_names_the_components_that_change():
    legs = Custom(lambda _, x: torch.stack([x[:, 0] * 0 + 0.5, x[:, 0], x[:, 1] * 0, x[:, 1] * 0], 1))
    episode = whyrl.Episode(
        [[1.0, 0], [0, 0]], action_names=["hip", "knee", "toe", "tail"], feature_names=["tilt", "x"]
    )
    first, second = whyrl.explain(whyrl.load(legs, outputs="actions"), episode, baseline=0).reasons
    assert str(first) == "It sets knee to +1.00 because of tilt (1). With that at 0, it would set knee to +0.00."
    assert str(second) == "It sets knee to +0.00, and no one feature decides that."


def test_a_feature_at_its_usual_value_is_no_reason_beside_a_stronger_one():
    """A foot on the ground would stop it, but it is nearly always in the air."""
    lander = Custom(lambda _, x: torch.stack([x[:, 0] * 0, x[:, 0] - 3 * x[:, 1] + 0.2], 1))
    usual = np.float32([[-1, 0]] * 31 + [[-1, 1]])
    (reason,) = whyrl.explain(
        lander, whyrl.Episode([[0.5, 0]], feature_names=["speed", "foot"]), baseline=usual
    ).reasons
    assert [part.name for part in reason.parts] == ["speed"]


def test_a_critic_has_shapley_values_too():
    critic = nn.Linear(5, 1)
    agent = whyrl.load(
        Custom(lambda self, x: (self.actor(x), self.critic(x)), actor=mlp(), critic=critic), outputs="logits"
    )
    result = whyrl.explain(agent, X, target="critic")
    close(result.maps, (X - X.mean(0)) * critic.weight.detach().numpy())
    assert (result.reasons, result.label) == (None, "shapley target=critic")


def test_too_many_features_for_the_default_get_a_map_all_the_same():
    assert whyrl.explain(nn.Linear(5000, 2), states(2, (5000,))).maps.shape == (2, 5000)


def test_more_runs_than_the_limit_are_refused():
    with pytest.raises(WhyrlError, match="10,100,000 runs"):
        whyrl.explain(nn.Linear(100, 2), states(8, (100,)), samples=100_000)


def test_a_feature_that_is_never_read_is_never_named():
    network = Custom(lambda _, x: torch.cat([x[:, :1] - x[:, 1:2], x[:, :1] * 0 + 9, x[:, 1:2] * 0.3], 1))
    result = whyrl.explain(network, states(60, (4,), low=-1))
    assert {part.name for reason in result.reasons for part in reason.parts} == {"feature 0", "feature 1"}
    assert result.totals["feature 2"] == result.totals["feature 3"] == 0


def test_features_of_one_name_are_refused():
    with pytest.raises(WhyrlError, match="Several features are named 'x'"):
        whyrl.Episode(states(2, (3,)), feature_names=["x", "y", "x"])


def test_a_list_of_tensors_that_need_gradients_is_a_batch():
    network, x = mlp(), states(8, (5,))
    listed = [torch.tensor(state, requires_grad=True) for state in x]
    close(whyrl.explain(network, listed).maps, whyrl.explain(network, x).maps)


def test_the_same_move_is_no_other_action():
    episode = whyrl.Episode([[1.0, 0, 3]])
    episode.extras["moves"] = np.array([[0, 0]])
    (reason,) = whyrl.explain(Custom(needs_any), episode, baseline=0).reasons
    assert (reason.instead, str(reason).endswith("every action leads to the same state.")) == (None, True)


def test_a_joystick_in_words():
    stick = Discrete(("NOOP", "FIRE", "UPLEFTFIRE", "DOWNRIGHT"), "q")
    assert [phrase(stick, n).does for n in range(3)] == ["does nothing", "fires", "goes up-left and fires"]
    assert phrase(stick, 3, env="enduro").did == "braked and steered right"
    assert phrase(Discrete(("NOOP", "RIGHTFIRE"), "q"), 1, env="ALE/Pong-v5").does == "moves up and fires"
