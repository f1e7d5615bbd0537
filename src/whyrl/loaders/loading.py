"""`load`: an `Agent` from whatever the user has. No code from a checkpoint ever runs."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import torch
from torch import nn

from whyrl.actions import MultiDiscrete
from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import settled, snapshot
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError, positive_number, unknown, whole_number
from whyrl.core.files import printable, reading
from whyrl.core.labels import feature_names
from whyrl.core.preprocessing import Preprocessing
from whyrl.environments.making import Configured, id_of
from whyrl.environments.wrappers import Statistics, TimeFeature, Unknown
from whyrl.graph.calling import Caller
from whyrl.graph.graph import MEMORY
from whyrl.graph.mode import plain_float32
from whyrl.graph.reading import Declared
from whyrl.graph.threads import one_thread
from whyrl.levels.representation import view_of
from whyrl.loaders import formats
from whyrl.loaders.adapters import adapted
from whyrl.loaders.networks import check_input
from whyrl.loaders.normalization import normalized
from whyrl.loaders.options import Options
from whyrl.loaders.recurrent import with_memory
from whyrl.loaders.sb3 import live, zoo
from whyrl.loaders.sb3.policies import is_sb3
from whyrl.loaders.sources import locate
from whyrl.loaders.tensors import MAX_BYTES
from whyrl.sensors import Features, Tiles
from whyrl.sensors.spatial import Layout


@one_thread()
@plain_float32()
def load(
    source: Any,
    *,
    env: Any = None,
    model: Any = None,
    outputs: Any = None,
    layout: Any = None,
    scale: float | None = None,
    device: str | None = None,
    normalization: Any = None,
    preprocessing: Preprocessing | None = None,
) -> Agent:
    """Load a bundled name, a path, `hf://owner/repo/file`, `pcgrl/zelda/turtle/1`, a module or an SB3 model.

    An `Agent` is given back as it is, or as a copy with the options that are given.

    env: what the agent plays: a name, "file.py:make", a Gymnasium environment or `VecEnv`, or a factory.
    model: the network for a bare state dict, or a zip's custom extractor: a module, its class, or "file.py:Name".
    outputs: what a module returns: "q", "logits", "probabilities", or continuous "actions". Without it, a policy is
        noticed if its outputs are normalised, and any other outputs are played like Q-values. "logits:3,3,2" is
        several choices, for when no environment shows their sizes.
    layout: "channels-first" or "channels-last", where neither the network nor the environment shows it.
    scale: multiplies the states before the network sees them, such as 1/255. In a dict, only the images.
    device: "cpu", the default, or "cuda".
    normalization: observation statistics: a `VecNormalize`, its saved file, or a dict of `mean` and `var`.
    preprocessing: for Atari, in place of the one that the format implies.
    """
    if isinstance(source, Agent):
        if all(each is None for each in (env, model, outputs, layout, scale, device, normalization, preprocessing)):
            return source
        device = device or source.device
    outputs, choices = _with_sizes(outputs)
    outputs, layout = _one_of("kind of outputs", outputs, Declared), _one_of("layout", layout, Layout)
    device, scale = check_device(device or "cpu"), None if scale is None else positive_number("scale", scale)
    if not isinstance(preprocessing, Preprocessing | None):
        raise WhyrlError(f"preprocessing must be a whyrl.Preprocessing(...), not a {type(preprocessing).__name__}.")
    options = Options(model, scale, normalization, env, layout, preprocessing, outputs)
    agent = _with_options(_open(source, options), options, choices)
    if not isinstance(source, Agent) or normalization is not None:
        agent = normalized(with_memory(adapted(agent, options)), normalization)
    agent = _with_feature_names(agent)
    if not agent.sensors and (view := view_of(agent.env)):
        agent = replace(agent, sensors={ONLY: Tiles.of(view)})
    from_file = isinstance(source, str | os.PathLike)  # Then no one else holds its network.
    network = settled(agent.network, check=False) if from_file else snapshot(agent.network)
    return replace(agent, network=network.to(device), device=device)


def as_agent(source: Any) -> Agent:
    return source if isinstance(source, Agent) else load(source)


def check_device(device: Any) -> str:
    """Apple's GPUs have no float64, which the methods measure in."""
    try:
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError) as error:
        raise WhyrlError(f'The device {device!r} is not available here ({str(error)[:80]}). Use "cpu".') from error
    return str(device)


