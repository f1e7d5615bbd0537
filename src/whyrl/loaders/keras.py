"""Whole Keras models: `.h5` from Keras 2 or 3, and Keras 3's `.keras`. Keras itself is not needed."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, by_name
from whyrl.core.errors import WhyrlError, require
from whyrl.core.files import check_size
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.sensor import Sensor
from whyrl.loaders import networks as net
from whyrl.loaders.keras_layers import OWN_CLASS, Config, rebuilt
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import MAX_BYTES
from whyrl.sensors.image import LARGEST_GRID
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import LAST, Spatial


class Model(nn.Module):
    """Layers in order, each with the names of those that feed it."""

    def __init__(self, inputs: dict[str, str]) -> None:
        super().__init__()
        self.inputs, self.layers = inputs, nn.ModuleList()
        self.wires: list[tuple[str, list[str]]] = []
        self.outputs: list[str] = []

    def forward(self, observation: Any) -> Any:
        values = {self.inputs[name]: x for name, x in by_name(observation).items()}
        for layer, (name, sources) in zip(self.layers, self.wires, strict=True):
            values[name] = layer(*(values[source] for source in sources))
        return tuple(values[name] for name in self.outputs) if len(self.outputs) > 1 else values[self.outputs[0]]


@dataclass(frozen=True)
class InH5:
    """Weights are filed by each layer's name. Those of a model inside the model lie together under its name."""

    file: Any
    outer: str = ""

    def own(self, layer: Config) -> list[Tensor]:
        name = layer["config"]["name"]
        group = self.file["model_weights"].get(self.outer or name)
        paths = [p.decode() if isinstance(p, bytes) else p for p in group.attrs["weight_names"]] if group else []
        return _tensors(self.file, [group[path] for path in paths if not self.outer or name in path.split("/")])

    def inside(self, layer: Config) -> "InH5":
        return InH5(self.file, self.outer or layer["config"]["name"])


@dataclass(frozen=True)
class InArchive:
    """Weights are filed by each layer's class, numbered in the model's order."""

    file: Any
    outer: str = ""
    seen: Counter[str] = field(default_factory=Counter)

    def own(self, layer: Config) -> list[Tensor]:
        group = self.file.get(f"{self._next(layer)}/vars", ())
        return _tensors(self.file, [group[str(number)] for number in range(len(group))])

    def inside(self, layer: Config) -> "InArchive":
        return InArchive(self.file, self._next(layer))

    def _next(self, layer: Config) -> str:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", layer["class_name"]).lower()
        self.seen[kind] += 1
        return f"{self.outer}/layers/{kind}_{self.seen[kind] - 1}".removesuffix("_0")


def read_h5(path: Path, options: Options) -> Agent:
    with require("h5py", "keras").File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise WhyrlError("it holds weights but no model. Save the whole model, with model.save(path).")
        _check_total(file["model_weights"])
        return _agent(json.loads(file.attrs["model_config"]), InH5(file), options)


def read_archive(path: Path, options: Options) -> Agent:
    with zipfile.ZipFile(path) as archive:
        config, saved = json.loads(archive.read("config.json")), archive.read("model.weights.h5")
    with require("h5py", "keras").File(io.BytesIO(saved), "r") as file:
        _check_total(file.get("layers", file))
        return _agent(config, InArchive(file), options)


def _check_total(group: Any) -> None:
    """By their headers, since a small file may hold large, compressed arrays."""
    sizes: list[int] = []
    group.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
    check_size("as float32, the network", 4 * sum(sizes), MAX_BYTES)


def _tensors(file: Any, datasets: list[Any]) -> list[Tensor]:
    for dataset in datasets:
        if dataset.file != file or dataset.external or dataset.is_virtual:
            raise WhyrlError(f"{dataset.name} points into another file. Save the model whole.")
    return [torch.from_numpy(np.array(dataset[()], "f4")) for dataset in datasets]


