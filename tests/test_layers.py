"""The kernels that skip a layer's zeros on the way up and down, against PyTorch."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from networks import close

from whyrl.graph import ops
from whyrl.graph.walk import pull
from whyrl.kernels import relevance
from whyrl.methods.lrp import rules
from whyrl.methods.sparse import send_down


def convolution(rng, channels, first):
    """Any size, stride and padding, and as many units as leave each kind of remainder in a vector."""
    rows, columns, units = *rng.integers(7, 15, 2).tolist(), int(rng.choice([1, 5, 16, 24, 48, 70]))
    size, stride, padding = (
        rng.integers(1, 7, 2).tolist(),
        rng.integers(1, 5, 2).tolist(),
        rng.integers(0, 6, 4).tolist(),
    )
    source = ops.Input((), (channels, rows, columns))
    source = source if first else ops.Activation([source], source.shape, "relu", torch.relu, 0)
    weight, bias = torch.randn(units, channels, *size), torch.randn(units)
    shape = F.conv2d(F.pad(torch.zeros(source.shape), padding), weight, None, stride).shape
    return ops.Conv([source], tuple(shape), weight, bias, tuple(stride), tuple(padding), (1, 1), 1)


def check(layer, x):
    found = layer.sparse(x.numpy())
    assert found is not None
    close(found, layer.apply(x.double(), layer.weight.double(), layer.bias.double()), 1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_a_convolution_of_any_geometry(seed):
    rng = np.random.default_rng(seed)
    layer = convolution(rng, int(rng.integers(1, 20)), first=False)
    check(layer, (torch.randn(2, *layer.inputs[0].shape) - 0.5).relu())


@pytest.mark.parametrize("seed", range(20))
def test_a_stack_of_frames_goes_by_its_differences(seed):
    layer = convolution(np.random.default_rng(seed), 4, first=True)
    layer.weight = layer.weight.sign()
    shape = layer.inputs[0].shape
    frames = (torch.rand(2, 1, *shape[1:]) + (torch.rand(2, *shape) < 0.03)) * 100
    check(layer, frames)
    assert "_of_differences" in vars(layer.sparse)


def test_channels_on_other_scales_are_not_taken_from_each_other():
    source, scales = ops.Input((), (16, 9, 9)), torch.tensor([1e6, *[1] * 15]).view(16, 1, 1)
    weight = torch.randn(16, 16, 3, 3) / scales
    layer = ops.Conv([source], (16, 7, 7), weight, torch.zeros(16), (1, 1), (0, 0, 0, 0), (1, 1), 1)
    check(layer, torch.rand(1, 1, 9, 9) * scales)


def test_a_unit_that_reads_one_frame_stays_exactly_silent_on_the_others():
    source, weight = ops.Input((), (4, 9, 9)), torch.eye(4)[:, :, None, None] * torch.rand(4, 4, 3, 3)
    layer = ops.Conv([source], (4, 7, 7), weight, torch.zeros(4), (1, 1), (0, 0, 0, 0), (1, 1), 1)
    x = torch.rand(1, 1, 9, 9) * torch.tensor([0.0, 1, 1, 1]).view(4, 1, 1)
    assert not layer(x.flip(1))[0, 3].any()
    assert not layer(x)[0, 0].any()


def test_a_large_batch_without_zeros_is_left_to_pytorch():
    source = ops.Input((), (3, 64, 64))
    layer = ops.Conv([source], (32, 62, 62), torch.randn(32, 3, 3, 3), torch.zeros(32), (1, 1), (0, 0, 0, 0), (1, 1), 1)
    assert layer.sparse(torch.rand(8, *source.shape).numpy()) is None


@pytest.mark.parametrize(("shape", "units"), [((1003,), 131), ((7, 9, 11), 256)])
def test_a_dense_layer(shape, units):
    source = ops.Input((), shape)
    layer = ops.Dense([source], (units,), torch.randn(units, source.size), torch.randn(units))
    check(layer, (torch.randn(12, *shape) - 1).relu())


RULES = {
    relevance.GRADIENT: lambda layer, a, z, r: (pull(layer, a, r), r * 0),
    relevance.EPSILON: partial(rules.epsilon, size=0.5),
    relevance.Z_PLUS: rules.z_plus,
    relevance.ARGMAX: rules.argmax,
}


@pytest.mark.parametrize("mode", RULES)
@pytest.mark.parametrize("seed", range(12))
def test_the_way_down_through_any_geometry(seed, mode):
    rng = np.random.default_rng(seed)
    layer = convolution(rng, int(rng.choice([1, 3, 4, 21])), first=True)
    x = torch.randn(3, *layer.inputs[0].shape)
    x[1] = x[1].relu()  # Between two states that need both halves.
    r = torch.randn(2, 3, *layer.shape) * (torch.rand(2, 3, *layer.shape) < 0.4)
    values = {layer.inputs[0]: x, layer: layer(x)}
    streams = [RULES[mode](layer, [x], values[layer], stream) for stream in r]
    expected = torch.stack([passed[0] for passed, _ in streams])
    for sum_channels in (False, True):
        found, lost = send_down(layer, values, r, mode, sum_channels, 0.5)
        close(found, expected.sum(2, keepdim=True) if sum_channels else expected)
        np.testing.assert_allclose(lost, sum(kept.flatten(1).sum(1) for _, kept in streams), rtol=1e-3, atol=1e-3)
