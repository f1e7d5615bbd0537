"""Level generators, trained by Stable-Baselines3's PPO on all boards at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from whyrl.levels.boards import Boards
from whyrl.levels.rules import FAR
from whyrl.levels.view import View
from whyrl.train.precision import mixed_precision


@dataclass(frozen=True)
class Settings:
    steps: int = 60_000_000
    seed: int = 0
    envs: int = 256
    rollout: int = 64
    batch: int = 512
    epochs: int = 1  # Fresh steps cost less than a second look at old ones.
    learning_rate: float = 1e-3  # Falls to 0.
    entropy: float = 0.01
    gamma: float = 0.99
    trace: float = 0.9  # GAE's lambda.
    hidden: int = 512
    change_percentage: float = 0.4
    change_cost: float = 0.1  # The agent cannot see how many changes it has left, so each has a price.
    patience: int = 200  # Steps before an episode is cut off, since wandering teaches little.
    bonus: float = 10.0  # For finishing.
    repairs: float = 0.3  # The share of starts that are finished levels with one wrong tile.


def whole_level_window(size: tuple[int, int]) -> tuple[int, ...]:
    """The least window that shows every cell from every cell, and that two stride-2 layers read to its edge."""
    return tuple(max(7, (2 * side - 1) // 4 * 4 + 3) for side in size)


class Trunk(BaseFeaturesExtractor):
    """Takes its observations, and flattens its features, channel-last: that is twice as fast on a CPU."""

    def __init__(self, space: Any, wide: bool, hidden: int) -> None:
        super().__init__(space, hidden)
        stride, padding = (1, 1) if wide else (2, 0)
        self.convs = nn.Sequential(
            nn.Conv2d(space.shape[2], 32, 3, stride, padding),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 3, stride, padding),
            nn.ReLU(inplace=True),
        )
        self.hidden = nn.Linear(self.convs(torch.zeros(space.shape).permute(2, 0, 1)).numel(), hidden)

    def forward(self, observations: Tensor) -> Tensor:
        with mixed_precision(observations.device) as dtype:
            features = self.convs(observations.to(dtype).permute(0, 3, 1, 2))
            return self.hidden(features.permute(0, 2, 3, 1).flatten(1)).relu().float()


class Practice(VecEnv):
    """Boards with the training reward, which stops paying for a statistic once its criterion holds."""

    render_mode = None

    def __init__(self, view: View, settings: Settings, rng: np.random.Generator) -> None:
        capped = {name: (low, FAR if high is None else high) for name, (low, high) in view.rules.ranges.items()}
        view = replace(view, rules=replace(view.rules, criteria=capped))
        self.boards, self.settings, self.rng = Boards(view, settings.envs, settings.change_percentage), settings, rng
        self.finished: list[np.ndarray] = []
        self.repairing = np.zeros(settings.envs, bool)
        self.scores: list[float] = []  # Success from random starts.
        super().__init__(settings.envs, Box(0, 1, view.channel_last_shape, np.uint8), Discrete(len(view.action_names)))

    def reset(self) -> np.ndarray:
        self._start(np.arange(self.num_envs))
        return self._observe()

    def _observe(self) -> np.ndarray:
        return np.stack(self.boards.observe().swapaxes(0, 1), -1)

    def _start(self, which: np.ndarray) -> None:
        boards, rng = self.boards, self.rng
        tiles = boards.random_tiles(len(which), rng).astype(np.int8)
        can_repair = len(self.finished) > 100 and boards.rules.game != "binary"  # Binary's goal moves with the start.
        self.repairing[which] = can_repair and rng.random(len(which)) < self.settings.repairs
        for n in np.flatnonzero(self.repairing[which]):
            tiles[n] = self.finished[rng.integers(len(self.finished))]
            tiles[n].flat[rng.integers(tiles[n].size)] = rng.integers(len(boards.rules.facts.tiles))
        boards.start(which, tiles, rng)

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        boards, s, before = self.boards, self.settings, self.boards.changes.copy()
        rewards, solved, spent = boards.step(self.actions, self.rng)
        unearned = self.repairing & (boards.changes == 0)  # The wrong tile happened to do no harm.
        rewards += s.bonus * (solved & ~unearned) - s.change_cost * (boards.changes - before)
        cut_off = ~solved & ~spent & (boards.steps >= s.patience)
        over, infos = solved | spent | cut_off, [{}] * self.num_envs
        for n in np.flatnonzero(cut_off):
            infos[n] = {"TimeLimit.truncated": True, "terminal_observation": boards.observe([n])[0].transpose(1, 2, 0)}
        if over.any():
            self.scores += solved[over & ~self.repairing].tolist()
            self.finished += list(boards.tiles[solved & ~self.repairing])
            del self.finished[:-5000], self.scores[:-5000]
            self._start(np.flatnonzero(over))
        return self._observe(), rewards / 10, over, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name)] * self.num_envs

    def _nothing_inside(self, *_: Any, **__: Any) -> Any:
        """There are no single environments to reach, wrap or close."""
        return [False] * self.num_envs

    set_attr = env_method = env_is_wrapped = close = _nothing_inside


class Trainer:
    def __init__(self, view: View, settings: Settings, device: str) -> None:
        self.view, self.settings, self.step, s = view, settings, 0, settings
        self.env = Practice(view, s, np.random.default_rng(s.seed))
        policy = {
            "features_extractor_class": Trunk,
            "features_extractor_kwargs": {"wide": view.wide, "hidden": s.hidden},
            "net_arch": [],
            "normalize_images": False,
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        }
        self.model = PPO(
            "CnnPolicy",
            self.env,
            learning_rate=lambda _: s.learning_rate * max(0.01, 1 - self.step / s.steps),
            n_steps=s.rollout,
            batch_size=s.batch,
            n_epochs=s.epochs,
            gamma=s.gamma,
            gae_lambda=s.trace,
            ent_coef=s.entropy,
            policy_kwargs=policy,
            seed=s.seed,
            device=device,
        )
        self.network, self.optimiser, self.scores = self.model.policy, self.model.policy.optimizer, self.env.scores

    def rounds(self) -> Iterator[None]:
        """Train up to `settings.steps`, pausing after each rollout."""
        s = self.settings
        self.env.rng = np.random.default_rng([s.seed, self.step])
        while self.step < s.steps:
            self.model.learn(s.envs * s.rollout, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
            self.step += s.envs * s.rollout
            yield
