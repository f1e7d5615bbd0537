"""`evaluate`: methods and controls, scored on the same seeded states."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import cloudpickle
import numpy as np
import torch

import whyrl
from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.files import PathLike, make_folder
from whyrl.evaluation import sweep
from whyrl.evaluation.catalogue import METRICS
from whyrl.evaluation.controls import EDGES, RANDOM
from whyrl.evaluation.metrics import Trial
from whyrl.evaluation.report import Report
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import one_thread
from whyrl.loaders.loading import as_agent
from whyrl.methods.default import default_method
from whyrl.methods.own import find
from whyrl.play.recording import record
from whyrl.sensors.tiles import levels_of

PART = 50  # States in one part of a sweep.


def evaluate(
    agents: Any,
    methods: Any = None,
    metrics: str | Sequence[str] | None = None,
    *,
    states: Any = None,
    steps: int = 200,
    episodes: int = 1,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
) -> Report:
    """Score each method on each agent, beside the `random` and `edges` controls.

    methods: names, functions, or pairs of either and its options.
    states: to use in place of play. Otherwise agents of one environment share the states that the first
        of them meets in `episodes` runs of `steps` steps.
    workers, scheduler: how many local processes to use (by default all cores), or a Dask cluster's address.
    cache: a folder that keeps finished parts, so that an interrupted sweep goes on from there.
    """
    players = named_apart([as_agent(agent) for agent in listed_arguments(agents)])
    chosen = _metrics(metrics)
    seeds = [whole_number("seed", seed, 0, 2**62) + n for n in range(whole_number("episodes", episodes, 1, 10_000))]
    workers = None if workers is None else whole_number("workers", workers, 1, 1024)
    played: dict[str, list[Episode]] = {}
    trials: dict[str, Trial] = {}
    layout: dict[tuple[str, str], list[list[str]]] = {}  # The keys of each episode's parts.
    report = Report()
    for agent in players:
        world = repr((agent.env, agent.preprocessing))
        if states is None and world not in played:
            played[world] = [_play(agent, steps, each) for each in seeds]
        met = [agent.meet(run) for run in (played[world] if states is None else [states])]
        player, runs = met[0][0], [episode for _, episode in met]
        parts = [[_bare(run[start : start + PART]) for start in range(0, len(run), PART)] for run in runs]
        identity, portable = fingerprint_of(agent, player), replace(agent, env=None)
        for label, (method, options) in _methods(methods, player, seed).items():
            middle = len(runs[0]) // 2
            example = Trial(agent, runs[0][middle : middle + PART], method, options, seed).result[:1]
            report.examples.setdefault(agent.name, {})[label] = example
            job = whyrl.__version__, identity, source_of(method), cloudpickle.dumps((method, options)), seed
            layout[agent.name, label] = [[_key(job, part) for part in run] for run in parts]
            for key, part in zip(chain(*layout[agent.name, label]), chain(*parts), strict=True):
                trials[key] = Trial(portable, part, method, options, seed)
    found = sweep.run(trials, chosen, make_folder(cache) if cache else None, workers, scheduler)
    for (name, label), keys in layout.items():
        for metric in chosen:
            for row in found[keys[0][0]][metric]:
                report.add(name, label, row, [np.concatenate([found[key][metric][row] for key in run]) for run in keys])
    return report


def _metrics(given: str | Sequence[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(str(name).lower() for name in listed_arguments(given or list(METRICS))))
    strange = [name for name in chosen if name not in METRICS]
    if strange:
        raise unknown("metric", strange[0], METRICS)
    return chosen


def _bare(part: Episode) -> Episode:
    """Workers have no use for frames."""
    return part.changed(screens=None)


def _key(job: tuple[Any, ...], part: Episode) -> str:
    """Everything that a method may read, such as the tiles of a level that lie outside the agent's window."""
    kept = [array for sensor in part.sensors.values() for array in sensor.store(part).values()]
    return sweep.fingerprint(*job, part.sensors, *part.states.values(), part.masks, part.memories, *kept)


def listed_arguments(given: Any) -> list[Any]:
    pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)
    return list(given) if isinstance(given, list | tuple) and not pair else [given]


def named_apart(agents: list[Agent]) -> list[Agent]:
    if not agents:
        raise WhyrlError("There is no agent to evaluate.")
    names = [agent.name for agent in agents]
    return [replace(a, name=f"{a.name} ({n})") if names.count(a.name) > 1 else a for n, a in enumerate(agents, 1)]


def _play(agent: Agent, steps: int, seed: int) -> Episode:
    """A level is soon finished, so a level agent designs as many as it takes."""
    episode = record(agent, steps=steps, seed=seed)
    if episode.levels is None:
        return episode
    levels, seeds = levels_of(episode), np.random.default_rng(seed)
    while len(levels) < steps:
        levels += levels_of(record(agent, steps=steps - len(levels), seed=int(seeds.integers(2**62))))
    return agent.meet(levels)[1]


def _methods(given: Any, player: Player, seed: int) -> dict[str, tuple[Any, dict[str, Any]]]:
    controls = {"random": (RANDOM, {"seed": seed}), "edges": (EDGES, {})}
    found: dict[str, tuple[Any, dict[str, Any]]] = {}
    for entry in listed_arguments(given or _usual_methods(player)):
        method, options = entry if isinstance(entry, tuple) else (entry, {})
        if method not in controls:
            label = " ".join([find(method).name, *(f"{key}={value}" for key, value in options.items())])
            taken = label in controls or found.get(label, (method,))[0] != method
            found[f"{label} ({len(found) + 1})" if taken else label] = method, options
    return found | controls


def _usual_methods(player: Player) -> list[str]:
    """Those that work on this agent."""
    first = default_method(player).name
    if first == "action-based":
        return [first, "reward-based", "gradient"]
    if first == "occlusion":
        return [first]
    if first != "argmax":
        return [first, "occlusion"]
    if player.actions.kind != "discrete":
        return [first, "z+", "gradient"]
    return [first, "z+", "contrast", "gradient"]


def fingerprint_of(agent: Agent, player: Player) -> str:
    """What the agent computes: its weights, its operations, and its answers to inputs of several sizes."""
    graph, rng = player.graph, torch.Generator().manual_seed(0)
    operations = [(type(op).__name__, getattr(op, "name", ""), op.shape) for op in graph.path(graph.scores)]
    sizes = torch.tensor([0, -1, 1, -8, 8, 255])
    probes = {}
    for op in graph.inputs.values():
        noise = torch.rand(len(sizes), *op.shape, generator=rng)
        probes[op] = (noise * sizes.view(-1, *[1] * len(op.shape))).to(agent.device)
    with one_thread(), plain_float32(agent.device):
        answers = [graph.compute(output, probes).cpu().numpy() for output in graph.outputs.values()]
    code = [source_of(getattr(kind, "forward", None)) for kind in dict.fromkeys(map(type, agent.network.modules()))]
    return sweep.fingerprint(agent.name, agent.scale, agent.fingerprint, player.actions, operations, code, *answers)


def source_of(function: Any) -> str:
    """A function's source, where it has one, so that editing it does not bring back old results."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
