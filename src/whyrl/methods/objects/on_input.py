"""Objects found on the agent's own input, or given as regions. Both are hidden with what is usual there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.graph.cells import to_cells
from whyrl.methods.baselines import Baseline
from whyrl.methods.query import Query, Request
from whyrl.methods.regions import partition
from whyrl.objects.changes import Changes, between
from whyrl.objects.kinds import checked_names
from whyrl.objects.segments import KINDS, Backdrops, Piece, box_of, median
from whyrl.objects.words import Mention, place


class Found(NamedTuple):
    kind: str
    mention: Mention
    sensor: str
    box: tuple[int, int, int, int]


class Segments:
    noun, absence = "object", "Without them"

    def __init__(self, request: Request, baseline: Baseline, names: Any) -> None:
        self.sprites: dict[str, np.ndarray] = {}
        self._names = checked_names(names, KINDS)
        self._backdrops = {name: Backdrops(states) for name, states in _images(request, baseline).items()}

    def scene(self, query: Query) -> "_Scene":
        pieces: list[list[Found]] = [[] for _ in range(len(query))]
        images = {}
        for sense in query.senses:
            if sense.name in self._backdrops:
                x = to_cells(sense.x).cpu().numpy()
                usual, labels = np.empty_like(x), np.empty(x.shape[:3], np.int64)
                for n, state in enumerate(x):
                    usual[n], own, found = self._backdrops[sense.name].segment(state)
                    labels[n] = np.where(own < 0, -1, own + len(pieces[n]))
                    pieces[n] += [self._named(piece, sense.name, own.shape) for piece in found]
                images[sense.name] = x, usual, labels
        return _Scene(pieces, images)

    def _named(self, piece: Piece, sensor: str, size: tuple[int, ...]) -> Found:
        kind, where = self._names.get(piece.kind, piece.kind), place(piece.box, size)
        if len(self._backdrops) > 1:
            return Found(f"{sensor}: {kind}", Mention.of(kind, f"{where} of “{sensor}”"), sensor, piece.box)
        return Found(kind, Mention.of(kind, where), sensor, piece.box)


class Regions:
    noun, absence = "part", "With those as they usually look"

    def __init__(self, request: Request, baseline: Baseline, parts: Any) -> None:
        self.sprites: dict[str, np.ndarray] = {}
        self._usual = {name: median(states) for name, states in _images(request, baseline).items()}
        regions = partition(request.player.sensors, parts)
        self._labels, self._pieces = regions.labels, []
        for number, name in enumerate(regions.names):
            sensors = [sensor for sensor, labels in regions.labels.items() if (labels == number).any()]
            if not self._usual.keys() >= set(sensors):
                raise WhyrlError(f'The part {name!r} is not in an image. Use "shapley", which takes any parts.')
            box = box_of(regions.labels[sensors[0]] == number)
            self._pieces.append(Found(name, Mention.of_fixed(name), sensors[0], box))

    def scene(self, query: Query) -> "_Scene":
        images = {}
        for sense in query.senses:
            if sense.name in self._usual:
                x = to_cells(sense.x).cpu().numpy()
                images[sense.name] = x, self._usual[sense.name], np.broadcast_to(self._labels[sense.name], x.shape[:3])
        return _Scene([self._pieces] * len(query), images)


class _Scene:
    def __init__(self, pieces: list[list[Found]], images: Mapping[str, tuple[np.ndarray, ...]]) -> None:
        """For each sensor, `images` has the states, their usual look, and which of its state's pieces a pixel is in."""
        counts = [len(own) for own in pieces]
        self._pieces = [piece for own in pieces for piece in own]
        self.states, self.kinds = np.repeat(np.arange(len(pieces)), counts), [piece.kind for piece in self._pieces]
        self.own = np.zeros(len(self.states), bool)
        firsts = (np.cumsum(counts) - counts)[:, None, None]
        self._alone = {
            name: between(x, usual, np.where(labels < 0, -1, labels + firsts), self.states)
            for name, (x, usual, labels) in images.items()
        }

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> dict[str, Changes]:
        return self._alone if sets is None else {name: each.together(sets) for name, each in self._alone.items()}

    def describe(self, number: int) -> tuple[Mention, dict[str, Any]]:
        piece = self._pieces[number]
        return piece.mention, {"sensor": piece.sensor, "box": list(piece.box)}


def _images(request: Request, baseline: Baseline) -> dict[str, np.ndarray]:
    images = [name for name, sensor in request.player.sensors.items() if sensor.fine_grained]
    return {name: to_cells(baseline.inputs[name]).cpu().numpy() for name in images}