def _with_sizes(outputs: Any) -> tuple[Any, list[int]]:
    """`"logits:3,3,2"` is three choices."""
    if not isinstance(outputs, str) or ":" not in outputs:
        return outputs, []
    parts = re.fullmatch(r"(logits|q):(\d{1,6}(?:,\d{1,6})*)", outputs.lower().replace(" ", ""))
    if not parts:
        raise WhyrlError(f'outputs is {outputs!r}. For several choices, give their sizes as in "logits:3,3,2".')
    return parts[1], [whole_number("A choice's size", int(size), 1, 10**5) for size in parts[2].split(",")]


def _with_options(agent: Agent, options: Options, choices: list[int]) -> Agent:
    if agent.takes_bytes and options.scale not in (None, 1):
        raise WhyrlError(
            f"A scale was given, but {agent.name}'s format already says how pixels are scaled. Leave it out."
        )
    _check_outputs(agent, options.outputs)
    given = {name: getattr(options, name) for name in ("env", "outputs", "layout", "scale", "preprocessing")}
    if isinstance(agent.env, Configured) and options.env == agent.env.name:  # It keeps its settings.
        del given["env"]
    if choices:
        given["actions"] = MultiDiscrete.of(choices, "q" if options.outputs == "q" else "logits")
    if options.preprocessing is not None:  # It stands in for whatever wrappers there were.
        given["wrappers"] = tuple(each for each in agent.wrappers if not isinstance(each, Unknown))
    return replace(agent, **{name: value for name, value in given.items() if value is not None})


def _check_outputs(agent: Agent, outputs: Declared | None) -> None:
    own = agent.actions and agent.actions.outputs
    if own and outputs and (own == "actions") != (outputs == "actions"):
        has = "continuous actions" if own == "actions" else "discrete actions"
        raise WhyrlError(f'outputs="{outputs}" was given, but {agent.name} has {has}. Leave it out.')


def _one_of(what: str, given: Any, choices: Any) -> Any:
    plain = given.strip().lower().replace("_", "-") if isinstance(given, str) else given
    if plain is not None and plain not in get_args(choices):
        raise unknown(what, given, get_args(choices))
    return plain


def _open(source: Any, options: Options) -> Agent:
    if isinstance(source, str | os.PathLike):
        return _from_file(locate(source), options, source)
    name = type(source).__name__
    if options.model is not None and not isinstance(source, Mapping):
        raise WhyrlError(f"model= is the network for a state dict, but the source is a {name}. Leave it out.")
    if isinstance(source, Agent):
        if options.normalization is not None and any(isinstance(each, Statistics) for each in source.wrappers):
            raise WhyrlError(f"{source.name} already normalises its states. Load its file again to change that.")
        return source
    try:
        if live.is_live(source):
            agent = live.from_live(source, options)
        elif isinstance(source, nn.Module):
            agent = Agent(source)
        elif isinstance(source, Mapping):
            agent = formats.from_checkpoint(source, options)
        else:
            raise WhyrlError("an agent is a name, a path, an nn.Module, a state dict or a Stable-Baselines3 model.")
    except WhyrlError as error:
        raise WhyrlError(f"Cannot load this {name}: {error}") from error
    return replace(agent, name=name)


def _from_file(path: Path, options: Options, source: str | os.PathLike[str]) -> Agent:
    name = os.fspath(source) if os.fspath(source).startswith("pcgrl/") else Path(source).name
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on long names.)
        path = zoo.in_folder(path)
        name = path.name
    with reading(path, "a checkpoint", MAX_BYTES):
        agent = formats.read(path, options)
        agent = replace(agent, network=settled(agent.network), name=printable(name))
        _try_out(agent)
    return zoo.with_companions(agent, path, statistics=options.normalization is None) if is_sb3(agent) else agent


def _try_out(agent: Agent) -> None:
    """A blank state shows whether the file's layers fit together."""
    if not agent.sensors:
        return
    blank = {name: torch.zeros(1, *check_input(sensor.encoded_shape)) for name, sensor in agent.sensors.items()}
    if agent.memory:
        blank[MEMORY] = torch.zeros(1, agent.memory)
    Caller(agent.network, agent.sensors)(blank)


def _with_feature_names(agent: Agent) -> Agent:
    """So that they are known without playing."""
    if not all(isinstance(wrapper, Statistics | TimeFeature) for wrapper in agent.wrappers):  # Others may move them.
        return agent
    sensors, timed = dict(agent.sensors), any(isinstance(wrapper, TimeFeature) for wrapper in agent.wrappers)
    for name, sensor in agent.sensors.items():
        added = [TimeFeature.NAME] if timed and name in TimeFeature.ENTRIES else []
        names = feature_names(id_of(agent.env), sensor.encoded_shape[0] - len(added), name)
        if names and type(sensor) is Features and not sensor.names:
            sensors[name] = sensor.named(names + added)
    return replace(agent, sensors=sensors)
