"""Keras layers as PyTorch modules. Channels stay last between them."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from whyrl.core.errors import WhyrlError
from whyrl.loaders import networks as net

Config = dict[str, Any]
OWN_CLASS = "Rebuild the network in PyTorch and pass that module, or if it has no recurrent layer, export it to ONNX."
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "leaky_relu": partial(nn.LeakyReLU, 0.2),
    "elu": nn.ELU,
    "selu": nn.SELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "swish": nn.SiLU,
    "mish": nn.Mish,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "softplus": nn.Softplus,
    "softmax": partial(nn.Softmax, -1),
    "log_softmax": partial(nn.LogSoftmax, -1),
}


class NotRead(Exception):
    """A layer has a setting that is not rebuilt."""


class Apply(nn.Module):
    def __init__(self, function: Callable[..., Tensor], *arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.arguments)


class Merge(nn.Module):
    """Two or more inputs, the last of which may be a constant."""

    def __init__(self, function: Callable[..., Tensor], constants: tuple[float, ...] = ()) -> None:
        super().__init__()
        self.function, self.constants = function, constants

    def forward(self, *xs: Tensor) -> Tensor:
        return functools.reduce(self.function, (*xs, *self.constants))  # type: ignore[return-value]


class Affine(nn.Module):
    def __init__(self, scale: Any, shift: Any) -> None:
        super().__init__()
        self.scale, self.shift = (nn.Parameter(torch.as_tensor(each).float()) for each in (scale, shift))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


def rebuilt(layer: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    """`size` is that of its first input, without the batch."""
    kind, config = layer["class_name"], layer["config"]
    if kind not in LAYERS and kind not in MERGES:
        raise WhyrlError(f"it has a {kind} layer, which is not read. {OWN_CLASS}")
    try:
        _need(config.get("data_format") in (None, "channels_last"))
        _need(not config.get("quantization_config") and not config.get("lora_rank"))
        if kind in MERGES:
            return Merge(MERGES[kind], _constants(layer))
        module, activation = LAYERS[kind](config, weights, size), config.get("activation", "linear")
        _need(isinstance(activation, str) and activation in ACTIVATIONS)
    except NotRead:
        raise WhyrlError(f"its layer {config['name']} has a layout or setting that is not read. {OWN_CLASS}") from None
    return module if activation == "linear" else nn.Sequential(module, ACTIVATIONS[activation]())


def _need(condition: bool) -> None:
    if not condition:
        raise NotRead


def _constants(layer: Config) -> tuple[float, ...]:
    """In Keras 3, `x / 255` is an operation with a number among its arguments."""
    (call,) = layer["inbound_nodes"]
    first, *rest = call["args"] if isinstance(call, dict) else [call]
    numbers = tuple(each for each in rest if isinstance(each, int | float))
    tensors = [each for each in rest if isinstance(each, dict) and each.get("class_name") == "__keras_tensor__"]
    _need(not isinstance(first, int | float) and len(numbers) + len(tensors) == len(rest))
    return numbers


def _channels_first(*modules: nn.Module) -> nn.Module:
    return nn.Sequential(Apply(torch.movedim, -1, 1), *modules, Apply(torch.movedim, 1, -1))


def _dense(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    return net.layer(weights[0].T, weights[1] if config["use_bias"] else None)


def _convolution(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    _need(set(config.get("dilation_rate", [1])) == {1} and config.get("groups", 1) == 1)
    kernel, stride = net.from_tensorflow(weights[0]), tuple(config["strides"])
    padding = [net.same_padding(size[:2], kernel.shape[2:], stride)] if config["padding"] == "same" else []
    return _channels_first(*padding, net.layer(kernel, weights[1] if config["use_bias"] else None, stride))


def _pooling(kind: Any, config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    padding: Any = net.same_padding(size[:2], config["pool_size"], config["strides"])
    _need(config["padding"] == "valid" or not any(padding.padding))
    return _channels_first(kind(config["pool_size"], config["strides"]))


def _on_last_axis(config: Config, size: torch.Size) -> None:
    _need(config.get("axis", -1) in (-1, len(size), [-1], [len(size)]))


def _scale_and_shift(config: Config, weights: list[Tensor], size: torch.Size) -> tuple[Tensor, Tensor]:
    _on_last_axis(config, size)
    scale = weights[0] if config["scale"] else torch.ones(size[-1])
    return scale, weights[int(config["scale"])] if config["center"] else torch.zeros(size[-1])


def _batch_norm(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    _need(not config.get("renorm"))
    scale, shift = _scale_and_shift(config, weights, size)
    scale = scale / (weights[-1] + config["epsilon"]).sqrt()
    return Affine(scale, shift - weights[-2] * scale)


def _layer_norm(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    _need(not config.get("rms_scaling"))
    norm = nn.LayerNorm(size[-1], config["epsilon"])
    norm.weight.data, norm.bias.data = _scale_and_shift(config, weights, size)
    return norm


def _normalization(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    _on_last_axis(config, size)
    _need(not config.get("invert"))
    mean, variance = weights[:2] or (torch.tensor(config[name]) for name in ("mean", "variance"))
    scale = 1 / variance.sqrt().clamp(min=1e-7)
    return Affine(scale, -mean * scale)


def _relu(config: Config, weights: list[Tensor], size: torch.Size) -> nn.Module:
    _need(not config.get("threshold") and config.get("max_value") is None)
    return nn.LeakyReLU(config["negative_slope"]) if config.get("negative_slope") else nn.ReLU()


class Concatenate(nn.Module):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, *xs: Tensor) -> Tensor:
        return torch.cat(xs, self.axis)


MERGES: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Subtract": torch.sub,
    "Multiply": torch.mul,
    "Divide": torch.div,
    "TrueDivide": torch.div,
}
LAYERS: dict[str, Callable[[Config, list[Tensor], torch.Size], nn.Module]] = {
    "Dense": _dense,
    "Conv2D": _convolution,
    "MaxPooling2D": partial(_pooling, nn.MaxPool2d),
    "AveragePooling2D": partial(_pooling, nn.AvgPool2d),
    "GlobalAveragePooling2D": lambda config, *_: Apply(torch.mean, (1, 2), config.get("keepdims", False)),
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "Normalization": _normalization,
    "Rescaling": lambda config, *_: Affine(config["scale"], config["offset"]),
    "ReLU": _relu,
    "LeakyReLU": lambda config, *_: nn.LeakyReLU(config["negative_slope" if "negative_slope" in config else "alpha"]),
    "ELU": lambda config, *_: nn.ELU(config["alpha"]),
    "Softmax": lambda config, *_: nn.Softmax(config["axis"]),
    "Flatten": lambda *_: nn.Flatten(),
    "Reshape": lambda config, *_: Apply(torch.reshape, (1, *config["target_shape"])),
    "Permute": lambda config, *_: Apply(torch.permute, (0, *config["dims"])),
    "Concatenate": lambda config, *_: Concatenate(config["axis"]),
    "Mean": lambda config, *_: Apply(torch.mean, config["axis"], config["keepdims"]),
    **dict.fromkeys(("Activation", "Dropout", "GaussianNoise", "Identity"), lambda *_: nn.Identity()),
}
