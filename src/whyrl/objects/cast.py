"""All that a recorded episode shows of a game's objects."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.atari.screens import Film
from whyrl.core.episode import Episode
from whyrl.objects.films import film_of, game_of, survey_of
from whyrl.objects.hiding import Hider
from whyrl.objects.kinds import Kinds
from whyrl.objects.survey import FIXED, Survey
from whyrl.objects.things import Thing, listed
from whyrl.objects.watching import Watcher

BURSTS, BURST = 48, 3  # Kinds are learnt from this many runs of this many frames.


@dataclass(frozen=True)
class Cast:
    """It can be pickled."""

    survey: Survey
    kinds: Kinds
    sprites: dict[str, np.ndarray]  # An RGBA picture of each kind.

    @staticmethod
    def of(episode: Any, names: Any = None) -> "Cast | None":
        """None unless it is an episode with an Atari game's screens."""
        film = film_of(episode) if isinstance(episode, Episode) else None
        if film is None:
            return None
        survey = survey_of(film, episode)
        things, pictures = _watch(film, Watcher(survey, episode.preprocessing))
        kinds = Kinds(things, survey.palette, survey.usual.shape, game_of(episode), names)
        of_kind = defaultdict(list)
        for number in sorted(range(len(things)), key=lambda number: things[number].area):
            of_kind[kinds.of(things[number])].append(number)
        typical = {kind: numbers[len(numbers) * 3 // 4] for kind, numbers in of_kind.items()}  # Large, but no freak.
        sprites = {kind: _sprite(things[n], *pictures[n], survey.palette) for kind, n in typical.items()}
        return Cast(survey, kinds, sprites)

    def without(self, kind: str, env: AtariEnv) -> Hider:
        return Hider(env, Watcher(self.survey, env.preprocessing), self.kinds, kind)


def _watch(film: Film, watcher: Watcher) -> tuple[list[Thing], list[tuple[np.ndarray, np.ndarray]]]:
    """The things in bursts of frames across the film, and the paints and the screen of each."""
    things: list[Thing] = []
    pictures: list[tuple[np.ndarray, np.ndarray]] = []
    for start in range(0, len(film), max(3 * BURST, len(film) // BURSTS)):
        watcher.cut()
        for number in range(start, min(start + BURST, len(film))):
            screens = film[number].screens
            for screen, (found, paints) in zip(screens, watcher.see(screens), strict=True):
                things += listed(found)
                pictures += [(paints, screen)] * len(found)
    return things, pictures


def _sprite(thing: Thing, paints: np.ndarray, screen: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """A readout or a backdrop keeps its background."""
    colours = palette[screen[thing.top : thing.bottom, thing.left : thing.right]]
    opacity = np.full(colours.shape[:2], 255 if thing.role in FIXED else 0, np.uint8)
    own = paints[thing.start : thing.start + thing.area]
    opacity[own["row"] - thing.top, own["column"] - thing.left] = 255
    return np.dstack([colours, opacity])
