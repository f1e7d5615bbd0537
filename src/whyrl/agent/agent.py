"""The agent that users hold."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from whyrl.agent.acting import actions_for, expected_outputs
from whyrl.agent.blueprint import Blueprint
from whyrl.agent.memory import remembered
from whyrl.agent.player import Player
from whyrl.agent.sensing import as_episode, check_same_game, is_minari, sensed, with_assumptions
from whyrl.agent.wiring import Wiring, wire
from whyrl.core.actions import Actions
from whyrl.core.batches import ONLY, read_states
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.environments.making import atari_game, opened
from whyrl.environments.spaces import actions_of, entries_of, sensors_of
from whyrl.sensors.spatial import Spatial


class FromEntry(nn.Module):
    def __init__(self, entry: str, network: nn.Module) -> None:
        super().__init__()
        self.entry, self.network = entry, network

    def forward(self, observation: Any, *memory: Any) -> Any:
        return self.network(observation[self.entry], *memory)


@dataclass(frozen=True, eq=False)
class Agent(Blueprint):
    """Made by `whyrl.load`. It holds its own evaluation-mode copy of the network, and never changes."""

    def predict(self, states: Any) -> np.ndarray:
        """`(N, outputs)`: Q-values, a policy's probabilities, or continuous actions in the environment's units.

        Multi-discrete actions have each component's probabilities, one after another, and a masked action has 0.
        An agent with masks or memory takes an `Episode`.
        """
        player, episode = self.meet(states)
        return player.predict(episode)

    def scores(self, states: Any) -> np.ndarray:
        """As `predict`, but a policy's logits, before any mask."""
        player, episode = self.meet(states)
        return player.scores(episode)

    def meet(self, states: Any) -> tuple[Player, Episode]:
        """The agent made ready for these states, and the states as a checked episode with sensors."""
        episode = as_episode(self, states)
        if self.entry and episode.states.keys() == {self.entry}:
            return self._taking_a_dict.meet(states)
        check_same_game(self, episode)
        from_env, offered = ({}, episode.action_space) if episode.action_space else self._shown_by_env
        episode = with_assumptions(self, sensed(self, episode, from_env))
        offered = episode.action_space or offered  # A sensor may know them better, as for a generator of any size.
        wiring = self._wiring(episode, offered)
        for name, layout in wiring.layouts.items():
            episode = episode.sensed_by(name, episode.sensors[name].laid_out(layout))  # type: ignore[attr-defined]
        player = Player(self, episode.sensors, actions_for(self, wiring, offered, episode), wiring)
        player.check(episode.states)
        self._check_masks(player.actions, episode)
        if not player.remembers:
            return player, episode
        if not (isinstance(states, Episode) or is_minari(states)):
            raise WhyrlError(
                f"{self.name} has a memory, so states alone do not say what it does. Give a recorded episode, or "
                "whyrl.Episode(observations, ends=...) with the steps in order from the start of a game."
            )
        return player, remembered(player, episode, self.fingerprint)

    @cached_property
    def fingerprint(self) -> str:
        """Of its weights."""
        digest = hashlib.sha256()
        for tensor in self.network.state_dict().values():
            digest.update(np.ascontiguousarray(tensor.cpu().numpy()).data)
        return digest.hexdigest()[:24]

    @cached_property
    def _shown_by_env(self) -> tuple[dict[str, Sensor], Actions | None]:
        """A bare module knows what it senses and does only from its environment."""
        if self.actions or self.env is None or atari_game(self.env):
            return {}, None
        with opened(self.env, self.preprocessing) as env:
            blank = {name: np.zeros((1, *e.shape), e.dtype) for name, e in entries_of(env.observation_space).items()}
            return sensors_of(env, read_states(blank, copy=False)), actions_of(env)

    @cached_property
    def _taking_a_dict(self) -> "Agent":
        sensors = {self.entry: self.sensors[ONLY]}
        return replace(self, network=FromEntry(self.entry, self.network), sensors=sensors, entry="")

    @cached_property
    def _wirings(self) -> dict[Any, Wiring]:
        return {}

    def _wiring(self, episode: Episode, offered: Actions | None) -> Wiring:
        """Reading a network takes as long as a hundred passes, so it is done once for each shape of state."""
        expected = expected_outputs(self, offered)
        shapes = ((n, s.kind, s.shape, isinstance(s, Spatial) and s.layout) for n, s in episode.sensors.items())
        key = expected, *shapes
        if key not in self._wirings:
            self._wirings[key] = wire(self, episode.sensors, episode.states, expected)
        return self._wirings[key]

    def _check_masks(self, actions: Actions, episode: Episode) -> None:
        masks = episode.masks
        if masks is None and self.masked:
            raise WhyrlError(
                f"{self.name} was trained with action masks, and there are none. Give whyrl.Episode(..., masks=), "
                "or an environment with an action_masks() method."
            )
        if masks is None:
            return
        if masks.shape[1] != actions.size or actions.outputs == "actions":
            raise WhyrlError(f"The masks have {masks.shape[1]} entries, but {self.name} has no such list of choices.")
        stuck = [step for span in actions.spans for step in np.flatnonzero(~masks[:, span].any(1))]
        if stuck:
            raise WhyrlError(f"The mask at step {min(stuck)} allows no action. True must mean allowed.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
