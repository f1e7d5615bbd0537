"""The method `shapley`, and its reasons."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch

from whyrl.agent.player import finite
from whyrl.core.errors import whole_number
from whyrl.core.phrases import listed
from whyrl.core.reason import Part, Reason
from whyrl.graph.ops import Op
from whyrl.methods.baselines import read_baseline, usual_states
from whyrl.methods.deciding import POOL, Parts, choices_of, decide
from whyrl.methods.query import Arrays, Query, Request, Sense
from whyrl.methods.regions import Partition, partition
from whyrl.methods.sentences import Wording, reason
from whyrl.methods.shapley.coalitions import plan
from whyrl.methods.shapley.mixing import Mixer
from whyrl.objects.lists import members_of

HELD = 2**21  # Mixtures whose worth is held at once.
MOST_PLACES = 64  # That a reason lists for one part.
SLIGHT = 0.05  # A part with less than this share of the largest effect is no reason.
SLIGHT_IF_USUAL = 0.5  # The same, for a part that is as it is in most baselines: taking it out makes a rare state.
ROUNDING = 1e-7  # Of a float32. A part that the network never reads may get this share of its output.
TRIES = 56  # Every pair and triple of the strongest parts.


class Shapley:
    """Shapley values of the action's advantage, over features, cells or `parts`.

    baseline: the states that stand in for a missing part. By default a seeded sample of the episode's own.
    samples: how many random orders of the parts to try. By default, values are exact for up to 10 parts against
        32 states, or more parts against fewer, and otherwise come from 128 orders. `errors` has the standard errors.
    target: another number to explain, such as "critic". Only the advantage comes with reasons.
    """

    def __init__(
        self,
        request: Request,
        *,
        baseline: Any = None,
        parts: Any = None,
        samples: int | None = None,
        seed: int = 0,
        target: str = "advantage",
    ) -> None:
        self.target = target
        seed = whole_number("seed", seed, 0, 2**63)
        samples = None if samples is None else whole_number("samples", samples, 1, 10**5)
        self.partition = partition(request.player.sensors, parts)
        self.baseline = usual_states(request, seed) if baseline is None else read_baseline(request, baseline)
        self.plan = plan(len(self.partition), len(self.baseline), samples, seed)
        self.whereabouts = _whereabouts(self.partition)
        self.wording = Wording("part" if parts is not None else _noun(request), _mention, _absence)
        windowed = any(sensor.windowed for sensor in request.player.sensors.values())
        self.chunk = 1 if windowed else min(64, max(1, HELD // len(self.plan)))

    def __call__(self, query: Query) -> Arrays:
        target = query.target(self.target)
        mixer = self._mixer(query, target.op)
        worth = finite(mixer.worth(self.plan, target.amount))
        estimate = self.plan.estimate(worth, mixer.differs)
        arrays = {
            **query.maps(lambda sense: self._spread(estimate.values, sense)),
            **query.maps(lambda sense: self._spread(estimate.errors, sense), "errors"),
            "unassigned": estimate.start.astype(np.float32),
        }
        if self.target == "advantage":
            real = np.abs(estimate.values) > ROUNDING * np.abs(worth).max(1, keepdims=True)
            arrays["reasons"] = self._reasons(query, mixer, np.where(real, estimate.values, 0))
        return arrays

    def _mixer(self, query: Query, output: Op) -> Mixer:
        """A window moves with the agent, so its parts and baselines are laid out anew for each state."""
        baselines, labels = {}, {}
        for sense in query.senses:
            baselines[sense.op] = self.baseline.seen_from(sense)
            placed = sense.sensor.from_map(self.partition.labels[sense.name][None] + 1, query.episode) - 1
            labels[sense.op] = torch.from_numpy(placed if sense.x.ndim == 4 else placed[0]).to(sense.x.device)
        states = {op: query.values[op] for op in query.graph.inputs.values()}
        return Mixer(query.graph, output, states, baselines, labels, len(self.partition))

    def _spread(self, values: np.ndarray, sense: Sense) -> np.ndarray:
        """Each part's value, shared evenly among its places."""
        every = np.concatenate([labels.ravel() for labels in self.partition.labels.values()])
        shares = values / np.bincount(every[every >= 0], minlength=len(self.partition))
        return np.pad(shares, ((0, 0), (0, 1)))[:, self.partition.labels[sense.name]].astype(np.float32)

    def _reasons(self, query: Query, mixer: Mixer, values: np.ndarray) -> list[Reason]:
        """A part is taken out by giving it the most usual of the other values that it has in the baseline."""
        unusual = mixer.distances({op: x.mean(0) for op, x in mixer.baselines.items()})
        stand_ins = np.where(mixer.differs, unusual, np.inf).argmin(1)
        strongest = np.argsort(-values, axis=1, kind="stable")[:, :POOL]

        def without(states: np.ndarray, sets: Sequence[Parts]) -> np.ndarray:
            sources = np.full((len(states), len(self.partition)), -1)
            rows = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
            parts = strongest[states[rows], np.concatenate(sets)]
            sources[rows, parts] = stand_ins[states[rows], parts]
            return mixer.scores_with(states, sources)

        count, pool = strongest.shape
        singles = without(np.arange(count).repeat(pool), [(n,) for n in range(pool)] * count).reshape(count, pool, -1)
        least = np.where(mixer.differs.mean(1) < 0.5, SLIGHT_IF_USUAL, SLIGHT) * values.max(1, keepdims=True).clip(0)
        singles[np.take_along_axis(values <= least, strongest, 1)] = np.nan
        choices, reasons = choices_of(query), []
        for n, decision in enumerate(decide(choices, list(singles), without, tries=TRIES)):
            parts = [self._part(query, n, part, values[n, part], stand_ins[n, part]) for part in strongest[n].tolist()]
            effects = dict(zip(self.partition.names, values[n].tolist(), strict=True))
            reasons.append(reason(choices[n], decision, parts, effects, self.wording))
        return reasons

    def _part(self, query: Query, state: int, part: int, effect: float, stand_in: int) -> Part:
        """A part that is one number says its value, and the one that takes its place."""
        where = dict(self.whereabouts[part])
        sensor = query.player.sensors[where["sensor"]]
        plain_numbers = prod(sensor.map_shape) == prod(sensor.shape) and not sensor.windowed
        if where.pop("alone") and plain_numbers and len(where.get("places", ())) == 1:
            name, (place,) = where["sensor"], where["places"]
            where["value"] = float(query.episode.states[name][state].flat[place])
            where["stand-in"] = float(self.baseline.episode.states[name][stand_in].flat[place])
        return Part(self.partition.names[part], float(effect), where)


