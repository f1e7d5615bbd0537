"""From whatever states the user has to an episode whose every entry has a sensor that the agent can take."""

from typing import Any

import numpy as np

from whyrl.agent.blueprint import Blueprint
from whyrl.core.batches import ONLY, as_given, by_name
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.environments.making import atari_game
from whyrl.environments.wrappers import Unknown
from whyrl.levels.level import Level
from whyrl.sensors import Tiles
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import FIRST, LAST, Spatial, layout_by_shape


def as_episode(agent: Blueprint, states: Any) -> Episode:
    if isinstance(states, Episode):
        return states
    if is_minari(states):
        return _from_minari(agent, states)
    listed = [states] if isinstance(states, Level) else states
    if not (isinstance(listed, list | tuple) and listed and all(isinstance(state, Level) for state in listed)):
        return Episode(states)
    sensor = agent.sensors.get(ONLY)
    if not isinstance(sensor, Tiles):
        raise WhyrlError(f"Levels were given, but {agent.name} is not a level agent. Try whyrl.load('zelda').")
    return sensor.episode(listed)


def is_minari(states: Any) -> bool:
    return all(hasattr(states, name) for name in ("observations", "actions", "rewards", "terminations", "truncations"))


def _from_minari(agent: Blueprint, logged: Any) -> Episode:
    """Of a dict, it gives the entries that the agent takes, or if that is not known, all but the texts."""
    entries = by_name(logged.observations)
    numeric = {name: batch for name, batch in entries.items() if np.asarray(batch).dtype.kind in "buif"}
    taken = {name: entries[name] for name in agent.sensors if name in entries} or numeric
    return Episode(
        as_given(taken), logged.actions, logged.rewards, np.logical_or(logged.terminations, logged.truncations)
    )


def sensed(agent: Blueprint, episode: Episode, from_env: dict[str, Sensor]) -> Episode:
    """`from_env` is what the agent's environment gives, for states that do not say where they came from."""
    if agent.sensors and agent.sensors.keys() != episode.states.keys():
        raise WhyrlError(f"The states are {_keys(episode.states)}, but {agent.name} takes {_keys(agent.sensors)}.")
    for name, raw in episode.states.items():
        if name in episode.sensors:
            continue
        if name in from_env and from_env[name].shape == raw.shape[1:]:
            episode = episode.sensed_by(name, from_env[name])
        else:
            episode = episode.sensed_by(name, _by_convention(recognise(raw)))
    for name, own in agent.sensors.items():
        episode = _adopted(agent, own, episode, name)
    for name, names in by_name(episode.feature_names).items():
        if names and name not in episode.sensors:
            raise WhyrlError(f"feature_names are {_keys([name])}, but the states are {_keys(episode.states)}.")
        if names:
            _check_order(agent, names, getattr(agent.sensors.get(name) or from_env.get(name), "names", ()))
            episode = episode.sensed_by(name, episode.sensors[name].named(names))
    return episode


def with_assumptions(agent: Blueprint, episode: Episode) -> Episode:
    """With a note of what is taken for granted: bare states do not show which wrappers they have been through."""
    unknown = [wrapper.name for wrapper in agent.wrappers if isinstance(wrapper, Unknown)]
    if not unknown or episode.env:
        return episode
    note = (
        f"The agent was trained under {unknown[0]}, which whyrl cannot rebuild. These states are taken to have "
        "been through it already. If they have not, the explanations mislead."
    )
    notes = episode.origin.get("notes", [])
    return episode if note in notes else episode.changed(origin=episode.origin | {"notes": [*notes, note]})


def _check_order(agent: Blueprint, names: list[str], own: tuple[str, ...]) -> None:
    if sorted(names) == sorted(own) and tuple(names) != own:
        raise WhyrlError(f"The features are in another order than {agent.name} takes them in: {', '.join(own)}.")


def check_same_game(agent: Blueprint, episode: Episode) -> None:
    """Another Atari game, or the same one at another pace, fits the network's shape and nothing else."""
    own, theirs = agent.preprocessing, episode.preprocessing
    if theirs is None or not (agent.env or agent.sensors):
        return
    game, played = atari_game(agent.env), atari_game(episode.env)
    if game and played and game != played and episode.origin.get("agent") != agent.name:
        raise WhyrlError(
            f"The episode is of {played}, but {agent.name} plays {game}, where actions mean other things. "
            "Record its own game, or give episode.observations to see what it makes of those screens."
        )
    if own.skip != theirs.skip:
        raise WhyrlError(
            f"The episode has {theirs.skip} frames to a step, but {agent.name} was trained with {own.skip}. "
            "Record it again with this agent."
        )


def _by_convention(sensor: Sensor) -> Sensor:
    """Bare images are channel-first, unless their shape says otherwise. Then the network or the user must settle it."""
    if isinstance(sensor, Spatial) and sensor.has_channels and layout_by_shape(sensor.shape) != LAST:
        return sensor.laid_out(FIRST)
    return sensor


def _adopted(agent: Blueprint, own: Sensor, episode: Episode, name: str) -> Episode:
    try:
        return own.adopt(episode, name)
    except WhyrlError as error:
        source = f"{episode.env} gives {agent.name}" if episode.env else f"{agent.name} was given"
        entry = "states" if name == ONLY else f"an entry {name!r}"
        advice = (
            "Is it the right game? For Atari, give its name and whyrl does the preprocessing."
            if episode.env
            else "States are a batch: give one as `state[None]`."
        )
        raise WhyrlError(f"{source} {entry} of {error}. {advice}") from error


def _keys(named: Any) -> str:
    return "one array" if ONLY in named else f"a dict of {', '.join(map(repr, named))}"
