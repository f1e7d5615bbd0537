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
from whyrl.atari.screens import SCREENS
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.files import PathLike, make_folder
from whyrl.evaluation import sweep
from whyrl.evaluation.catalogue import METRICS
from whyrl.evaluation.cheats import CHEATS, REMOVALS, has_truth, with_removals
from whyrl.evaluation.controls import EDGES, RANDOM, SIZE
from whyrl.evaluation.metrics import MEASURES, Trial, Values
from whyrl.evaluation.report import Report
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import one_thread
from whyrl.loaders.loading import as_agent
from whyrl.methods.baselines import usual_states
from whyrl.methods.default import default_method
from whyrl.methods.own import find
from whyrl.objects.cast import Cast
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
    """Score each method on each agent, beside the controls `random`, `edges` and, for the metric `truth`, `size`.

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
    found: dict[str, dict[str, Values]] = {}
    report = Report()
    for agent in players:
        world = repr((agent.env, agent.preprocessing)) if states is None else "given"
        if world not in played:
            played[world] = [_play(agent, steps, each) for each in seeds] if states is None else [states]
            if "truth" in chosen:
                played[world] = [_with_truth(agent, run, asked=metrics is not None) for run in played[world]]
        met = [agent.meet(run) for run in played[world]]
        player, runs = met[0][0], [episode for _, episode in met]
        identity, portable = fingerprint_of(agent, player), replace(agent, env=None)
        for label, (method, options) in _methods(methods, player, runs[0], seed).items():
            job = whyrl.__version__, identity, source_of(method), cloudpickle.dumps((method, options)), seed
            parts = [_trials(Trial(agent, run, method, options, seed), job, portable) for run in runs]
            layout[agent.name, label] = [list(run) for run in parts]
            own = dict(chain.from_iterable(run.items() for run in parts))
            if method is SIZE:  # It serves one metric, and costs next to nothing.
                found |= {key: {"truth": MEASURES["truth"](trial)} for key, trial in own.items()}
                continue
            trials |= own
            middle = len(runs[0]) // 2
            example = replace(next(iter(own.values())), agent=agent, episode=runs[0][middle : middle + PART])
            report.examples.setdefault(agent.name, {})[label] = example.result[:1]
    found |= sweep.run(trials, chosen, make_folder(cache) if cache else None, workers, scheduler)
    for (name, label), keys in layout.items():
        for metric in chosen:
            for row in found[keys[0][0]].get(metric, ()):
                report.add(name, label, row, [np.concatenate([found[key][metric][row] for key in run]) for run in keys])
    return report


def _with_truth(agent: Agent, states: Any, *, asked: bool) -> Any:
    if isinstance(states, Episode) and has_truth(states):
        return with_removals(states)
    if asked:
        raise WhyrlError(
            f"The metric truth needs an episode that whyrl recorded in one of these games: {', '.join(CHEATS)}. "
            f"{agent.name}'s states are not that. Choose other metrics."
        )
    return states


def _trials(whole: Trial, job: tuple[Any, ...], portable: Agent) -> dict[str, Trial]:
    """A run's parts by their keys. A method that compares with usual states gets those of the whole run."""
    run, options = whole.episode, whole.options
    name = find(whole.method).name if isinstance(whole.method, str) else ""
    if name in ("shapley", "objects") and options.get("baseline") is None:
        cast = Cast.of(run, options.get("names")) if name == "objects" and options.get("parts") is None else None
        options = {**options, "baseline": cast or usual_states(whole.request, options.get("seed", 0)).episode}
        job = (*job, _key(job, run))
    parts = [run[start : start + PART].changed(screens=None) for start in range(0, len(run), PART)]  # No frames.
    return {
        _key((*job, n), part): Trial(portable, part, whole.method, options, whole.seed) for n, part in enumerate(parts)
    }


def _metrics(given: str | Sequence[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(str(name).lower() for name in listed_arguments(given or list(METRICS))))
    strange = [name for name in chosen if name not in METRICS]
    if strange:
        raise unknown("metric", strange[0], METRICS)
    return chosen


def _key(job: tuple[Any, ...], part: Episode) -> str:
    """Everything that a method may read, such as the tiles of a level that lie outside the agent's window."""
    kept = [array for sensor in part.sensors.values() for array in sensor.store(part).values()]
    sources = SCREENS in part.extras, has_truth(part) and (part.seed, part.first_step)
    return sweep.fingerprint(*job, part.sensors, *part.states.values(), part.masks, part.memories, *kept, *sources)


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


def _methods(given: Any, player: Player, run: Episode, seed: int) -> dict[str, tuple[Any, dict[str, Any]]]:
    controls = {"random": (RANDOM, {"seed": seed}), "edges": (EDGES, {})}
    if REMOVALS in run.extras:
        controls["size"] = SIZE, {}
    found: dict[str, tuple[Any, dict[str, Any]]] = {}
    for entry in listed_arguments(given or _usual_methods(player, run)):
        method, options = entry if isinstance(entry, tuple) else (entry, {})
        if method not in controls:
            label = " ".join([find(method).name, *(f"{key}={value}" for key, value in options.items())])
            taken = label in controls or found.get(label, (method,))[0] != method
            found[f"{label} ({len(found) + 1})" if taken else label] = method, options
    return found | controls


def _usual_methods(player: Player, run: Episode) -> list[str]:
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
    papers = [first, "z+", "contrast", "gradient"]
    return ["objects", *papers] if SCREENS in run.extras else papers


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
