"""whyrl's own agent files: safetensors, with a description in the metadata.

The tensors are `conv.N` and `dense.N` for the trunk, which flattens channel-last, then `value.N`
and `advantage.N`, or `actor.N` and `critic.N`. A ReLU follows every layer but a head's last.
A controllable generator's tensors have the names of `Generator`'s parameters.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.atari.games import find_game
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, atomic, check_version
from whyrl.core.preprocessing import Preprocessing
from whyrl.levels.env import OwnEnv
from whyrl.levels.scope import Scope
from whyrl.loaders import networks as net
from whyrl.loaders.generator import Generator
from whyrl.sensors import Tiles

FORMAT, VERSION = "whyrl-agent", 1


def flat_weights(layers: Mapping[str, Any]) -> dict[str, Tensor]:
    """Pairs of weight and bias, by layer, as the file's half-precision tensors."""
    pairs = ((name, zip(("weight", "bias"), pair, strict=True)) for name, pair in layers.items())
    return {f"{name}.{part}": tensor.detach().cpu().half() for name, pair in pairs for part, tensor in pair}


def write(path: PathLike, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    """Each entry of the description becomes one entry of the metadata, as JSON."""
    metadata = {"format": FORMAT, "format_version": str(VERSION), **{k: json.dumps(v) for k, v in description.items()}}
    write_tensors(path, tensors, metadata)


def write_tensors(path: PathLike, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    with atomic(path) as draft:
        draft.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, metadata))


def read(path: Path, options: Any) -> Agent | net.Weights:
    """Other people's safetensors files hold only weights."""
    data = path.read_bytes()  # The library cannot open a file whose name is not UTF-8.
    weights, header = load(data), json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    metadata = header.get("__metadata__") or {}
    return build(weights, describe(metadata)) if metadata.get("format") == FORMAT else weights


def describe(metadata: Mapping[str, str]) -> dict[str, Any]:
    check_version(int(metadata["format_version"]), VERSION)
    return {key: json.loads(text) for key, text in metadata.items() if key != "format"}


def build(weights: net.Weights, description: Mapping[str, Any]) -> Agent:
    architecture = description["architecture"]
    if architecture["head"] == "generator":
        return _generator(weights, description)

    def layers(section: str) -> list[nn.Module]:
        return [net.named(weights, name) for name in net.numbered(weights, section)]

    convs = zip(net.numbered(weights, "conv"), architecture["strides"], strict=True)
    network = nn.Sequential(
        net.Divide(architecture["divide"]),
        net.activated(net.named(weights, name, stride, architecture["padding"]) for name, stride in convs),
        net.FlattenChannelLast(),
        net.activated(layers("dense")),
    )
    seen, metadata = description["preprocessing"], dict(description)
    if architecture["head"] == "dueling":
        network.append(net.Dueling(net.mlp(layers("value")), net.mlp(layers("advantage"))))
        return Agent(
            network,
            net.pixels(architecture["input"]),
            outputs="q",
            takes_bytes=True,
            env=find_game(description["environment"]),
            preprocessing=Preprocessing(**seen),
            metadata=metadata,
        )
    if architecture["head"] == "actor-critic":
        network.append(net.ActorCritic(net.mlp(layers("actor")), net.mlp(layers("critic"))))
        sensor = Tiles.restored(seen)
        return Agent(network, {ONLY: sensor}, outputs="logits", env=sensor.view.env_id, metadata=metadata)
    raise WhyrlError(f"its head, {architecture['head']!r}, is unknown to this version. Upgrade whyrl.")


def _generator(weights: net.Weights, description: Mapping[str, Any]) -> Agent:
    sensor = Tiles.restored(description["preprocessing"])
    Scope.restored(sensor.view.rules, description["scope"])  # A damaged one is refused now, and not in some later run.
    tiles, layers = len(sensor.view.rules.facts.tiles), len(net.numbered(weights, "conv"))
    with torch.device("meta"):
        network = Generator(sensor.shape[0], tiles, len(weights["stem.bias"]), layers)
    network.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    return Agent(network, {ONLY: sensor}, outputs="logits", env=OwnEnv(sensor.view), metadata=dict(description))
