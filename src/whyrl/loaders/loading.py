"""`load`: an `Agent` from whatever the user has. No code from a checkpoint ever runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import torch
from torch import nn

from whyrl.agent import Agent, snapshot
from whyrl.core.errors import WhyrlError, positive_number, unknown
from whyrl.core.files import reading
from whyrl.core.preprocessing import Preprocessing
from whyrl.graph.graph import Outputs
from whyrl.graph.threads import one_thread
from whyrl.levels.representation import view_of
from whyrl.loaders import formats, own_model, sb3
from whyrl.loaders.networks import try_out
from whyrl.loaders.normalization import normalize
from whyrl.loaders.sources import locate
from whyrl.loaders.tensors import MAX_BYTES


@one_thread()
def load(
    source: Any,
    *,
    env: Any = None,
    model: Any = None,
    outputs: Outputs | None = None,
    scale: float | None = None,
    device: str = "cpu",
    normalization: Any = None,
    preprocessing: Preprocessing | None = None,
) -> Agent:
    """Load a bundled name, a path, `hf://owner/repo/file`, `pcgrl/zelda/turtle/1`, a module or an SB3 model.

    env: what the agent plays: a name, a Gymnasium environment, or a function that makes one.
    model: the network for a bare state dict: a module, or "file.py:Name", called without arguments.
    outputs: what a module returns: "q", "logits" or "probabilities". By default "q", unless it ends in a softmax.
    scale: multiplies the states before the network sees them, such as 1/255.
    normalization: observation statistics: a `VecNormalize`, its saved file, or a dict of `mean` and `var`.
    preprocessing: for Atari, in place of the one that the format implies.
    """
    if outputs is not None and outputs not in get_args(Outputs):
        raise unknown("kind of outputs", outputs, get_args(Outputs))
    device = check_device(device)
    agent = _open(source, None if model is None else own_model.build(model))
    if normalization is not None:
        normalize(agent, normalization)
    if scale is not None:
        agent.scale = positive_number("scale", scale)
        if agent.takes_bytes and scale != 1:
            raise WhyrlError(
                f"A scale was given, but {agent.name}'s format already says how pixels are scaled. Leave it out."
            )
    elif agent.needs_scale:
        raise WhyrlError(
            f"{agent.name} does not record how its input was scaled. Give --scale 1/255 (scale=1/255) if it was "
            "trained on pixels from 0 to 1, as the selective-LRP paper's agents were, or --scale 1 for raw bytes."
        )
    if normalization is not None or not isinstance(source, str | os.PathLike):
        agent.network = snapshot(agent.network)
    agent.network.to(device)
    agent.device, agent.declared_outputs = device, outputs or agent.declared_outputs
    agent.env, agent.preprocessing = agent.env if env is None else env, preprocessing or agent.preprocessing
    agent.view = agent.view or view_of(agent.env)
    return agent


def as_agent(source: Any) -> Agent:
    return source if isinstance(source, Agent) else load(source)


def check_device(device: Any) -> str:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError) as error:
        raise WhyrlError(f'The device {device!r} is not available here ({str(error)[:80]}). Use "cpu".') from error
    return str(device)


def _open(source: Any, module: nn.Module | None) -> Agent:
    if isinstance(source, str | os.PathLike):
        return _from_file(locate(source), module, source)
    name = type(source).__name__
    if module is not None and not isinstance(source, Mapping):
        raise WhyrlError(f"model= is the network for a state dict, but the source is a {name}. Leave it out.")
    try:
        if sb3.is_live(source):
            agent = sb3.from_live(source)
        elif isinstance(source, nn.Module):
            agent = Agent(source)
        elif isinstance(source, Mapping):
            agent = formats.from_checkpoint(source, module)
        else:
            raise WhyrlError("an agent is a name, a path, an nn.Module, a state dict or a Stable-Baselines3 model.")
    except WhyrlError as error:
        raise WhyrlError(f"Cannot load this {name}: {error}") from error
    agent.name = name
    return agent


def _from_file(path: Path, module: nn.Module | None, source: str | os.PathLike[str]) -> Agent:
    with reading(path, "a checkpoint", MAX_BYTES):
        agent = formats.read(path, module)
        agent.network = snapshot(agent.network)
        if agent.input_shape:
            try_out(agent.network, agent.input_shape)
    agent.name = os.fspath(source) if os.fspath(source).startswith("pcgrl/") else Path(source).name
    beside = path.with_suffix("") / "vecnormalize.pkl"  # Where the RL Zoo keeps it.
    if path.suffix == ".zip" and beside.is_file():
        normalize(agent, beside)
        agent.network = snapshot(agent.network)
    return agent