def _whereabouts(parts: Partition) -> list[dict[str, Any]]:
    """For each part, its sensor and its places in that sensor's map, or for a large one the box round them."""
    found: list[dict[str, Any]] = [{} for _ in parts.names]
    for name, labels in parts.labels.items():
        for part, places in enumerate(members_of(labels, len(parts))):
            if not len(places):
                continue
            where: dict[str, Any] = {"places": places.tolist()}
            if len(places) > MOST_PLACES and labels.ndim == 2:
                cells = np.stack(np.unravel_index(places, labels.shape))
                where = {"box": [*cells.min(1).tolist(), *(cells.max(1) + 1).tolist()]}
            found[part] = {"sensor": name, **where, "alone": not found[part]}
    return found


def _noun(request: Request) -> str:
    units = {sensor.unit for sensor in request.player.sensors.values()}
    return units.pop() if len(units) == 1 and units != {"value"} else "feature"


def _mention(part: Part) -> str:
    return f"{part.name} ({part.where['value']:.3g})" if "value" in part.where else part.name


def _absence(parts: Sequence[Part]) -> str:
    if all("stand-in" in part.where for part in parts):
        values = listed([f"{part.where['stand-in']:.3g}" for part in parts])
        return f"With {'that' if len(parts) == 1 else 'those'} at {values},"
    return f"With {'that as it is' if len(parts) == 1 else 'those as they are'} at other times,"
