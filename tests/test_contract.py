"""What every method in the table owes its callers."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from networks import ZOO, Custom, Duel, close, finished, one_by_one, plain, states
from torch import nn

import whyrl
from whyrl.graph import threads
from whyrl.methods.table import METHODS

GENERAL = [name for name in METHODS if name not in ("action-based", "reward-based", "forecast", "objects")]


def quick(method):
    halves = {"parts": [np.s_[:3], np.s_[3:]], "baseline": 0}
    return {"rise": {"masks": 40}, "shapley": halves}.get(method, {})


@pytest.mark.parametrize("name", ["dueling", "policy", "batch norm", "control flow"])
@pytest.mark.parametrize("method", GENERAL)
def test_a_map_depends_only_on_its_own_state(method, name):
    agent, x, actions = whyrl.load(ZOO[name]()), states(5) * 3, [3, 0, 1, 2, 0]
    together = whyrl.explain(agent, x, method, action=actions, **quick(method))
    assert (together.maps.shape, together.maps.dtype) == ((5, 13, 11), np.float32)
    assert together.options.keys() == METHODS[method].defaults.keys()
    alone = [whyrl.explain(agent, x[[n]], method, action=actions[n], **quick(method)).maps[0] for n in range(5)]
    close(together.maps, alone, 2e-3)
    assert np.array_equal(together.maps, whyrl.explain(agent, x, method, action=actions, **quick(method)).maps)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "objects"])
def test_levels_come_back_in_level_coordinates(zelda, method):
    result = whyrl.explain(zelda, [finished((0, 0)), finished((6, 10))], method, **quick(method))
    assert result.maps.shape == result.unseen.shape == (2, 7, 11)
    assert not result.unseen.any()
    if method in ("argmax", "z+", "epsilon"):
        close(result.maps.sum((1, 2)) + result.unassigned, result.outputs.max(1), 1e-3)


@pytest.mark.parametrize("method", GENERAL)
def test_vectors_get_a_value_for_each_feature_or_a_refusal(method):
    network, x = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 3)), states(6, (5,), low=-1)
    if method in ("blur", "grad-cam", "guided-grad-cam"):
        with pytest.raises(whyrl.WhyrlError, match="occlusion"):
            whyrl.explain(network, x, method)
    else:
        maps = whyrl.explain(network, x, method, **quick(method)).maps
        assert maps.shape == (6, 5)
        assert maps.any()


def test_the_users_module_and_states_are_left_untouched():
    network, x = nn.Sequential(Custom(lambda _, x: x.mul_(2)), ZOO["batch norm"](), nn.Dropout()).train(), states()
    network(torch.tensor(x)).sum().backward()
    before, names = copy.deepcopy(network.state_dict()), [set(vars(part)) for part in network.modules()]
    gradients, random_state = [p.grad.clone() for p in network.parameters()], torch.get_rng_state()
    results = [whyrl.explain(network, x, method, **quick(method)) for method in GENERAL]
    assert np.array_equal(x, states())
    assert torch.equal(random_state, torch.get_rng_state())
    assert all(part.training and not part._forward_hooks and not part._backward_hooks for part in network.modules())
    assert names == [set(vars(part)) for part in network.modules()]
    assert all(torch.equal(before[key], value) for key, value in network.state_dict().items())
    assert all(p.requires_grad and torch.equal(p.grad, g) for p, g in zip(network.parameters(), gradients, strict=True))
    close(results[0].outputs, one_by_one(network, states()))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_autograd_mode_changes_nothing(mode):
    network = ZOO["max pool"]()
    expected = whyrl.explain(network, states()).maps
    with mode():
        close(whyrl.explain(network, states()).maps, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [nn.DataParallel, torch.jit.script, lambda network: network.double()])
def test_wrapped_modules(wrap):
    network = ZOO["max pool"]()
    expected = whyrl.explain(network, states()).maps
    close(whyrl.explain(wrap(network), states()).maps, expected)


def test_a_dueling_head_that_subtracts_the_maximum_has_no_rule():
    network = Duel(lambda v, a: v + a - a.max(1, keepdim=True).values)
    with pytest.raises(whyrl.WhyrlError, match="'max'"):
        whyrl.explain(network, states(), "argmax")
    close(*(whyrl.explain(network, states(), "gradient", target=target).maps for target in ("value", "action")))


UNUSUAL = {
    "attention": lambda: Custom(
        lambda self, x: self.layer(x.flatten(1, 2)).mean(1)[:, :4],
        layer=nn.TransformerEncoderLayer(11, 1, 8, batch_first=True),
    ),
    "1-D convolution": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(3, 2, 140), nn.Flatten()),
    "masks": lambda: plain(Custom(lambda _, x: torch.where(x > 0.2, x, 0.5 * x).masked_fill(x > 0.9, 0))),
    "writes": lambda: plain(Custom(lambda _, x: torch.zeros_like(x).index_copy_(1, torch.tensor([1, 4]), x[:, :2]))),
    "upsampling": lambda: plain(nn.Upsample(scale_factor=2), nn.PReLU(), nn.InstanceNorm2d(6)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_operations_still_have_outputs_and_gradients(name, capfd):
    network, x = UNUSUAL[name]().eval(), torch.tensor(states(), requires_grad=True)
    network(x)[:, 1].sum().backward()
    result = whyrl.explain(network, x, "gradient", action=1)
    close(result.outputs, one_by_one(network, states()))
    close(result.maps, x.grad.sum(1))
    with pytest.raises(whyrl.WhyrlError, match="no rule"):
        whyrl.explain(network, x, "argmax")
    assert (whyrl.explain(network, x).method, capfd.readouterr().err) == ("occlusion", "")


def test_threads_and_chunks_change_nothing(enduro, drive):
    expected = whyrl.explain(enduro, drive)
    torch.set_num_threads(2)
    try:
        found = whyrl.explain(enduro, drive)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    close(found.maps, expected.maps)
    assert np.array_equal(found.actions, drive.actions)


def test_calls_side_by_side_leave_new_threads_their_width():
    def in_a_new_thread(function):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function).result()

    def call(_):
        whyrl.explain(whyrl.load(Duel()), states(8))
        return torch.get_num_threads(), in_a_new_thread(threads.width)

    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(3, initializer=threads.width) as pool:
            assert set(pool.map(call, range(6))) == {(2, 2)}
        assert in_a_new_thread(torch.get_num_threads) == 2
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize(
    "shape", [{"stride": 2}, {"padding": 1}, {"padding": (4, 0), "stride": (1, 3)}, {"kernel_size": 1, "padding": 3}]
)
def test_a_small_convolution_after_a_relu_is_the_modules(shape):
    network, x = plain(nn.Conv2d(6, 32, **{"kernel_size": (3, 2), **shape})), states(2, low=-1)
    close(whyrl.load(network).predict(x), one_by_one(network, x), 1e-5)


def test_a_wide_depthwise_layer_is_not_spelt_out():
    wide = nn.Conv2d(6, 512, 1), nn.ReLU(), nn.Conv2d(512, 512, 3, dilation=4, groups=512), nn.ReLU()
    agent = whyrl.load(plain(*wide))
    results = [whyrl.explain(agent, states(1), method) for method in ("argmax", "z+", "gradient")]
    whyrl.explain(agent, states(1), "occlusion", patch=7)
    close(results[0].maps.sum() + results[0].unassigned, results[0].outputs.max(1), 1e-3)
    graph = agent.meet(states(1))[0].graph
    assert max(vars(op).get("kernel", torch.zeros(0)).numel() for op in graph.path(graph.scores)) < 10**5


def test_an_own_function_is_a_method(tmp_path):
    def brightness(agent, states, actions, gain=1):
        """Bright is salient."""
        return states * gain

    result = whyrl.explain(Duel(), states(), brightness, gain=2)
    close(result.maps, 2 * states().sum(1))
    assert (result.method, result.caption, result.options) == ("brightness", "Bright is salient.", {"gain": 2})
    with pytest.raises(whyrl.WhyrlError, match=r"shape \(4,\)"):
        whyrl.explain(Duel(), states(), lambda agent, states, actions: actions)


def test_bytes_need_a_scale_unless_the_module_has_one():
    network, pixels = Duel(), (states() * 255).astype(np.uint8)
    with pytest.raises(whyrl.WhyrlError, match="scale=1/255"):
        whyrl.explain(network, pixels)
    expected = whyrl.explain(network, pixels / 255)
    scalers = [lambda _, x: x.float().div_(255), lambda _, x: x / 255 if x.max() > 1 else x]
    for agent in (whyrl.load(network, scale=1 / 255), *(nn.Sequential(Custom(s), network) for s in scalers)):
        close(whyrl.explain(agent, pixels).maps, expected.maps)


def test_policies_are_noticed_or_declared():
    network, x = plain(), states()
    expected = torch.tensor(one_by_one(network, x)).softmax(1)
    by_hand = Custom(lambda _, y: y.exp() / y.exp().sum(1, keepdim=True))
    for last in (nn.Softmax(1), nn.LogSoftmax(1), by_hand):
        close(whyrl.load(nn.Sequential(network, last)).predict(x), expected)
    close(whyrl.load(network, outputs="logits").predict(x), expected)
    with pytest.raises(whyrl.WhyrlError, match="are not probabilities"):
        whyrl.load(network, outputs="probabilities").predict(x)


def test_code_that_leaves_pytorch_gets_only_perturbation_methods():
    inner = plain()
    network = nn.Sequential(Custom(lambda _, x: torch.from_numpy(x.numpy() * 1)), inner)
    close(whyrl.explain(network, states(1), "occlusion").maps, whyrl.explain(inner, states(1), "occlusion").maps, 1e-3)
    for method in ("argmax", "gradient", "guided-backprop", "integrated-gradients"):
        with pytest.raises(whyrl.WhyrlError, match="cannot follow"):
            whyrl.explain(network, states(), method)


def remembering(self, x):
    self.total = getattr(self, "total", 0) + x
    return self.net(self.total)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Custom(remembering, net=plain()), "memory"),
        (lambda: plain(Custom(lambda _, x: F.dropout(x))), "random"),
        (lambda: Custom(lambda self, x: (self.net(x), self.net(x)), net=plain()), "continuous"),
        (lambda: Custom(lambda self, x: (self.net(x), self.net(x)[:, :1]), net=plain()), 'outputs="logits"'),
    ],
)
def test_networks_that_cannot_be_explained_rightly_are_refused(make, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        whyrl.explain(make(), states())


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (states()[0], {}, "cannot take states of shape"),
        (states(shape=(4, 13, 11)), {}, r"\(4, 13, 11\)"),
        (states()[:0], {}, "no states"),
        (states() * np.nan, {}, "NaN"),
        ({"image": states()}, {}, "dict"),
        (states(), {"method": "argmx"}, "Did you mean 'argmax'"),
        (states(), {"method": "occlusion", "pach": 2}, "Did you mean 'patch'"),
        (states(), {"method": "occlusion", "patch": 0}, "whole number"),
        (states(), {"method": "action-based"}, "not levels"),
        (states(), {"action": 4}, "0 to 3"),
        (states(), {"action": -1}, "0 to 3"),
        (states(), {"action": [0, 1]}, "each of the 4 states"),
        (states(), {"target": "probability"}, "Q-network"),
    ],
)
def test_bad_requests_are_refused(x, options, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        whyrl.explain(Duel(), x, **options)


def test_a_bundled_agent_refuses_states_that_are_already_scaled(enduro, drive):
    with pytest.raises(whyrl.WhyrlError, match="0 to 255"):
        enduro.predict(drive.observations / 255)
    close(enduro.predict(torch.tensor(drive.observations).double()), enduro.predict(drive))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", GENERAL)
def test_a_gpu_gives_the_same_maps(method):
    network = Duel()
    close(*(whyrl.explain(whyrl.load(network, device=d), states(), method).maps for d in ("cuda", "cpu")), 2e-3)
