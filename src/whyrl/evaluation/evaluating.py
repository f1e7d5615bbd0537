"""`evaluate`: methods and controls, scored on the same seeded states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import cloudpickle
import numpy as np

import whyrl
from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.atari.screens import SCREENS
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, check_size
from whyrl.evaluation import sweep
from whyrl.evaluation.catalogue import METRICS
from whyrl.evaluation.cheats import REMOVALS, only_scored, with_removals
from whyrl.evaluation.controls import EDGES, RANDOM, SIZE
from whyrl.evaluation.metrics import MEASURES, Trial
from whyrl.evaluation.report import Report
from whyrl.evaluation.subjects import agents_of, as_list, fingerprint_of, source_of
from whyrl.evaluation.sweep import Values
from whyrl.methods.baselines import FEWEST, usual_states
from whyrl.methods.default import default_method, reasoning_method
from whyrl.methods.own import find
from whyrl.objects.cast import Cast
from whyrl.objects.footage import Footage
from whyrl.play.recording import MAX_BYTES, MAX_STEPS, record
from whyrl.sensors.tiles import levels_of

MOST_STATES = 1_000_000  # That one agent plays, over all its episodes.
PART = 50  # States in one part of a sweep.
NEIGHBOURS = 4  # On each side of the state that a report shows.
LONGEST_OPTION = 40  # Characters, in a label.
Configured = tuple[Any, dict[str, Any]]  # A method and its options.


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
    chosen, where = _metrics(metrics), sweep.Where.of(workers, scheduler, cache)
    seed, steps = whole_number("seed", seed, 0, 2**62), whole_number("steps", steps, 1, MAX_STEPS)
    seeds = range(seed, seed + whole_number("episodes", episodes, 1, 10_000))
    whole_number("episodes times steps", len(seeds) * steps, 1, MOST_STATES)
    played: dict[str, list[Any]] = {}
    entries: list[Entry] = []
    for agent in agents_of(agents):
        world = repr((agent.env, agent.preprocessing)) if states is None else "given"
        if world not in played:
            played[world] = _runs_of(agent, steps, seeds) if states is None else [states]
            if "truth" in chosen:
                played[world] = [_with_truth(agent, run, asked=bool(metrics)) for run in played[world]]
        entries += _entries(agent, played[world], methods, seed, only_truth=chosen == ["truth"])
    return _report(entries, chosen, where)


@dataclass
class Entry:
    """One agent and one method."""

    agent: str
    label: str
    runs: list[dict[str, Trial]]  # For each episode, its parts by their keys.
    example: Explanation | None  # The control `size` has none.

    @property
    def trials(self) -> dict[str, Trial]:
        return {key: trial for parts in self.runs for key, trial in parts.items()}


def _report(entries: list[Entry], metrics: list[str], where: sweep.Where) -> Report:
    report = Report()
    trials: dict[str, Trial] = {}
    found: dict[str, dict[str, Values]] = {}
    for entry in entries:
        if entry.example is None:  # The control `size` serves one metric, and costs next to nothing.
            found |= {key: {"truth": MEASURES["truth"](trial)} for key, trial in entry.trials.items()}
        else:
            trials |= entry.trials
            report.examples.setdefault(entry.agent, {})[entry.label] = entry.example
    found |= sweep.run(trials, {metric: MEASURES[metric] for metric in metrics}, where, "Evaluating")
    for entry, metric in product(entries, metrics):
        for row in found[next(iter(entry.trials))].get(metric, ()):
            values = [np.concatenate([found[key][metric][row] for key in parts]) for parts in entry.runs]
            report.add(entry.agent, entry.label, row, values)
    return report


def _entries(agent: Agent, played: list[Any], methods: Any, seed: int, *, only_truth: bool) -> Iterator[Entry]:
    met = [agent.meet(run) for run in played]
    player, runs = met[0][0], [episode for _, episode in met]
    identity = fingerprint_of(agent, player)
    for label, (method, options) in _methods(methods, agent, player, runs[0], seed).items():
        job = whyrl.__version__, identity, source_of(method), cloudpickle.dumps((method, options)), seed
        wholes = [_with_baseline(Trial(agent, run, method, options, seed)) for run in runs]
        example = None if method is SIZE else _example(wholes[0])
        if only_truth and not isinstance(wholes[0].options.get("baseline"), Cast | Episode):  # They may need the film.
            wholes = [replace(whole, episode=only_scored(whole.episode)) for whole in wholes]
        yield Entry(agent.name, label, [_parts(whole, job) for whole in wholes], example)


def _with_truth(agent: Agent, states: Any, *, asked: bool) -> Any:
    """Unless it was asked for by name, the metric is left out where it cannot be had."""
    try:
        return with_removals(states)
    except WhyrlError as error:
        if asked:
            raise WhyrlError(f"The metric truth cannot score {agent.name}. {error}") from error
        return states


def _with_baseline(whole: Trial) -> Trial:
    """A method that compares with usual states gets those of the whole run, and not of each part."""
    name, options = find(whole.method).name if isinstance(whole.method, str) else "", whole.options
    if name not in ("shapley", "objects") or options.get("baseline") is not None:
        return whole
    baseline: Cast | Episode
    if name == "objects" and options.get("parts") is None and (footage := Footage.of(whole.episode)):
        baseline = Cast.of(footage, options.get("names"))
    else:
        baseline = usual_states(whole.request, options.get("seed", 0)).episode
    return replace(whole, options=options | {"baseline": baseline})


def _example(whole: Trial) -> Explanation:
    """The middle state. Its neighbours tell what a usual action is."""
    middle = len(whole.episode) // 2
    start = max(0, middle - NEIGHBOURS)
    result = replace(whole, episode=whole.episode[start : middle + NEIGHBOURS]).result
    own = {name: value for name, value in result.options.items() if name != "baseline"}
    return replace(result[middle - start :][:1], options=own)


def _parts(whole: Trial, job: tuple[Any, ...]) -> dict[str, Trial]:
    """They are of about one size, and carry neither frames nor an environment."""
    run, portable = whole.episode.changed(screens=None), replace(whole.agent, env=None)
    edges, key = np.linspace(0, len(run), -(-len(run) // PART) + 1).astype(int).tolist(), _key(job, run)
    return {f"{key}-{a}": replace(whole, agent=portable, episode=run[a:b]) for a, b in pairwise(edges)}


def _metrics(given: str | Sequence[str] | None) -> list[str]:
    chosen = list(dict.fromkeys(str(name).lower() for name in as_list(given or list(METRICS))))
    strange = [name for name in chosen if name not in METRICS]
    if strange:
        raise unknown("metric", strange[0], METRICS)
    return chosen


def _key(job: tuple[Any, ...], run: Episode) -> str:
    """Everything that a method may read, such as the tiles of a level that lie outside the agent's window."""
    kept = [array for sensor in run.sensors.values() for array in sensor.store(run).values()]
    sources = SCREENS in run.extras, REMOVALS in run.extras
    return sweep.fingerprint(*job, run.sensors, *run.states.values(), run.masks, run.memories, *kept, *sources)


