"""Level generators, trained by Stable-Baselines3's PPO on all boards at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size
from whyrl.levels.batch import LevelBatch
from whyrl.levels.game import FAR, WALL
from whyrl.levels.games import CHANGES_IN_PLAY
from whyrl.levels.representation import Representation
from whyrl.loaders.agent_file import flat_weights
from whyrl.train.precision import mixed_precision

MAX_BYTES = 2 * 2**30  # Of one rollout's states.


@dataclass(frozen=True)
class Settings:
    steps: int = 50_000_000
    seed: int = 0
    envs: int = 256
    rollout: int = 64
    batch: int = 512
    epochs: int = 1  # Fresh steps cost less than a second look at old ones.
    learning_rate: float = 1e-3  # Falls to 0.
    entropy: float = 0.04  # Falls to a tenth. Less, and it stops placing keys before it learns when to.
    gamma: float = 0.98
    trace: float = 0.8  # GAE's lambda.
    hidden: int = 512
    change_percentage: float = CHANGES_IN_PLAY
    change_cost: float = 0.1  # The agent cannot see how many changes it has left, so each has a price.
    patience: int = 200  # Steps before an episode is cut off, since wandering teaches little.
    bonus: float = 10.0  # For finishing.
    repairs: float = 0.3  # The share of starts that are finished levels with one wrong tile.

    def __post_init__(self) -> None:
        if min(self.batch, self.round_steps) < 2:
            raise WhyrlError("Advantages are compared within a batch, so batch and envs * rollout must be at least 2.")

    @property
    def round_steps(self) -> int:
        return self.envs * self.rollout


def whole_level_window(size: tuple[int, int]) -> tuple[int, ...]:
    """The least window that shows every cell from every cell, and that two stride-2 layers read to its edge."""
    return tuple(max(7, (2 * side - 1) // 4 * 4 + 3) for side in size)


class Trunk(BaseFeaturesExtractor):
    """Two convolutions and a dense layer, in the form that trains fastest. `weights()` gives the plain one.

    Rare tiles are magnified, the wall that fills most of a window is taken as zero, and the dense layer
    has a second set of weights that all places share, which makes "is there a key anywhere?" easy to
    learn. Observations are channel-last, which is twice as fast on a CPU.
    """

    gain: Tensor

    def __init__(self, space: Any, wide: bool, hidden: int) -> None:
        super().__init__(space, hidden)
        self.stride, self.padding = (1, 1) if wide else (2, 0)
        self.first = nn.Conv2d(space.shape[2], 32, 3, self.stride, self.padding)
        self.second = nn.Conv2d(32, 64, 3, self.stride, self.padding)
        self.places = self.second(self.first(torch.zeros(space.shape).permute(2, 0, 1)))[0].numel()
        self.hidden, self.shared = nn.Linear(self.places * 64, hidden), nn.Linear(64, hidden, bias=False)
        self.register_buffer("gain", torch.tensor([1.0, 1.0, *[3.0] * space.shape[2]])[: space.shape[2], None, None])

    def _first_layer(self) -> tuple[Tensor, Tensor]:
        kernel = self.first.weight * self.gain
        assert self.first.bias is not None
        return kernel, self.first.bias - kernel[:, min(WALL, len(self.gain) - 1)].sum((1, 2))

    def forward(self, observations: Tensor) -> Tensor:
        kernel, bias = self._first_layer()
        with mixed_precision(observations.device) as dtype:
            x = F.conv2d(observations.to(dtype).permute(0, 3, 1, 2), kernel, bias, self.stride, self.padding).relu_()
            x = self.second(x).relu_().permute(0, 2, 3, 1)
            return (self.hidden(x.flatten(1)) + self.shared(x.sum((1, 2)) / self.places**0.5)).relu().float()

    def weights(self) -> dict[str, Tensor]:
        dense = self.hidden.weight + self.shared.weight.repeat(1, self.places) / self.places**0.5
        layers = {"conv.0": self._first_layer(), "conv.1": (self.second.weight, self.second.bias)}
        return flat_weights({**layers, "dense.0": (dense, self.hidden.bias)})


class Practice(VecEnv):
    """Levels with the training reward, which stops paying for a statistic once its criterion holds."""

    render_mode = None

    def __init__(self, view: Representation, settings: Settings, rng: np.random.Generator) -> None:
        capped = {name: (low, FAR if high is None else high) for name, (low, high) in view.rules.ranges.items()}
        view = replace(view, rules=replace(view.rules, criteria=capped))
        self.boards = LevelBatch(view, settings.envs, settings.change_percentage)
        self.settings, self.rng = settings, rng
        self.finished: list[np.ndarray] = []
        self.repairing = np.zeros(settings.envs, bool)
        self.scores: list[float] = []  # Success from random starts.
        super().__init__(settings.envs, Box(0, 1, view.channel_last_shape, np.uint8), Discrete(len(view.action_names)))

    def reset(self) -> np.ndarray:
        self._start(np.arange(self.num_envs))
        return self._observe()

    def _observe(self) -> np.ndarray:
        return np.stack(list(self.boards.observe().swapaxes(0, 1)), -1)

    def _start(self, which: np.ndarray) -> None:
        boards, rng = self.boards, self.rng
        tiles = boards.random_tiles(len(which), rng).astype(np.int8)
        can_repair = len(self.finished) > 100 and not boards.rules.gains  # Such a goal moves with the start.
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
        over = solved | spent | cut_off
        infos: list[dict[str, Any]] = [{}] * self.num_envs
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
    def __init__(self, view: Representation, settings: Settings, device: str) -> None:
        self.view, self.settings, self.step, s = view, settings, 0, settings
        rollout = f"At this size, a rollout of envs * rollout = {s.round_steps:,} states"
        check_size(rollout, s.round_steps * prod(view.shape), MAX_BYTES)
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
            self.model.ent_coef = s.entropy * (1 - 0.9 * self.step / s.steps)
            self.model.learn(s.round_steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
            self.step += s.round_steps
            yield

    def export(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and architecture of an agent file."""
        policy: Any = self.model.policy
        trunk, heads = policy.features_extractor, {"actor.0": policy.action_net, "critic.0": policy.value_net}
        tensors = trunk.weights() | flat_weights({name: (head.weight, head.bias) for name, head in heads.items()})
        layout = {"strides": [trunk.stride] * 2, "padding": trunk.padding}
        return tensors, {"head": "actor-critic", "input": self.view.shape, "divide": 1, **layout}
