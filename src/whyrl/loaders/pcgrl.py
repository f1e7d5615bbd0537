"""gym-pcgrl's agents. Their `model_N.pkl` is a ZIP archive, and its weights say which game it is for."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError
from whyrl.levels.brief import Brief
from whyrl.levels.games import GAMES
from whyrl.levels.representation import Representation
from whyrl.loaders import networks as net
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import FROM_TENSORFLOW, MAX_BYTES
from whyrl.sensors import Tiles
from whyrl.storage.npz import read_arrays

WIDE_CRITIC = {"v1": 2, "v2": 2, "v4": 1}  # Its convolutions' strides. Small boards have no v2.


def read(path: Path, options: Options) -> Agent:
    with zipfile.ZipFile(path) as archive:
        arrays = read_arrays(io.BytesIO(archive.read("parameters")), MAX_BYTES)
    weights = {re.sub("^model/|:0$", "", name): torch.from_numpy(each.astype("f4")) for name, each in arrays.items()}
    first = weights.get("c1/w", torch.zeros(0, 0, 0))
    game = next((game for game in GAMES.values() if (3, 3, game.channels) == first.shape[:3]), None)
    actions = len(weights.get("pi/b", ())) - len(game.tiles) if game else 0
    representation = "wide" if "c8/w" in weights else {1: "narrow", 4: "turtle"}.get(actions)
    if game is None or representation is None:
        raise WhyrlError(f"it is a Stable Baselines 2 agent, but not one that gym-pcgrl published. {FROM_TENSORFLOW}")

    def take(name: str, stride: int = 1, padding: int = 0) -> nn.Module:
        return net.layer(net.from_tensorflow(weights[f"{name}/w"]), weights[f"{name}/b"], stride, padding)

    def flat(layers: Iterable[nn.Module]) -> nn.Sequential:
        return net.activated(layers).append(net.FlattenChannelLast())

    view = Representation(Brief(game.name), representation)
    sensor = Tiles.of(view)
    if representation == "wide":
        trunk = net.activated(take(f"c{n}", padding=1) for n in range(1, 9))
        critic = flat(take(name, stride) for name, stride in WIDE_CRITIC.items() if f"{name}/w" in weights)
        heads = net.ActorCritic(net.FlattenChannelLast(), critic.append(take("vf")))
    else:
        unstrided = weights["c3/b"].numel() * (sensor.encoded_shape[-1] - 6) ** 2 == len(weights["fc1/w"])
        strides = (1, 1, 1) if unstrided else (2, 2, 1)
        trunk = flat(map(take, ("c1", "c2", "c3"), strides)).extend([take("fc1"), nn.ReLU()])
        heads = net.ActorCritic(take("pi"), take("vf"))
    return Agent(nn.Sequential(trunk, heads), {ONLY: sensor}, outputs="logits", env=view.env_id)
