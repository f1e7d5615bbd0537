"""One Gymnasium environment as a world to play in."""

from typing import Any

import numpy as np

from whyrl.actions import Continuous
from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.actions import Actions
from whyrl.core.batches import by_name, numbers
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.frames import as_rgb
from whyrl.environments.making import name_of, own_preprocessing
from whyrl.environments.rewrapping import as_trained
from whyrl.environments.spaces import actions_of, entries_of, sensors_of
from whyrl.environments.wrappers import Env
from whyrl.play.rollout import Result, Sight


def _bounds_to_keep(agent: Agent, offered: Actions) -> np.ndarray | None:
    """A file without bounds leaves its library's clipping to us. One with other bounds is in other units."""
    own = agent.actions
    if not isinstance(own, Continuous) or not isinstance(offered, Continuous):
        return None
    bounds = np.array([offered.low, offered.high], np.float32)
    if np.isinf([own.low, own.high]).all():
        return bounds
    if np.isfinite(bounds).all() and not np.allclose([own.low, own.high], bounds, atol=1e-5):
        raise WhyrlError(
            f"{agent.name}'s actions run from {own.low[0]:g} to {own.high[0]:g}, and the environment's from "
            f"{offered.low[0]:g} to {offered.high[0]:g}, or a later component differs. Wrap the environment as in "
            "training, such as in RescaleAction. For an ONNX file, give the environment to whyrl.load."
        )
    return None


class GymWorld:
    """It resets `env` with the seed, and meets the agent there.

    With `restart`, a new game follows each one that ends. With `notes`, each sight has what a recorder keeps: the
    `lives`, the `extras` of whyrl's own Atari environment, and with `frames` the `frame`.
    """

    player: Player
    first: Episode  # The first state, with all that is known of the episode before it is played.
    terminated = False  # Whether the last step ended the game by its rules, and not by a time limit,
    last_info: dict[str, Any]  # and what the environment said then, before any restart.

    def __init__(
        self, agent: Agent, env: Env, seed: int, *, restart: bool = False, notes: bool = False, frames: bool = False
    ) -> None:
        env = as_trained(env, agent.wrappers, agent.sensors, agent.name)
        self.env, self.restart, self.notes, self.frames = env, restart, notes, frames
        entries_of(env.observation_space)  # Refused before the environment is reset.
        offered = actions_of(env)
        self._masks = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
        self.observation, self.info = env.reset(seed=seed)
        self.last_info = self.info
        sight = self._sight()
        first = Episode(sight.states, masks=sight.masks)
        first.sensors, first.action_space = sensors_of(env, sight.states), offered
        first.env, first.seed, first.origin = name_of(env), seed, {"agent": agent.name}
        first.preprocessing = own_preprocessing(env)
        self.player, self.first = agent.meet(first)
        self._bounds = _bounds_to_keep(agent, offered)

    def observe(self) -> Sight:
        sight = self._sight()
        if self.notes:
            sight.notes = self._notes()
        return sight

    def step(self, actions: np.ndarray) -> Result:
        action = self.player.actions.to_env(actions[0] if self._bounds is None else actions[0].clip(*self._bounds))
        self.observation, reward, terminated, truncated, self.info = self.env.step(action)
        ended = bool(terminated or truncated)
        self.terminated, self.last_info = bool(terminated), self.info
        if ended and self.restart:
            self.observation, self.info = self.env.reset()
        return Result(np.array([reward], float).reshape(1), np.array([ended]), np.array([self.restart or not ended]))

    def _sight(self) -> Sight:
        """Copied, since an environment may write its next observation into the same array."""
        states = {name: numbers("observations", entry)[None] for name, entry in by_name(self.observation).items()}
        return Sight(states, None if self._masks is None else np.hstack(self._masks()).astype(bool)[None])

    def _notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {"lives": self.info.get("lives")}
        if own_preprocessing(self.env):
            notes["extras"] = self.env.get_wrapper_attr("extras")()
        if self.frames and self.env.render_mode == "rgb_array":
            notes["frame"] = rendered(self.env)
            self.frames = notes["frame"] is not None
        return notes


def rendered(env: Env) -> np.ndarray | None:
    """As RGB bytes, from floats, grey or RGBA too. Many an environment takes a render mode and draws nothing."""
    try:
        drawn = env.render()
    except NotImplementedError:
        return None
    picture = np.asarray(drawn)
    if picture.ndim not in (2, 3):
        return None
    if picture.dtype.kind == "f" and picture.max() <= 1:
        picture = picture * 255
    return as_rgb(picture).astype(np.uint8)
