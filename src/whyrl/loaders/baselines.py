"""OpenAI Baselines' deepq, saved by joblib, alone or inside an ActWrapper."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import SIZE, Preprocessing
from whyrl.loaders import networks as net
from whyrl.loaders.inert import Inert, array, read_pickle
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import FROM_TENSORFLOW, MAX_BYTES, SAVE_THE_WEIGHTS
from whyrl.storage.npz import open_zip

SCOPE = "deepq/q_func/"


class Deepq(nn.Sequential):
    may_divide_twice = True  # For some months of 2018, Baselines' wrappers divided by 255 as well as its network.


def read(path: Path, options: Options) -> Agent:
    variables = _variables(path.read_bytes())

    def take(name: str, stride: int = 1) -> nn.Module:
        kernel, bias = ("weights", "biases") if f"{name}/weights" in variables else ("w", "b")
        weight = net.from_tensorflow(variables.pop(f"{name}/{kernel}"))
        return net.layer(weight, variables.pop(f"{name}/{bias}"), stride)

    def stream(scope: str) -> nn.Module:
        count = sum(name.startswith(f"{scope}/fully_connected") for name in variables) // 2
        return net.mlp(take(f"{scope}/fully_connected_{n}".removesuffix("_0")) for n in range(count))

    parts: list[nn.Module] = []
    if "convnet/Conv/weights" in variables:
        channels, size = variables["convnet/Conv/weights"].shape[2], SIZE
        for name, stride in zip(("Conv", "Conv_1", "Conv_2"), net.NATURE_STRIDES, strict=True):
            padding = net.same_padding([size] * 2, variables[f"convnet/{name}/weights"].shape[:2], [stride] * 2)
            parts += [padding, take(f"convnet/{name}", stride), nn.ReLU()]
            size = -(-size // stride)
        parts.append(net.FlattenChannelLast())
    elif "c1/w" in variables:
        channels, convs = variables["c1/w"].shape[2], map(take, ("c1", "c2", "c3"), net.NATURE_STRIDES)
        parts += [net.activated(convs), net.FlattenChannelLast(), take("fc1"), nn.ReLU()]
    else:
        raise WhyrlError("it is a Baselines agent, but not on one of the two Atari networks (conv_only and cnn).")
    advantage, dueling = stream("action_value"), any(name.startswith("state_value") for name in variables)
    parts.append(net.Dueling(stream("state_value"), advantage) if dueling else advantage)
    if variables:
        raise WhyrlError(f"it has layers that whyrl cannot place: {', '.join(list(variables)[:4])}.")
    network, preprocessing = Deepq(net.Divide(), *parts), Preprocessing(start_actions=(1, 2))
    sensors = net.pixels((channels, SIZE, SIZE))
    return Agent(network, sensors, outputs="q", takes_bytes=True, preprocessing=preprocessing)


def _as_data(data: bytes) -> Any:
    try:
        return read_pickle(data)
    except (TypeError, AttributeError, pickle.UnpicklingError):
        if not data.endswith(pickle.STOP):
            raise
        return Inert()  # It is whole, and made of things that mean nothing without their code.


def _something_else(saved: Any) -> WhyrlError:
    held = (saved.name or "object") if isinstance(saved, Inert) else type(saved).__name__
    if held.endswith(".VecNormalize"):
        return WhyrlError("it holds a VecNormalize's statistics. Give the agent's zip, and this with --normalization.")
    if isinstance(saved, tuple) and saved and isinstance(saved[0], dict) and "observation_space" in saved[0]:
        return WhyrlError(f"it is a Stable Baselines 2 agent, which is not read. {FROM_TENSORFLOW}")
    return WhyrlError(
        f"it is a pickled {held[:80]}, not a Baselines deepq agent, and whyrl runs no pickled code. {SAVE_THE_WEIGHTS}"
    )


def _variables(data: bytes) -> dict[str, Tensor]:
    saved = _as_data(data)
    if isinstance(saved, tuple | list) and saved and isinstance(saved[0], bytes):
        with open_zip(io.BytesIO(saved[0]), MAX_BYTES) as archive:
            if "model" not in archive.namelist():
                raise WhyrlError(
                    "it wraps a TensorFlow checkpoint. Save it again with Baselines from September 2018 on."
                )
            saved = read_pickle(archive.read("model"))
    keys = saved if isinstance(saved, dict) else ()
    names = [name for name in keys if isinstance(name, str) and name.startswith(SCOPE)]
    if not names:
        raise _something_else(saved)
    return {
        name.removeprefix(SCOPE).removesuffix(":0"): torch.from_numpy(array(saved[name]).astype("f4"))
        for name in names
        if "/Adam" not in name
    }
