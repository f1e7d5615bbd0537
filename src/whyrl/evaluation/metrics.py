"""One part of a sweep: one agent, one method and one metric on a few states."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyrl.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.evaluation import insertion, sanity, similarity
from whyrl.graph.mode import plain_float32
from whyrl.methods.explaining import explain
from whyrl.methods.query import Query

Values = dict[str, np.ndarray]  # By row name: a number, or a curve whose mean is the number, for each state.


@dataclass
class Trial:
    """The explained action is always the agent's best one."""

    agent: Agent
    episode: Episode
    method: str | Callable[..., Any]
    options: dict[str, Any]
    seed: int

    def explain(self, agent: Agent | None = None, action: np.ndarray | None = None) -> Explanation:
        return explain(agent or self.agent, self.episode, self.method, action=action, **self.options)

    @cached_property
    def result(self) -> Explanation:
        return self.explain()

    @cached_property
    def query(self) -> Query:
        episode = self.result.episode
        return Query(self.agent, self.agent.graph(episode.observations), episode, slice(None), self.result.actions)

    def curves(self, start: str, *, insert: bool) -> Values:
        """Under a negative Q, LRP's maps are negative throughout, and their size is what ranks."""
        maps = np.abs(_maps(self.result)) if self.result.style == "size" else _maps(self.result)
        with plain_float32(self.agent.device):
            found = insertion.curves(self.query, maps, start, self.seed, insert=insert)
        return {name: np.where(similarity.is_flat(maps)[:, None], np.nan, curve) for name, curve in found.items()}


def _maps(result: Explanation) -> np.ndarray:
    return result.maps.sum(1) if result.maps.ndim == 4 else result.maps


def _selectivity(trial: Trial) -> Values:
    return {"selectivity": similarity.selectivity(_maps(trial.result))}


def _insertion(trial: Trial) -> Values:
    starts = {start: trial.curves(start, insert=True) for start in ("black", "noise")}
    return {f"insertion-{start}-{name}": curve for start, found in starts.items() for name, curve in found.items()}


def _deletion(trial: Trial) -> Values:
    return {f"deletion-{name}": curve for name, curve in trial.curves("black", insert=False).items()}


def _sanity(trial: Trial) -> Values:
    likeness, agents = (
        similarity.Likeness(_maps(trial.result)),
        sanity.randomised(trial.agent, trial.query.x[:1], trial.seed),
    )
    stages = [likeness(_maps(trial.explain(agent, trial.result.actions))) for agent in agents]
    return {f"sanity-{name}": np.stack([stage[name] for stage in stages], 1) for name in (stages[0] if stages else ())}


def _action_sensitivity(trial: Trial) -> Values:
    outputs = trial.result.outputs
    other = np.argsort(-outputs, axis=1, kind="stable")[:, min(2, outputs.shape[1] - 1)]
    return {"action-sensitivity": similarity.correlation(_maps(trial.result), _maps(trial.explain(action=other)))}


def _time(trial: Trial) -> Values:
    count = len(trial.result)  # Also warms everything up.
    clock = time.thread_time if trial.agent.device == "cpu" else time.perf_counter
    start = clock()
    trial.explain()
    return {"time": np.full(count, (clock() - start) / count)}


MEASURES = {
    "selectivity": _selectivity,
    "insertion": _insertion,
    "deletion": _deletion,
    "sanity": _sanity,
    "action-sensitivity": _action_sensitivity,
    "time": _time,
}
