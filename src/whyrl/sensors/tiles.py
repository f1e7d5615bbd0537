"""A level, as a level agent sees it: through a window, while maps are over the whole level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from whyrl.actions import Discrete
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Regions, Sensor
from whyrl.levels.art import draw
from whyrl.levels.level import Level, size_text
from whyrl.levels.overlays import allowed
from whyrl.levels.representation import Representation
from whyrl.sensors.grid import Grid
from whyrl.sensors.spatial import FIRST


@dataclass(frozen=True)
class Tiles(Sensor):
    """Its episodes keep the `levels` that their observations were made from."""

    view: Representation

    kind = "tiles"
    unit = "tile"
    default_method = "action-based"
    reasoning_method = "forecast"
    windowed = True
    options = ("criteria", "locks")

    @classmethod
    def of(cls, view: Representation) -> Self:
        return cls(view.shape, view)

    @property
    def map_shape(self) -> tuple[int, ...]:
        return self.view.rules.size

    @property
    def blank(self) -> float:
        return self.view.blank

    def present(self, encoded: Any) -> Any:
        """As it is, since a controllable generator takes any size."""
        return encoded

    def origins(self, episode: Episode) -> np.ndarray:
        return self.view.origins(levels_of(episode))

    def to_map(self, values: np.ndarray, episode: Episode) -> np.ndarray:
        return _crop(values, self.origins(episode), self.map_shape)

    def from_map(self, maps: np.ndarray, episode: Episode) -> np.ndarray:
        return _crop(maps, -self.origins(episode), self.shape[1:])

    def regions(self) -> Regions:
        cells = Grid(self.map_shape).regions()
        return replace(cells, names=[f"the tile at {name}" for name in cells.names])

    def episode(self, levels: Sequence[Level]) -> Episode:
        """Levels as states that were not played."""
        sizes = {level.tiles.shape for level in levels}
        if len(sizes) > 1:
            raise WhyrlError(f"The levels are {' and '.join(map(size_text, sizes))}. Explain one size at a time.")
        view = [self.view.for_level(level) for level in levels][-1]
        tiles, positions = np.stack([level.tiles for level in levels]), view.positions(levels)
        observations = view.observe(tiles, positions)
        episode = Episode(observations, masks=view.masks(tiles, positions, observations), copy=False)
        sensor = self if view is self.view else Tiles.of(view)
        episode.sensors = {ONLY: sensor}
        episode.levels, episode.env = [level.copy() for level in levels], view.env_id
        episode.action_space, episode.action_names = sensor._actions, view.action_names
        return episode

    def seeing(self, episode: Episode) -> Episode:
        """The episode, with its levels observed anew through this view."""
        seen = self.episode(levels_of(episode))
        return episode.changed(states=seen.states, masks=seen.masks, sensors=seen.sensors)

    def asked(self, episode: Episode, criteria: Any = None, locks: Any = None, **_: Any) -> Episode:
        """With some criteria changed, and with these locks in place of the episode's own."""
        if criteria is None and locks is None:
            return episode
        return Tiles.of(self.view.asked(criteria, locks)).seeing(episode)

    @cached_property
    def _actions(self) -> Discrete:
        return Discrete(tuple(self.view.action_names), "scores")

    def completed(self, states: Any) -> Any:
        if isinstance(states, list | tuple):
            return [self.completed(state) if isinstance(state, Level) else state for state in states]
        return self.view.placed(states) if isinstance(states, Level) else states

    def adopt(self, episode: Episode, name: str) -> Episode:
        seen = episode.sensors.get(name)
        if not isinstance(seen, Tiles):
            return (self._adopt_planes if self.view.controllable else self._adopt_windows)(episode, name)
        if seen.view.env_id != self.view.env_id:
            raise WhyrlError(f"{seen.view.env_id}, but it was made for {self.view.env_id}")
        if seen.view.rules.game != self.view.rules.game:
            raise WhyrlError(f"another version of {seen.view.rules.game} than it was made for")
        if seen.shape == self.shape or self.view.controllable:
            return episode
        own = self.view.resized(seen.view.rules.size)
        return Tiles.of(replace(seen.view, window=own.window)).seeing(episode)

    def _adopt_planes(self, episode: Episode, name: str) -> Episode:
        """A controllable generator's bare observations, of any size. They show which actions are allowed."""
        states = episode.states[name]
        if states.ndim != 4 or states.shape[1] != self.shape[0]:
            raise WhyrlError(f"shape {states.shape[1:]}, but it takes levels, or ({self.shape[0]}, rows, columns)")
        own = Tiles.of(self.view.resized(states.shape[2:]))
        masks = allowed(own.view.rules.facts, states.transpose(0, 2, 3, 1)) if episode.masks is None else episode.masks
        named = {"action_space": own._actions, "action_names": own.view.action_names}
        return Grid(own.shape, FIRST, hidden=self.blank).adopt(episode.changed(sensors={}, masks=masks, **named), name)

    def _adopt_windows(self, episode: Episode, name: str) -> Episode:
        """Bare observations: this agent's, or the default window of the game's environments, in either layout."""
        states, view = episode.states[name], self.view
        default = replace(view, window=None)
        if states.shape[1:] in (view.channel_last_shape, default.channel_last_shape):
            cube = states.shape[1:] == self.shape  # Then only the one-hot axis tells the layouts apart.
            if not (cube and (states.sum(1) <= 1).all()):
                states = states.transpose(0, 3, 1, 2)
        if states.shape[1:] == default.shape != self.shape and (states.sum(1) == 1).all():
            middle = np.floor_divide(default.window, 2)
            states = view.observe(states.argmax(1), np.tile(middle, (len(states), 1)))
        window = Grid(self.shape, FIRST, hidden=self.blank)
        return window.adopt(episode.changed(states={name: states}, sensors={}), name)

    def frames(self, episode: Episode) -> np.ndarray:
        return np.stack([np.asarray(draw(level)) for level in levels_of(episode)])

    def settings(self) -> dict[str, Any]:
        return self.view.settings()

    @classmethod
    def restored(cls, settings: dict[str, Any]) -> Self:
        return cls.of(Representation.restored(settings))

    def store(self, episode: Episode) -> dict[str, np.ndarray]:
        levels = episode.levels or []
        return {
            "tiles": np.stack([level.tiles for level in levels]),
            "positions": np.array([level.position or (-1, -1) for level in levels]),
        }

    def restore(self, episode: Episode, arrays: dict[str, np.ndarray]) -> Episode:
        stored = zip(arrays["tiles"], arrays["positions"], strict=True)
        levels = [Level(self.view.rules.game, tiles, None if at[0] < 0 else at) for tiles, at in stored]
        return episode.changed(levels=levels)


def levels_of(episode: Episode) -> list[Level]:
    """The level behind each state."""
    return (episode.levels or [])[: len(episode)]


def tiles_sensor(sensors: Any, needed_by: str, instead: str) -> Tiles:
    """For what works on levels only."""
    sensor = sensors.get(ONLY)
    if not isinstance(sensor, Tiles):
        raise WhyrlError(f"{needed_by} is for a level agent on levels, and these are not levels. Try {instead}.")
    return sensor


def _crop(maps: np.ndarray, origins: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The part of each map `(N, ..., rows, columns)` that starts at its origin, with zeros beyond the edge."""
    out = np.zeros((*maps.shape[:-2], *size), maps.dtype)
    for cropped, whole, (top, left) in zip(out, maps, origins.tolist(), strict=True):
        part = whole[..., max(top, 0) : top + size[0], max(left, 0) : left + size[1]]
        cropped[..., max(-top, 0) :, max(-left, 0) :][..., : part.shape[-2], : part.shape[-1]] = part
    return out