def _runs_of(agent: Agent, steps: int, seeds: range) -> list[Episode]:
    """Only the first gives the report's example, and so needs frames."""
    first = _play(agent, steps, seeds[0], frames=True)
    size = len(seeds) * sum(batch.nbytes for batch in first.states.values())
    check_size(f"The play of {len(seeds):,} such episodes", size, MAX_BYTES)
    return [first, *(_play(agent, steps, seed, frames=False) for seed in seeds[1:])]


def _play(agent: Agent, steps: int, seed: int, *, frames: bool) -> Episode:
    """A level is soon finished, so a level agent designs as many as it takes."""
    episode = record(agent, steps=steps, seed=seed, frames=frames)
    if episode.levels is None:
        return episode
    levels, seeds = levels_of(episode), np.random.default_rng(seed)
    while len(levels) < steps:
        levels += levels_of(record(agent, steps=steps - len(levels), seed=int(seeds.integers(2**62))))
    return agent.meet(levels)[1]


def _methods(given: Any, agent: Agent, player: Player, run: Episode, seed: int) -> dict[str, Configured]:
    controls: dict[str, Configured] = {"random": (RANDOM, {"seed": seed}), "edges": (EDGES, {})}
    if REMOVALS in run.extras:
        controls["size"] = SIZE, {}
    found: dict[str, Configured] = {}
    for entry in as_list(given or _usual_methods(player, few=len(run) < FEWEST and agent.env is None)):
        method, options = entry if isinstance(entry, tuple) else (entry, {})
        if method in list(controls):
            continue
        label = " ".join([find(method).name, *(_option(name, value) for name, value in options.items())])
        repeats = not options and found.get(label) == (method, {})
        taken = (label in controls or label in found) and not repeats
        found[f"{label} ({len(found) + 1})" if taken else label] = method, options
    return found | controls


def _option(name: str, value: Any) -> str:
    """States and regions are too long for a label."""
    text = f"{name}={value}"
    return text if len(text) <= LONGEST_OPTION and "\n" not in text else f"{name}=…"


def _usual_methods(player: Player, *, few: bool) -> list[str]:
    """Those that work on this agent. Reasons need more than a `few` states."""
    first = default_method(player).name
    others = {"action-based": ["reward-based", "gradient"], "argmax": ["z+", "contrast", "gradient"]}
    names = [reasoning_method(player.sensors.values()).name, first, *others.get(first, ["occlusion"])]
    left_out = ["objects", "shapley"] if few else []
    if player.actions.kind != "discrete":
        left_out.append("contrast")
    return [name for name in dict.fromkeys(names) if name not in left_out]
