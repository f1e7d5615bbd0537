"""One part of a sweep: one agent, one method and one metric on a few states."""

import time
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.evaluation import insertion, sanity, similarity, truth
from whyrl.evaluation.cheats import REMOVALS
from whyrl.evaluation.sweep import Values
from whyrl.graph.mode import plain_float32
from whyrl.methods.explaining import explain_episode
from whyrl.methods.own import find
from whyrl.methods.query import Query, Request


@dataclass
class Trial:
    """The explained action is always the agent's best one."""

    agent: Agent
    episode: Episode
    method: Any  # A name, a function or a `Method`.
    options: dict[str, Any]
    seed: int

    @cached_property
    def request(self) -> Request:
        player, episode = self.agent.meet(self.episode)
        return Request(player, episode.unplayed(), masks=episode.masks, component=self.options.get("component"))

    def explain(self, player: Player | None = None, action: np.ndarray | None = None) -> Explanation:
        request, options = self.request, {name: v for name, v in self.options.items() if name != "component"}
        player = player or request.player
        return explain_episode(player, request.episode, find(self.method), action, request.component, options)

    @cached_property
    def result(self) -> Explanation:
        return self.explain()

    def curves(self, start: str, *, insert: bool) -> Values:
        """Under a negative Q, LRP's maps are negative throughout, and their size is what ranks."""
        maps = _maps(self.result).reshape(len(self.result), -1)
        maps = np.abs(maps) if self.result.style == "size" else maps
        with plain_float32(self.agent.device):
            found = insertion.curves(Query(self.request), maps, start, self.seed, insert=insert)
        return {name: np.where(similarity.is_flat(maps)[:, None], np.nan, curve) for name, curve in found.items()}


def _maps(result: Explanation) -> np.ndarray:
    """Without channels. Those of a dict are flattened and laid end to end."""
    maps = [each.sum(1) if each.ndim == 4 else each for each in result.maps_by_sensor.values()]
    return maps[0] if len(maps) == 1 else np.hstack([each.reshape(len(each), -1) for each in maps])


def _truth(trial: Trial) -> Values:
    if REMOVALS not in trial.episode.extras:
        return {}
    return truth.against_truth(trial.request.player, trial.result, _maps(trial.result))


def _selectivity(trial: Trial) -> Values:
    return {"selectivity": similarity.selectivity(_maps(trial.result))}


def _insertion(trial: Trial) -> Values:
    starts = {start: trial.curves(start, insert=True) for start in ("black", "noise")}
    return {f"insertion-{start}-{name}": curve for start, found in starts.items() for name, curve in found.items()}


def _deletion(trial: Trial) -> Values:
    return {f"deletion-{name}": curve for name, curve in trial.curves("black", insert=False).items()}


def _sanity(trial: Trial) -> Values:
    likeness = similarity.Likeness(_maps(trial.result))
    players = sanity.randomised(trial.request.player, trial.seed)
    stages = [likeness(_maps(trial.explain(player, trial.result.actions))) for player in players]
    if not stages:  # The network has no weights.
        return {}
    return {f"sanity-{name}": np.stack([stage[name] for stage in stages], 1) for name in stages[0]}


def _action_sensitivity(trial: Trial) -> Values:
    """Each component's third-best choice, or its worst allowed one. A continuous action has no such thing."""
    result, masks = trial.result, trial.request.masks
    space = result.action_space
    if space.outputs == "actions":
        return {}
    left = np.ones(result.outputs.shape, bool) if masks is None else masks.copy()
    states = np.arange(len(result))
    for _, span in product(range(2), space.spans):  # Take out the best twice, unless it is the last one left.
        best = np.where(left[:, span], result.outputs[:, span], -np.inf).argmax(1)
        left[states, span.start + best] = left[:, span].sum(1) == 1
    other = trial.explain(action=space.best(result.outputs, left))
    return {"action-sensitivity": similarity.correlation(_maps(result), _maps(other))}


def _time(trial: Trial) -> Values:
    count = len(trial.result)  # Also warms everything up.
    clock = time.thread_time if trial.agent.device == "cpu" else time.perf_counter
    start = clock()
    trial.explain()
    return {"time": np.full(count, (clock() - start) / count)}


MEASURES = {  # Each gives, for each state, a number or a curve whose mean is the number.
    "truth": _truth,
    "selectivity": _selectivity,
    "insertion": _insertion,
    "deletion": _deletion,
    "sanity": _sanity,
    "action-sensitivity": _action_sensitivity,
    "time": _time,
}
