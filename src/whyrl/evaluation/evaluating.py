"""`evaluate`: methods and controls, scored on the same seeded states."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

import whyrl
from whyrl import methods as method_table
from whyrl.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.files import PathLike, make_folder
from whyrl.evaluation import sweep
from whyrl.evaluation.catalogue import METRICS
from whyrl.evaluation.controls import edges, random
from whyrl.evaluation.metrics import Trial
from whyrl.evaluation.report import Report
from whyrl.loaders.loading import as_agent
from whyrl.play.recording import record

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
    players = _named([as_agent(agent) for agent in _listed(agents)])
    chosen = list(dict.fromkeys(_listed(metrics or list(METRICS))))
    for metric in set(chosen) - METRICS.keys():
        raise unknown("metric", metric, METRICS)
    seeds = [whole_number("seed", seed, 0, 2**62) + n for n in range(whole_number("episodes", episodes, 1, 10_000))]
    played: dict[str, list[Episode]] = {}
    trials: dict[str, Trial] = {}
    layout: dict[tuple[str, str], list[list[str]]] = {}  # The keys of each episode's parts.
    report = Report()
    for agent in players:
        world = repr((agent.env, agent.preprocessing))
        if world not in played:
            played[world] = [_play(agent, steps, s) for s in seeds] if states is None else [agent.episode_of(states)]
        runs, weights, portable = played[world], _fingerprint(agent), replace(agent, env=None)
        for label, (method, options) in _methods(methods, agent, seed).items():
            example = Trial(agent, runs[0].part(len(runs[0]) // 2, 1, screens=True), method, options, seed).result
            report.examples.setdefault(agent.name, {})[label] = example
            code = method if isinstance(method, str) else (_code(method), cloudpickle.dumps(method))
            layout[agent.name, label] = [[] for _ in runs]
            for run, keys in zip(runs, layout[agent.name, label], strict=True):
                for start in range(0, len(run), PART):
                    part = run.part(start, PART)
                    tiles = [level.tiles for level in part.levels or []]  # Some may lie outside the agent's window.
                    inputs = part.observations, part.rules, *tiles
                    keys.append(sweep.fingerprint(whyrl.__version__, weights, code, options, seed, *inputs))
                    trials[keys[-1]] = Trial(portable, part, method, options, seed)
    count = None if workers is None else whole_number("workers", workers, 1, 1024)
    found = sweep.run(trials, chosen, make_folder(cache) if cache else None, count, scheduler)
    for (name, label), parts in layout.items():
        for metric in chosen:
            for row in found[parts[0][0]][metric]:
                report.add(
                    name, label, row, [np.concatenate([found[key][metric][row] for key in keys]) for keys in parts]
                )
    return report


def _listed(given: Any) -> list[Any]:
    pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)
    return list(given) if isinstance(given, list | tuple) and not pair else [given]


def _named(agents: list[Agent]) -> list[Agent]:
    if not agents:
        raise WhyrlError("There is no agent to evaluate.")
    names = [agent.name for agent in agents]
    return [replace(a, name=f"{a.name} ({n})") if names.count(a.name) > 1 else a for n, a in enumerate(agents, 1)]


def _play(agent: Agent, steps: int, seed: int) -> Episode:
    """A level is soon finished, so a level agent designs as many as it takes."""
    episode = record(agent, steps=steps, seed=seed)
    if agent.view is None or episode.levels is None:
        return episode
    levels, seeds = episode.levels[:-1], np.random.default_rng(seed)
    while len(levels) < steps:
        levels += (record(agent, steps=steps - len(levels), seed=int(seeds.integers(2**62))).levels or [])[:-1]
    return agent.view.episode(levels)


def _methods(given: Any, agent: Agent, seed: int) -> dict[str, tuple[Any, dict[str, Any]]]:
    default = ["action-based", "reward-based", "gradient"] if agent.view else ["argmax", "z+", "contrast", "gradient"]
    controls = {"random": (random, {"seed": seed}), "edges": (edges, {})}
    found: dict[str, tuple[Any, dict[str, Any]]] = {}
    for entry in _listed(given or default):
        method, options = entry if isinstance(entry, tuple) else (entry, {})
        if method not in controls:
            label = " ".join([method_table.find(method).name, *(f"{key}={value}" for key, value in options.items())])
            taken = label in controls or found.get(label, (method,))[0] != method
            found[f"{label} ({len(found) + 1})" if taken else label] = method, options
    return found | controls


def _fingerprint(agent: Agent) -> str:
    weights = [tensor.cpu().numpy() for tensor in agent.network.state_dict().values()]
    code = [_code(getattr(kind, "forward", None)) for kind in dict.fromkeys(map(type, agent.network.modules()))]
    return sweep.fingerprint(agent.name, agent.scale, agent.declared_outputs, agent.view, agent.network, code, *weights)


def _code(function: Any) -> str:
    """A function's source, where it has one, so that editing it does not bring back old results."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return repr(function)