def _model(saved: Config, weights: InH5 | InArchive) -> tuple[Model, dict[str, tuple[int, ...]]]:
    """And the shapes of its inputs."""
    config = saved["config"] if isinstance(saved["config"], dict) else {"layers": saved["config"]}
    if "layers" not in config:
        raise WhyrlError(f"it is a subclassed model, whose layers are joined by code that is not read. {OWN_CLASS}")
    shapes = _input_shapes(config)
    entries = {ONLY: next(iter(shapes))} if len(shapes) == 1 else {name: name for name in shapes}
    model, before = Model(entries), next(iter(shapes))
    values = {name: torch.zeros(1, *net.check_input(shape)) for name, shape in shapes.items()}
    for layer in config["layers"]:
        name = layer["config"]["name"]
        if layer["class_name"] != "InputLayer":
            sources = _sources(layer) or [before]
            model.layers.append(_layer(layer, weights, values[sources[0]].shape[1:]))
            model.wires.append((name, sources))
            values[name], before = model.layers[-1](*(values[source] for source in sources)), name
    model.outputs = list(_names(config.get("output_layers", []))) or [before]
    return model, {entry: shapes[name] for entry, name in entries.items()}


def _layer(layer: Config, weights: InH5 | InArchive, size: torch.Size) -> nn.Module:
    if layer["class_name"] not in ("Sequential", "Functional", "Model"):
        return rebuilt(layer, weights.own(layer), size)
    model, shapes = _model(layer, weights.inside(layer))
    if len(shapes) > 1 or len(model.outputs) > 1:
        raise WhyrlError(f"its inner model {layer['config']['name']} has several inputs or outputs. {OWN_CLASS}")
    return model


def _agent(saved: Config, weights: InH5 | InArchive, options: Options) -> Agent:
    model, shapes = _model(saved, weights)
    rescales = re.search(r'"class_name": "(Rescaling|Normalization|(True)?Divide)"', json.dumps(saved))
    pictures = any(len(shape) == 3 and min(shape[:2]) > LARGEST_GRID for shape in shapes.values())
    if pictures and options.scale is None and not rescales:
        raise WhyrlError(
            "it does not record how its input was scaled. Give --scale 1/255 (scale=1/255) if it was "
            "trained on pixels from 0 to 1, as the selective-LRP paper's agents were, or --scale 1 for raw bytes."
        )
    sensors = {entry: _sensor(shape) for entry, shape in shapes.items()}
    return Agent(model, sensors, preprocessing=Preprocessing(start_actions=(), zero_start=True))


def _input_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    """In Keras 2, a sequence's first layer may hold the shape, with no input layer before it."""
    layers = config["layers"]
    inputs = {layer["config"]["name"]: layer["config"] for layer in layers if layer["class_name"] == "InputLayer"}
    shapes = {}
    for name, own in (inputs or {"(input)": layers[0]["config"]}).items():
        shape = own.get("batch_shape") or own.get("batch_input_shape") or config.get("build_input_shape")
        if not shape or None in shape[1:]:
            raise WhyrlError("it does not record one shape for its input. Begin the model with keras.Input(shape).")
        shapes[name] = tuple(shape[1:])
    return shapes


def _sensor(shape: tuple[int, ...]) -> Sensor:
    sensor = recognise(np.zeros((1, *shape), np.float32))
    return sensor.laid_out(LAST) if isinstance(sensor, Spatial) else sensor


def _sources(layer: Config) -> list[str]:
    calls = layer.get("inbound_nodes") or []
    if len(calls) > 1:
        raise WhyrlError(f"its layer {layer['config']['name']} is used more than once. {OWN_CLASS}")
    return list(_names(calls))


def _names(value: Any) -> Iterator[str]:
    """Both versions refer to a layer's output as a list that starts with the layer's name."""
    if isinstance(value, list) and len(value) > 2 and isinstance(value[0], str):
        yield value[0]
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _names(each)
