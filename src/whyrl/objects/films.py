"""From an episode to the film of its screens, and the survey of that."""

from functools import lru_cache

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.atari.games import find_game
from whyrl.atari.screens import SCREENS, Film
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.preprocessing import Preprocessing
from whyrl.objects.survey import Survey, survey

SHORTEST = 64  # Frames. In fewer, slow things have not moved yet.
TRIAL_STEPS = 160
COMPARED = 8  # States, to see whether the user has painted over them.


def game_of(episode: Episode) -> str:
    return find_game(episode.env) or ""


def film_of(episode: Episode) -> Film | None:
    """None unless whyrl made the observations from an emulator's screens, those were kept, and they still match."""
    if episode.preprocessing is None or SCREENS not in episode.extras:
        return None
    film, sensor = Film.of(episode.extras[SCREENS], episode.preprocessing.stack), episode.sensors.get(ONLY)
    steps = np.unique(np.linspace(0, len(episode) - 1, COMPARED).astype(int))
    states = sensor.encode(episode.observations[steps]) if sensor else episode.observations[steps]
    newest = [film[number].preprocessed(episode.preprocessing.pipeline) for number in film.stacks[steps, -1]]
    return film if np.array_equal(states[:, -1], newest) else None


def survey_of(film: Film, episode: Episode) -> Survey:
    """A short film is joined by some random play of the same game."""
    game = game_of(episode)
    if len(film) < SHORTEST and game:
        return survey(Film([*_trial(game), *film.frames], film.stacks))
    return survey(film)


@lru_cache(maxsize=8)
def _trial(game: str) -> list[bytes]:
    env, rng, frames = AtariEnv(game, Preprocessing(stack=1)), np.random.default_rng(0), []
    env.reset(seed=0)
    for action in rng.integers(len(env.get_action_meanings()), size=TRIAL_STEPS // 4).repeat(4).tolist():
        if env.step(action)[2]:
            env.reset()
        frames.append(env.extras()[SCREENS])
    return frames
