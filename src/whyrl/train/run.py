"""`whyrl train`: run a trainer with checkpoints, measure the result, and write an agent file."""

import json
import os
import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import torch
from safetensors import safe_open
from torch import Tensor, nn

from whyrl.atari.games import find_game, games
from whyrl.core.errors import WhyrlError, positive_number, require, unknown, whole_number
from whyrl.core.files import PathLike, check_output, check_version, reading
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.progress import track
from whyrl.levels.brief import Brief
from whyrl.levels.game_file import is_game_file
from whyrl.levels.games import ENVS, find_env
from whyrl.levels.representation import CONTROLLABLE, Representation
from whyrl.loaders import agent_file
from whyrl.loaders.loading import check_device
from whyrl.loaders.tensors import MAX_BYTES
from whyrl.train import controllable, scores
from whyrl.train.recipes import RECIPES, recipe_for

CHECKPOINT, VERSION = "whyrl-checkpoint", 1
CHECKPOINT_SECONDS = 30
MOST_GAMES, MOST_TIMES_THE_DEFAULT = 100_000, 32
SHARES = ("gamma", "trace", "gap", "epsilon", "explore_share", "change_percentage", "repairs", "locked_faults")
PREPROCESSING_SETTINGS: dict[str, Any] = {  # A checkpoint resumes only under exactly these entries.
    "pipeline": "emulator-grey",
    "skip": 4,
    "stack": 4,
    "max_noops": 30,
    "start_actions": (),
    "zero_start": False,
    "sticky": 0.0,
}
PREPROCESSING = Preprocessing(**PREPROCESSING_SETTINGS)


class Trainer(Protocol):
    step: int
    scores: list[float]

    @property
    def network(self) -> nn.Module: ...
    @property
    def optimiser(self) -> torch.optim.Optimizer: ...
    @property
    def settings(self) -> Any: ...
    def rounds(self) -> Iterator[None]: ...
    def export(self) -> tuple[dict[str, Tensor], dict[str, Any]]: ...


