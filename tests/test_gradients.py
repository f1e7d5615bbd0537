"""Gradient methods against Captum."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from captum import attr
from networks import ZOO, Custom, close, one_by_one, plain, states
from torch import nn

import whyrl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ACTIONS = [0, 3, 1, 2, 0, 1]


def captum(method, network, x):
    given = {"inputs": torch.tensor(x, requires_grad=True), "target": ACTIONS}
    if method == "grad-cam":
        cam = attr.LayerGradCam(network, network[3]).attribute(**given, relu_attributions=True)
        return F.interpolate(cam, x.shape[2:], mode="bilinear")[:, 0].detach()
    found = {
        "gradient": lambda: attr.Saliency(network).attribute(**given, abs=False),
        "integrated-gradients": lambda: attr.IntegratedGradients(network).attribute(**given),
        "guided-backprop": lambda: attr.GuidedBackprop(network).attribute(**given),
        "deconvolution": lambda: attr.Deconvolution(network).attribute(**given),
        "guided-grad-cam": lambda: attr.GuidedGradCam(network, network[3]).attribute(
            **given, interpolate_mode="bilinear"
        ),
    }
    return found[method]().sum(1).detach()


def respelt(network, relu):
    def forward(self, x):
        return self.net[7](self.relu(self.net[5](self.relu(self.net[2](self.relu(self.net[0](x)))).flatten(1))))

    return Custom(forward, net=network, relu=relu)


@pytest.mark.parametrize("relu", [nn.ReLU(inplace=True), F.relu, torch.relu_, lambda x: x.clamp(min=0)])
@pytest.mark.parametrize(
    "method", ["gradient", "integrated-gradients", "guided-backprop", "deconvolution", "grad-cam", "guided-grad-cam"]
)
def test_equals_captum_however_relu_is_spelt(path, method, relu):
    network, x = plain(nn.Conv2d(6, 5, 3, 2, 1), nn.ReLU()), states(6, low=-0.5)
    expected = captum(method, network, x)
    assert expected.any()
    close(whyrl.explain(respelt(network, relu), x, method, action=ACTIONS).maps, expected)


def test_epsilon_equals_captum(path):
    parts = {"conv": nn.Conv2d(3, 4, 3), "relu": nn.ReLU(), "out": nn.Linear(396, 4)}
    network, x = Custom(lambda self, x: self.out(self.relu(self.conv(x)).flatten(1)), **parts), states(6)
    found = whyrl.explain(network, x, "epsilon", action=ACTIONS).maps
    close(found, attr.LRP(network).attribute(torch.tensor(x), target=ACTIONS).sum(1).detach(), 1e-3)


@pytest.mark.parametrize("name", ZOO)
def test_the_gradient_equals_autograd(name):
    network, x = ZOO[name]().eval(), torch.tensor(states(6), requires_grad=True)
    sum(network(state[None])[0, action] for state, action in zip(x, ACTIONS, strict=True)).backward()
    target = "probability" if name == "policy" else "action"
    close(whyrl.explain(network, x, "gradient", action=ACTIONS, target=target, keep_channels=True).maps, x.grad)


@pytest.mark.parametrize("name", ["shifted input", "no convolution", "branches", "dueling c51"])
def test_integrated_gradients_add_up(name):
    network, x = ZOO[name](), states()
    maps = whyrl.explain(network, x, "integrated-gradients", action=1, steps=400).maps
    close(maps.sum((1, 2)), one_by_one(network, x)[:, 1] - one_by_one(network, np.zeros_like(x))[:, 1], 0.02)


@pytest.mark.parametrize("method", ["gradient", "integrated-gradients", "guided-backprop"])
def test_an_embedding_has_no_gradient_to_show(method):
    network = Custom(lambda self, x: self.table(x.long()).sum(1), table=nn.Embedding(5, 3))
    with pytest.raises(whyrl.WhyrlError, match="no gradient there"):
        whyrl.explain(network, np.arange(4)[None], method)


def test_an_index_beside_a_smooth_path_is_no_obstacle():
    network = Custom(lambda _, x: x * x.gather(1, x.argmax(1, keepdim=True)))
    close(whyrl.explain(network, np.float32([[2, 3]]), "gradient", action=0).maps, [[3, 2]])
