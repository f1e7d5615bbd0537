"""What stands in for an input that is not there."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.agent.player import Player
from whyrl.agent.sensing import as_episode
from whyrl.core.batches import Named, by_name, numbers
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.graph.calling import Tensors
from whyrl.methods.query import Request, Sense
from whyrl.play.recording import record

MOST_STATES = 10_000
SAMPLE = 32  # States drawn from an episode,
FEWEST = 8  # which must have this many,
PLAYED = 256  # or else this many are played.


@dataclass
class Baseline:
    episode: Episode
    inputs: Tensors

    @classmethod
    def of(cls, player: Player, episode: Episode) -> "Baseline":
        inputs = player.inputs(episode.states)
        return cls(episode, {name: inputs[name] for name in player.sensors})

    def __len__(self) -> int:
        return len(self.episode)

    def seen_from(self, sense: Sense) -> Tensor:
        """Its inputs for one sense. A window is moved to where that sense's first state has it."""
        x, own = self.inputs[sense.name], self.episode.sensors.get(sense.name)
        if own is None or not own.windowed:
            return x
        maps = own.to_map(x.cpu().numpy(), self.episode)
        return torch.from_numpy(sense.sensor.from_map(maps[None], sense.episode[:1])[0]).to(x)


def usual_states(request: Request, seed: int) -> Baseline:
    """A seeded sample of the episode's own states, or where they are too few, of those that the agent meets in play."""
    player, episode = request.player, request.episode
    if len(episode) < FEWEST and player.agent.env is not None:
        played = record(player.agent, steps=PLAYED, seed=seed, frames=False)
        fits = all(played.sensors[name].map_shape == sensor.map_shape for name, sensor in player.sensors.items())
        episode = played if fits else episode
    if len(episode) < FEWEST:
        raise WhyrlError(
            f"This method compares each state with usual ones, and {len(episode)} are too few to say what is usual. "
            f"Give at least {FEWEST} states, or baseline= with some, or load the agent with its env= so that it plays."
        )
    return Baseline.of(player, sample(episode, seed))


def sample(episode: Episode, seed: int) -> Episode:
    steps = np.sort(np.random.default_rng(seed).permutation(len(episode))[:SAMPLE])
    states = Episode({name: batch[steps] for name, batch in episode.states.items()}, copy=False)
    return states.changed(sensors=episode.sensors, levels=episode.levels and [episode.levels[n] for n in steps])


def read_baseline(request: Request, baseline: Any) -> Baseline:
    """The user's `baseline=`: a number, one state or any form of states, in the states' own units."""
    player = request.player
    if isinstance(baseline, list | tuple) and baseline and not isinstance(baseline[0], int | float):
        baseline = as_episode(player.agent, baseline)
    if isinstance(baseline, int | float):
        baseline = dict.fromkeys(player.sensors, baseline)
    states = _as_batches(baseline.states if isinstance(baseline, Episode) else by_name(baseline), player)
    episode = baseline if isinstance(baseline, Episode) and baseline.levels else Episode(states, copy=False)
    return Baseline.of(player, episode)


def one_state(request: Request, baseline: Any) -> Tensors:
    """A batch of one: the mean of `baseline`, or without it each sensor's blank."""
    if baseline is not None:
        return {name: x.mean(0, keepdim=True) for name, x in read_baseline(request, baseline).inputs.items()}
    example, sensors = request.player.wiring.example, request.player.sensors
    return {name: torch.full_like(example[name], sensor.blank) for name, sensor in sensors.items()}


def _as_batches(given: dict[str, Any], player: Player) -> Named:
    if given.keys() != player.sensors.keys():
        raise WhyrlError("baseline must have the form of the states: one array, or a dict with the same keys.")
    states = {name: _as_batch(numbers("baseline", given[name]), s.shape) for name, s in player.sensors.items()}
    count = max(map(len, states.values()))
    if count > MOST_STATES or any(len(batch) not in (1, count) for batch in states.values()):
        raise WhyrlError(f"baseline must hold up to {MOST_STATES:,} states, and as many for each key.")
    if not all(np.isfinite(batch).all() for batch in states.values()):
        raise WhyrlError("baseline holds NaN or infinity. It must be finite.")
    return {name: np.broadcast_to(batch, (count, *batch.shape[1:])) for name, batch in states.items()}


def _as_batch(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if values.shape in ((), shape):
        return np.broadcast_to(values, (1, *shape))
    if values.shape[1:] != shape or not len(values):
        raise WhyrlError(f"baseline has shape {values.shape}. Give a number, a state {shape}, or a batch of states.")
    return values
