"""Play a game with one kind of object hidden at every step."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.atari.screens import Film, Frame
from whyrl.core.episode import Episode
from whyrl.core.preprocessing import SIZE
from whyrl.objects.films import film_of, game_of, survey_of
from whyrl.objects.kinds import Kinds, Thing, listed, sprite, typical
from whyrl.objects.survey import Survey
from whyrl.objects.watching import Watcher

WATCHED, BURST = 1024, 16  # Frames looked at to learn the kinds, and how many of them in a row.


@dataclass(frozen=True)
class Cast:
    """What a recorded episode shows of a game's objects. It can be pickled."""

    survey: Survey
    kinds: Kinds
    skip: int
    sprites: dict[str, np.ndarray]  # An RGBA picture of each kind.

    @staticmethod
    def of(episode: Episode, names: Any = None) -> "Cast | None":
        """None unless the episode has an Atari game's screens."""
        film = film_of(episode)
        if film is None or episode.preprocessing is None:
            return None
        survey, skip = survey_of(film, episode), episode.preprocessing.skip
        things, pictures, palette = _watch(film, Watcher(survey, skip))
        kinds = Kinds(things, palette, survey.usual.shape, game_of(episode), names)
        of_kind: dict[str, list[int]] = {name: [] for name in kinds.names}
        for number, thing in enumerate(things):
            of_kind[kinds.of(thing)].append(number)
        chosen = {name: typical(things, numbers) for name, numbers in of_kind.items()}
        return Cast(survey, kinds, skip, {name: sprite(things[n], *pictures[n]) for name, n in chosen.items()})

    def without(self, kind: str, env: AtariEnv) -> "Hider":
        return Hider(env, Watcher(self.survey, self.skip), self.kinds, kind)


@dataclass
class Hider:
    """Call it after each reset and step, for the stack without one kind. The environment's own stays as it is."""

    env: AtariEnv
    watcher: Watcher
    kinds: Kinds
    kind: str
    _inputs: dict[Frame, np.ndarray] = field(default_factory=dict)

    def __call__(self) -> np.ndarray:
        frames, settings, known = self.env.frames, self.env.preprocessing, self._inputs
        self._inputs = {
            frame: known[frame] if frame in known else self._hidden(frame).preprocessed(settings.pipeline)
            for frame in dict.fromkeys(frames)
        }
        stack = np.zeros((settings.stack, SIZE, SIZE), np.uint8)
        stack[-len(frames) :] = [self._inputs[frame] for frame in frames]
        return stack

    def _hidden(self, frame: Frame) -> Frame:
        screens = frame.screens.copy()
        for screen, (things, paints) in zip(screens, self.watcher.see(frame.screens), strict=True):
            own = paints[np.repeat([self.kinds.of(thing) == self.kind for thing in listed(things)], things["area"]) > 0]
            screen[own["row"], own["column"]] = own["colour"]
        return Frame(screens, np.maximum(frame.palette, self.watcher.survey.palette))


def _watch(film: Film, watcher: Watcher) -> tuple[list[Thing], list[tuple[Any, ...]], np.ndarray]:
    """The things in bursts of frames across the film, what to draw each from, and the colours met."""
    things: list[Thing] = []
    pictures: list[tuple[Any, ...]] = []
    palette = watcher.survey.palette
    for start in range(0, len(film), BURST * -(-len(film) // WATCHED)):
        for number in range(start, min(start + BURST, len(film))):
            frame = film[number]
            palette = np.maximum(palette, frame.palette)
            for screen, (found, paints) in zip(frame.screens, watcher.see(frame.screens), strict=True):
                things += listed(found)
                pictures += [(paints, screen, frame.palette)] * len(found)
    return things, pictures, palette
