"""An episode's raw screens, unpacked and split into patches when they are first needed."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.atari.games import find_game
from whyrl.atari.screens import SCREENS, Film
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.preprocessing import Preprocessing
from whyrl.objects.patches import Split, split

KEPT = 128  # Frames, of about 0.2 MB each. Learning what is usual reads many that are then explained.
COMPARED = 8  # States, to see whether the user has painted over them.
SHORTEST = 64  # Frames. In fewer, slow things have not moved yet.
TRIAL_STEPS = 160


def game_of(episode: Episode) -> str:
    return find_game(episode.env) or ""


class Footage:
    """`frame(number)` is one of the film's frames, and `splits(number)` its two screens with their patches."""

    def __init__(self, film: Film, preprocessing: Preprocessing, game: str = "") -> None:
        self.film, self.preprocessing, self.game = film, preprocessing, game
        self.frame = lru_cache(KEPT)(film.__getitem__)
        self.splits = lru_cache(KEPT)(partial(_splits, self.frame))

    def __len__(self) -> int:
        return len(self.film)

    @staticmethod
    def of(episode: Any) -> "Footage | None":
        """None unless whyrl made an episode's observations from screens, those were kept, and they still match."""
        if not isinstance(episode, Episode) or episode.preprocessing is None or SCREENS not in episode.extras:
            return None
        film = Film.of(episode.extras[SCREENS], episode.preprocessing.stack)
        footage = Footage(film, episode.preprocessing, game_of(episode))
        return footage if footage._made(episode) else None

    def _made(self, episode: Episode) -> bool:
        """A few states are made again. If others were painted over, they disagree with a neighbour about a frame."""
        sensor, stacks = episode.sensors.get(ONLY), self.film.stacks
        states = sensor.encode(episode.observations) if sensor else episode.observations
        for step in np.unique(np.linspace(0, len(episode) - 1, COMPARED).astype(int)):
            newest = self.frame(int(stacks[step, -1])).preprocessed(self.preprocessing.pipeline)
            if not np.array_equal(states[step, -1], newest):
                return False
        following = np.flatnonzero((stacks[1:, :-1] == stacks[:-1, 1:]).all(1))
        return all(np.array_equal(states[step + 1, :-1], states[step, 1:]) for step in following)

    def to_learn_from(self) -> "Footage":
        """A short film is joined by some random play of the same game."""
        if len(self) >= SHORTEST or not self.game:
            return self
        return Footage(Film([*_trial(self.game), *self.film.frames], self.film.stacks), self.preprocessing, self.game)


def _splits(frame: Any, number: int) -> list[Split]:
    return [split(screen) for screen in frame(number).screens]


@lru_cache(maxsize=8)
def _trial(game: str) -> list[bytes]:
    env, rng, frames = AtariEnv(game, Preprocessing(stack=1)), np.random.default_rng(0), []
    env.reset(seed=0)
    for action in rng.integers(len(env.get_action_meanings()), size=TRIAL_STEPS // 4).repeat(4).tolist():
        if env.step(action)[2]:
            env.reset()
        frames.append(env.extras()[SCREENS])
    return frames
