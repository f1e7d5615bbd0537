"""The files that the RL Zoo, its uploads to Hugging Face and `CheckpointCallback` keep beside a zip."""

import importlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import yaml

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import reading
from whyrl.core.preprocessing import Preprocessing
from whyrl.environments.ids import is_plain_id, successor
from whyrl.environments.making import Configured, atari_game
from whyrl.environments.wrappers import Stack, Unknown, Wrapper, named_wrapper
from whyrl.loaders.normalization import MissingStatistics, read_statistics
from whyrl.loaders.sb3.training import on_emulator

MAX_BYTES = 2**16
MAX_ALIASES = 16  # Each may double what the file stands for.
STATISTICS = ("vecnormalize.pkl", "vec_normalize.pkl")


def in_folder(folder: Path) -> Path:
    """The agent of a run's folder: the final one, or else the best, or else the only one."""
    zips = sorted(folder.glob("*.zip"))
    final = [path for path in zips if path.with_suffix("").is_dir()]
    for found in (final, [path for path in zips if path.stem == "best_model"], zips):
        if len(found) == 1:
            return found[0]
    held = f"holds {', '.join(path.name for path in zips[:6])}" if zips else "holds no .zip"
    raise WhyrlError(f"Cannot read {folder}: it is a folder, and {held}. Give the agent's file.")


def with_companions(agent: Agent, path: Path, *, statistics: bool) -> Agent:
    """With the environment and the wrappers that the files beside it describe, and if wanted, their `statistics`."""
    folder = _settings_folder(path)
    config = _mapping(folder / "config.yml") if folder else {}
    if folder and config:
        with reading(folder / "config.yml", "the RL Zoo's settings", MAX_BYTES):
            agent = _configured(agent, config, folder)
    file = _statistics_file(path, folder)
    if not statistics or file is None or (config and not config.get("normalize")):
        return agent
    wrappers = [wrapper for wrapper in agent.wrappers if wrapper != MissingStatistics()]
    found = read_statistics(file)
    return replace(agent, wrappers=(found, *wrappers) if found else tuple(wrappers))


def _settings_folder(path: Path) -> Path | None:
    """The Zoo names it after the environment. On Hugging Face, the settings lie beside the zip."""
    if path.with_suffix("").is_dir():
        return path.with_suffix("")
    of_run = path.parent / re.sub(r"_\d+(_[\w-]+)?$", "", path.resolve().parent.name)
    if re.fullmatch(r"best_model|rl_model_\d+_steps", path.stem):
        folders = [file.parent for name in ("config.yml", *STATISTICS) for file in path.parent.glob(f"*/{name}")]
        if of_run in folders:
            return of_run
        if len(set(folders)) == 1:
            return folders[0]
    published = is_plain_id(path.stem) and (path.parent / "args.yml").is_file()
    return path.parent if published else None


def _statistics_file(path: Path, folder: Path | None) -> Path | None:
    """A checkpoint's own come first. A file that merely shares the zip's folder may belong to another agent."""
    own = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem)
    files = [path.with_name(f"{own}.pkl")] if own != path.stem else []
    files += [folder / name for name in STATISTICS] if folder else []
    return next((file for file in files if file.is_file()), None)


def _configured(agent: Agent, config: Mapping[str, Any], folder: Path) -> Agent:
    arguments = _mapping(folder / "args.yml")
    name = str(arguments.get("env") or re.sub("^ALE-", "ALE/", folder.name))
    name = (successor(name) or name) if is_plain_id(name) else ""
    settings = {**dict(config.get("env_kwargs") or {}), **dict(arguments.get("env_kwargs") or {})}
    listed = _listed(config.get("env_wrapper"))
    atari = next((each for path, each in listed if path.endswith(".AtariWrapper")), None)
    if atari is not None and atari_game(name):
        agent = replace(agent, env=name, preprocessing=_atari(agent, name, atari, settings))
        listed = [(path, each) for path, each in listed if not path.endswith(".AtariWrapper")]
    elif name:
        agent = replace(agent, env=Configured(name, settings) if settings else name)
    wrappers: list[Wrapper] = [named_wrapper(path, each) for path, each in listed]
    for path, each in _listed(config.get("vec_env_wrapper")):
        stacks = path.endswith(".VecFrameStack")
        wrappers.append(_stack(each["n_stack"]) if stacks else Unknown(path.rpartition(".")[2]))
    normalize = config.get("normalize")
    if normalize and not re.search(r"norm_obs['\"]?\s*[:=]\s*False", str(normalize)):
        wrappers.append(MissingStatistics())
    if config.get("frame_stack"):
        wrappers.append(_stack(config["frame_stack"]))
    return replace(agent, wrappers=tuple(wrappers))


def _stack(count: Any) -> Stack:
    return Stack(whole_number("frame_stack", count, 1, 1000))


def _atari(agent: Agent, name: str, wrapper: Mapping[str, Any], settings: Mapping[str, Any]) -> Preprocessing:
    importlib.import_module("ale_py")  # It registers the games, with their settings.
    own = replace(
        agent.preprocessing,
        skip=wrapper.get("frame_skip", 4),
        max_noops=wrapper.get("noop_max", 30),
        sticky=wrapper.get("action_repeat_probability", 0.0),
        every_life=wrapper.get("terminal_on_life_loss", True),
    )
    return on_emulator(own, {**gymnasium.spec(name).kwargs, **settings})


def _listed(entry: Any) -> list[tuple[str, Mapping[str, Any]]]:
    """Wrappers are written as one name, or a list of names and of names with settings."""
    found: list[tuple[str, Mapping[str, Any]]] = []
    for each in entry if isinstance(entry, list) else [entry]:
        named = {each: {}} if each and isinstance(each, str) else dict(each or {})
        found += [(name, dict(settings or {})) for name, settings in named.items()]
    return found


class _Plain(yaml.SafeLoader):
    """Reads the Zoo's `OrderedDict` as a dict, and anything else of Python's as plain data or a name."""


def _python_object(loader: _Plain, tag: str, node: Any) -> Any:
    if not isinstance(node, yaml.SequenceNode):
        return tag.partition(":")[2]
    items = loader.construct_sequence(node, deep=True)
    return dict(*items) if tag.endswith("OrderedDict") else items


_Plain.add_multi_constructor("tag:yaml.org,2002:python/", _python_object)


def _mapping(path: Path) -> Mapping[str, Any]:
    if not path.is_file():
        return {}
    with reading(path, "the RL Zoo's settings", MAX_BYTES):
        text = path.read_bytes()
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > MAX_ALIASES:
            raise WhyrlError(f"it has more than {MAX_ALIASES} aliases (*name). Write their values out.")
        return dict(yaml.load(text, _Plain) or {})
