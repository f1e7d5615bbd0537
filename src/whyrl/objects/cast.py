"""All that a recorded episode shows of a game's objects."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.objects.footage import Footage
from whyrl.objects.hiding import Hider
from whyrl.objects.kinds import Kinds
from whyrl.objects.survey import FIXED, Survey, survey
from whyrl.objects.things import Thing, listed
from whyrl.objects.watching import Sighting, Watcher

BURSTS, BURST = 48, 3  # Kinds are learnt from this many runs of this many frames.


@dataclass(frozen=True)
class Cast:
    """It holds none of the screens, so that it is cheap to send to workers."""

    survey: Survey
    kinds: Kinds
    sprites: dict[str, np.ndarray]  # An RGBA picture of each kind, the commonest first.

    @staticmethod
    def of(footage: Footage, names: Any = None) -> "Cast":
        learnt = survey(footage.to_learn_from())
        things, sightings = _watch(footage, Watcher(learnt, footage.preprocessing))
        kinds = Kinds(things, learnt.palette, learnt.usual.shape, footage.game, names)
        members = defaultdict(list)
        for thing, sighting in sorted(zip(things, sightings, strict=True), key=lambda pair: pair[0].area):
            members[kinds.of(thing)].append((thing, sighting))
        sprites = {}
        for kind, by_size in sorted(members.items(), key=lambda item: -len(item[1])):
            sprites[kind] = _sprite(*by_size[len(by_size) * 3 // 4], learnt.palette)  # Large, but no freak.
        return Cast(learnt, kinds, sprites)

    def without(self, kind: str, env: AtariEnv) -> Hider:
        return Hider(env, Watcher(self.survey, env.preprocessing), self.kinds, kind)


def _watch(footage: Footage, watcher: Watcher) -> tuple[list[Thing], list[Sighting]]:
    """The things in bursts of frames across the film, and the sighting of each."""
    things: list[Thing] = []
    sightings: list[Sighting] = []
    for start in range(0, len(footage), max(3 * BURST, len(footage) // BURSTS)):
        watcher.cut()
        for number in range(start, min(start + BURST, len(footage))):
            for sighting in watcher.see(footage.splits(number)):
                things += listed(sighting.things)
                sightings += [sighting] * len(sighting.things)
    return things, sightings


def _sprite(thing: Thing, sighting: Sighting, palette: np.ndarray) -> np.ndarray:
    """A readout or a backdrop keeps its background."""
    colours = palette[sighting.screen[thing.top : thing.bottom, thing.left : thing.right]]
    opacity = np.full(colours.shape[:2], 255 if thing.role in FIXED else 0, np.uint8)
    own = sighting.paints[thing.start : thing.start + thing.area]
    opacity[own["row"] - thing.top, own["column"] - thing.left] = 255
    return np.dstack([colours, opacity])
