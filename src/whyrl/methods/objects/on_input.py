"""Objects found on the agent's own input, or given as regions. Both are hidden with what is usual there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.sensor import Sensor
from whyrl.graph.cells import to_cells
from whyrl.methods.baselines import Baseline
from whyrl.methods.query import Query, Request
from whyrl.methods.regions import Partition, partition
from whyrl.objects.changes import Changes, between
from whyrl.objects.lists import members_of, starts_of
from whyrl.objects.names import read_names
from whyrl.objects.segments import KINDS, Backdrops, Piece, box_of, median
from whyrl.objects.words import Mention, place


class Found(NamedTuple):
    kind: str
    mention: Mention
    where: dict[str, Any]


class Layer(NamedTuple):
    """One sensor's input, in arrays that broadcast to `(states, rows, columns, channels)`."""

    states: np.ndarray
    usual: np.ndarray
    labels: np.ndarray  # Which of its state's objects a place is in, or -1.


class OnInput:
    """Without `parts`, images are segmented, and each feature or cell beside them counts as one more object."""

    def __init__(self, request: Request, baseline: Baseline, parts: Any, names: Any) -> None:
        sensors = request.player.sensors
        usual = {name: to_cells(baseline.inputs[name]).cpu().numpy() for name in sensors}
        segmented = [name for name, sensor in sensors.items() if sensor.fine_grained and parts is None]
        others = {name: sensor for name, sensor in sensors.items() if name not in segmented}
        regions = partition(others, parts) if others else Partition([], {})

        self.sprites: dict[str, np.ndarray] = {}
        self.noun = "part" if others else "object"
        self._names = read_names(names, KINDS)
        self._backdrops = {name: Backdrops(usual[name]) for name in segmented}
        self._regions = _regions(regions)
        self._labels = {name: _as_cells(labels) for name, labels in regions.labels.items()}
        self._usual = {name: _usual(sensor, usual[name], self._labels[name]) for name, sensor in others.items()}

    def scene(self, query: Query) -> "_Scene":
        found, layers = [list(self._regions) for _ in range(len(query))], {}
        for sense in query.senses:
            states = to_cells(sense.x).cpu().numpy()
            if sense.name in self._backdrops:
                layers[sense.name] = self._segmented(sense.name, states, found)
            else:
                layers[sense.name] = Layer(states, self._usual[sense.name], self._labels[sense.name])
        return _Scene(found, layers)

    def _segmented(self, sensor: str, states: np.ndarray, found: list[list[Found]]) -> Layer:
        """Each state's pieces are added to `found`."""
        usual, labels = np.empty_like(states), np.empty(states.shape[:3], np.int64)
        for n, state in enumerate(states):
            usual[n], own, pieces = self._backdrops[sensor].segment(state)
            labels[n] = np.where(own < 0, -1, own + len(found[n]))
            found[n] += [self._named(piece, sensor, own.shape) for piece in pieces]
        return Layer(states, usual, labels[..., None])

    def _named(self, piece: Piece, sensor: str, size: tuple[int, ...]) -> Found:
        noun, spot = self._names.get(piece.kind, piece.kind), place(piece.box, size)
        where = {"sensor": sensor, "box": list(piece.box)}
        if len(self._backdrops) > 1:
            return Found(f"{sensor}: {noun}", Mention.of(noun, f"{spot} of “{sensor}”"), where)
        return Found(noun, Mention.of(noun, spot), where)


class _Scene:
    def __init__(self, found: list[list[Found]], layers: Mapping[str, Layer]) -> None:
        counts = [len(own) for own in found]
        self._found = [each for own in found for each in own]
        self.states, self.kinds = np.repeat(np.arange(len(found)), counts), [each.kind for each in self._found]
        self.own = np.zeros(len(self.states), bool)
        firsts = starts_of(counts)[:-1, None, None, None]
        self._alone = {
            name: between(states, usual, np.where(labels < 0, -1, labels + firsts), self.states)
            for name, (states, usual, labels) in layers.items()
        }

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> dict[str, Changes]:
        return self._alone if sets is None else {name: each.together(sets) for name, each in self._alone.items()}

    def describe(self, number: int) -> tuple[Mention, dict[str, Any]]:
        return self._found[number].mention, self._found[number].where


def _regions(regions: Partition) -> list[Found]:
    """A page points at each in the first sensor that has some of it."""
    wheres: dict[int, dict[str, Any]] = {}
    for sensor, labels in regions.labels.items():
        for number, places in enumerate(members_of(labels, len(regions))):
            if len(places) and number not in wheres:
                where = {"box": list(box_of(places, labels.shape))} if labels.ndim == 2 else {"places": places.tolist()}
                wheres[number] = {"sensor": sensor, **where}
    return [Found(name, Mention.of_fixed(name), wheres[number]) for number, name in enumerate(regions.names)]


def _as_cells(labels: np.ndarray) -> np.ndarray:
    """A pixel is all its channels, while features are the channels of one cell."""
    return labels[..., None] if labels.ndim == 2 else labels[None, None]


def _usual(sensor: Sensor, states: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Numbers may be codes, so each part that is no picture is taken whole, from the state where it is most usual."""
    if sensor.fine_grained:
        return median(states)
    usual, distances = states[0].copy(), np.abs(states - np.median(states, 0))
    for label in np.unique(labels[labels >= 0]):
        own = np.broadcast_to(labels == label, usual.shape)
        usual[own] = states[distances[:, own].sum(1).argmin()][own]
    return usual
