"""Whole-model Keras 2 `.h5` files whose layers form one chain."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError, require
from whyrl.core.files import check_size
from whyrl.core.preprocessing import Preprocessing
from whyrl.loaders import networks as net
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import MAX_BYTES
from whyrl.sensors import Features, Image
from whyrl.sensors.spatial import LAST

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "tanh": nn.Tanh,
    "softmax": lambda: nn.Softmax(1),
}
OWN_CLASS = "Rebuild the network in PyTorch and pass that module."


def read(path: Path, options: Options) -> Agent:
    with require("h5py", "keras").File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise WhyrlError("it holds weights but no model. Save the whole model, with model.save(path).")
        config = json.loads(file.attrs["model_config"])["config"]
        layers = config["layers"] if isinstance(config, dict) else config
        _, *size = layers[0]["config"]["batch_input_shape"]
        shape = (size[2], *size[:2]) if len(size) == 3 else tuple(size)
        network = nn.Sequential()
        for before, layer in zip([None, *layers], layers, strict=False):
            sources = [source[0] for node in layer.get("inbound_nodes", []) for source in node]
            if sources and sources != [before and before["config"]["name"]]:
                raise WhyrlError(f"its layers branch at {layer['config']['name']}; only one chain is read. {OWN_CLASS}")
            current = net.try_out(network, shape).shape[2:]
            network.extend(
                _parts(layer["class_name"], layer["config"], _weights(file, layer["config"]["name"]), current)
            )
    if len(shape) != 3:
        return Agent(network, {ONLY: Features(shape)})
    if options.scale is None:
        raise WhyrlError(
            "it does not record how its input was scaled. Give --scale 1/255 (scale=1/255) if it was "
            "trained on pixels from 0 to 1, as the selective-LRP paper's agents were, or --scale 1 for raw bytes."
        )
    preprocessing = Preprocessing(start_actions=(), zero_start=True)
    return Agent(network.insert(0, net.ChannelsFirst()), {ONLY: Image(tuple(size), LAST)}, preprocessing=preprocessing)


def _weights(file: Any, name: str) -> list[Tensor]:
    group = file["model_weights"].get(name)
    datasets = [group[weight] for weight in group.attrs["weight_names"]] if group else []
    for dataset in datasets:
        check_size(f"by its header, {dataset.name}", dataset.nbytes, MAX_BYTES // 4)
        if dataset.file != file or dataset.external or dataset.is_virtual:
            raise WhyrlError(f"{dataset.name} points into another file. Save the model whole.")
    return [torch.from_numpy(dataset[()].astype("f4")) for dataset in datasets]


def _parts(kind: str, config: dict[str, Any], weights: list[Tensor], size: torch.Size) -> list[nn.Module]:
    activation = config.get("activation", "linear")
    plain = config.get("data_format", "channels_last") == "channels_last" and set(config.get("dilation_rate", [1])) == {
        1
    }
    if not plain or activation not in ACTIVATIONS or (activation == "softmax" and size):
        raise WhyrlError(
            f"its layer {config['name']} has a layout, dilation or activation that is not read. {OWN_CLASS}"
        )
    parts: list[nn.Module] = []
    if kind == "Conv2D" or (kind == "Dense" and not size):
        kernel, stride = net.from_tensorflow(weights[0]), tuple(config.get("strides", (1, 1)))
        parts += [net.same_padding(size, kernel.shape[2:], stride)] if config.get("padding") == "same" else []
        parts.append(net.layer(kernel, weights[1] if config["use_bias"] else None, stride))
    elif kind == "Flatten":
        parts.append(net.FlattenChannelLast() if len(size) == 2 else nn.Flatten())
    elif kind in ("MaxPooling2D", "AveragePooling2D") and config["padding"] == "valid":
        parts.append((nn.MaxPool2d if "Max" in kind else nn.AvgPool2d)(config["pool_size"], config["strides"]))
    elif kind not in ("InputLayer", "Activation", "Dropout"):
        raise WhyrlError(f"it has a {kind} layer, which is not read. {OWN_CLASS}")
    return [*parts, ACTIVATIONS[activation]()]