def train(
    game: PathLike,
    path: PathLike,
    *,
    rules: Mapping[str, Any] | None = None,
    games: int | None = None,
    device: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train an agent for an Atari game, a level environment or a game file, and return its measured score.

    rules: a level game's `size`, `criteria` and `weights`.
    games: how many games or levels measure the score.
    settings: fields of the `Settings` in `controllable`, `ppo` or `dqn`, such as `steps` and `seed`.

    `path` + ".checkpoint" holds the progress until the agent is written.
    """
    game = os.fspath(game)
    check_output(path, [".safetensors"])
    device = check_device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    count = None if games is None else whole_number("games", games, 1, MOST_GAMES)
    trainer, description = _set_up(game, rules or {}, settings, device)
    checkpoint = Path(f"{path}.checkpoint")
    job = json.dumps([description, {**asdict(trainer.settings), "steps": None}])
    if checkpoint.exists():
        trained = _resume(trainer, checkpoint, job)
        print(f"Going on from step {trainer.step:,}.")
        if trained > trainer.settings.steps:
            settings = {**settings, "steps": trained}  # The stored command says what was really trained.
    _run(trainer, checkpoint, job)
    tensors, architecture = trainer.export()
    description |= {
        "architecture": architecture,
        "command": _command(game, rules or {}, settings),
        "steps": trainer.step,
    }
    score = scores.measure(agent_file.build(tensors, description), count)
    agent_file.write(path, tensors, {**description, "score": score})
    checkpoint.unlink()
    return score


def _run(trainer: Trainer, checkpoint: Path, job: str) -> None:
    steps, saved = trainer.settings.steps, time.monotonic()
    for _ in track(trainer.rounds(), "Training", ceil((steps - trainer.step) / trainer.settings.round_steps)):
        if trainer.step >= steps or time.monotonic() - saved > CHECKPOINT_SECONDS:
            _save(trainer, checkpoint, job)
            saved, recent = time.monotonic(), trainer.scores[-100:]
            score = f": recent score {fmean(recent):.4g}" if recent else ""
            print(f"Step {trainer.step:,}{score}", flush=True)


def _set_up(
    name: str, rules: Mapping[str, Any], settings: dict[str, Any], device: str
) -> tuple[Trainer, dict[str, Any]]:
    if name.lower() in RECIPES or is_game_file(name):
        scope, usual = recipe_for(name, rules)
        view = Representation(scope.brief, CONTROLLABLE)
        trainer: Trainer = controllable.Trainer(scope, _settings(controllable.Settings, usual | settings), device)
        return trainer, {"environment": view.env_id, "preprocessing": view.settings(), "scope": scope.settings()}
    if pair := find_env(name):
        require("stable_baselines3", "train")
        from whyrl.train import ppo

        own = Brief(pair[0], **rules)
        view = Representation(own, pair[1], ppo.whole_level_window(own.size))
        trainer = ppo.Trainer(view, _settings(ppo.Settings, settings), device)
        return trainer, {"environment": view.env_id, "preprocessing": view.settings()}
    game = find_game(name)
    if game is None:
        error = unknown("game", name, [*games(), *RECIPES, *("-".join(pair) for pair in ENVS.values())])
        raise WhyrlError(
            f"{error} whyrl trains on an Atari game, on a level game as in zelda-controllable or zelda-turtle, "
            "or on a game's .toml file."
        )
    if rules:
        raise WhyrlError(f"{', '.join(rules)}: for level environments only, and {name} is an Atari game.")
    from whyrl.atari.env import AtariEnv
    from whyrl.train import dqn

    trainer = dqn.Trainer(lambda: AtariEnv(game, PREPROCESSING), _settings(dqn.Settings, settings), device)
    return trainer, {"environment": game, "preprocessing": PREPROCESSING_SETTINGS}


def _settings(kind: Any, given: dict[str, Any]) -> Any:
    """The sizes of boards, buffers and networks are limited, so that a slip of the finger cannot fill the memory."""
    defaults = asdict(kind())
    for name, value in given.items():
        if name not in defaults:
            raise unknown("setting", name, defaults)
        if name in ("steps", "seed"):
            whole_number(name, value, int(name == "steps"), 2**32 - 1)
        elif isinstance(defaults[name], int):
            whole_number(name, value, 1, MOST_TIMES_THE_DEFAULT * defaults[name])
        elif value != 0:
            positive_number(name, value, 1 if name in SHARES else 100)
    return kind(**given)


def _command(game: str, rules: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    words = ["whyrl", "train", Path(game).name if is_game_file(game) else game]
    for name, value in settings.items():
        words += [f"--{name}", str(value)] if name in ("steps", "seed") else ["--set", f"{name}={value}"]
    for name, wanted in rules.get("criteria", {}).items():
        low, high = wanted if isinstance(wanted, tuple | list) else (wanted, wanted)
        words += ["--criterion", f"{name}={low}{'+' if high is None else f'-{high}'}"]
    words += [word for name, weight in rules.get("weights", {}).items() for word in ("--weight", f"{name}={weight}")]
    words += ["--size", "x".join(map(str, rules["size"]))] if "size" in rules else []
    return shlex.join([*words, "-o", "agent.safetensors"])


def _save(trainer: Trainer, path: Path, job: str) -> None:
    tensors = {f"network/{name}": tensor.clone() for name, tensor in trainer.network.state_dict().items()}
    for number, state in trainer.optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in state.items()}
    metadata = {"format": CHECKPOINT, "format_version": str(VERSION), "job": job}
    metadata |= {"step": str(trainer.step), "steps": str(trainer.settings.steps)}
    agent_file.write_tensors(path, tensors, metadata)


def _resume(trainer: Trainer, path: Path, job: str) -> int:
    """Returns how many of its run's steps are done. A last round may have gone a little beyond them."""
    with reading(path, "a training checkpoint", MAX_BYTES), safe_open(path, "pt") as file:
        metadata = file.metadata()
        groups: dict[str, dict[str, Tensor]] = {}
        check_version(int(metadata["format_version"]), VERSION)
        if metadata["job"] != job:
            raise WhyrlError("it is from a run with another game or other settings. Repeat those, or delete it.")
        for key in file.keys():  # noqa: SIM118
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = file.get_tensor(key)
        trainer.network.load_state_dict(groups.pop("network"))
        parameters = trainer.optimiser.param_groups[0]["params"]
        for number, state in groups.items():  # The fused optimiser needs each moment laid out like its parameter.
            like = parameters[int(number)]
            trainer.optimiser.state[like] = {
                name: torch.empty_like(like).copy_(value) if value.ndim else value.to(like.device)
                for name, value in state.items()
            }
        trainer.step = int(metadata["step"])
        return min(trainer.step, int(metadata.get("steps", trainer.step)))
