"""Dueling DQN with multi-step returns, arranged for one CPU core.

Each round plays, draws runs of steps from the replay buffer, works out their Peng's Q(lambda)
returns in one pass (Daley and Amato, 2019), and fits the network to those that it gets most wrong.
The returns stay fixed within a round, which does the job of a target network.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from whyrl.core.errors import WhyrlError
from whyrl.kernels.pixels import channel_last
from whyrl.loaders.agent_file import flat_weights
from whyrl.train.precision import fixed_weights, mixed_precision
from whyrl.train.replay import Replay


@dataclass(frozen=True)
class Settings:
    steps: int = 1_500_000
    seed: int = 0
    envs: int = 32
    round_steps: int = 4096
    warm_up: int = 24_576  # Steps in the buffer before learning starts, also after a resume.
    buffer: int = 300_000
    run: int = 24
    drawn: float = 5.0  # Returns worked out, and
    fitted: float = 2.5  # returns fitted, for each step played.
    batch: int = 64
    learning_rate: float = 3e-4  # Falls to 0 over the second half.
    gamma: float = 0.99
    trace: float = 0.75  # Lambda.
    gap: float = 0.5  # Advantage learning (Bellemare et al., 2016).
    explore_share: float = 0.08  # The part of training over which epsilon falls.
    epsilon: float = 0.005
    longest_repeat: int = 300  # Random actions last a Zipf-distributed time (Dabney et al., 2021).

    def __post_init__(self) -> None:
        runs, at_hand = int(self.drawn * self.round_steps / self.run), max(self.warm_up, self.round_steps)
        needs = {
            "round_steps of at least envs": self.round_steps >= self.envs,
            "drawn * round_steps of at least 4 * run": runs >= 4,
            "fitted * round_steps of at least batch, and fitted below drawn": (
                self.batch <= self.fitted * self.round_steps <= runs * self.run
            ),
            "warm_up of more than run * envs": at_hand // self.envs > self.run,
            "buffer of more than (run + 4) * envs": self.buffer // self.envs > self.run + 4,
            "explore_share above 0": self.explore_share > 0,
        }
        if unmet := [need for need, met in needs.items() if not met]:
            raise WhyrlError(f"These settings do not go together. Training needs {unmet[0]}.")


class Learner(nn.Module):
    """The paper's dueling network, in the form that trains fastest. `weights()` gives the plain one.

    The first kernel is learnt in a basis of the frames' mean and their differences, so that what
    moves stands out from the start. Both streams' hidden layers are one matrix.
    """

    mix: Tensor

    def __init__(self, shape: tuple[int, ...], actions: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList([nn.Conv2d(shape[0], 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3, 1)])
        self.hidden = nn.Linear(nn.Sequential(*self.convs)(torch.zeros(shape)).numel(), 512)
        self.value, self.advantage = nn.Linear(256, 1), nn.Linear(256, actions)
        eye = torch.eye(shape[0])
        self.register_buffer("mix", torch.cat([eye.mean(0, keepdim=True) * 2, eye.diff(dim=0) * 2]))
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            else:
                nn.init.orthogonal_(weight, 0.1 if name.startswith(("value", "advantage")) else 2**0.5)

    def first_kernel(self) -> Tensor:
        return torch.einsum("obyx,bc->ocyx", self.convs[0].weight, self.mix)

    def forward(self, states: Tensor) -> Tensor:
        kernel = (self.first_kernel() / 255).contiguous(memory_format=torch.channels_last)
        with mixed_precision(states.device) as dtype:
            x = channel_last(states).to(dtype)
            x = F.conv2d(x, kernel, self.convs[0].bias, 4).relu_()  # type: ignore[arg-type]
            x = self.convs[2](self.convs[1](x).relu_()).relu_()
            x = self.hidden(x.permute(0, 2, 3, 1).flatten(1)).relu_()
        v, a = self.value(x[:, :256].float()), self.advantage(x[:, 256:].float())
        return v + a - a.mean(1, keepdim=True)

    def weights(self) -> dict[str, Tensor]:
        layers = {
            f"conv.{n}": (conv.weight if n else self.first_kernel(), conv.bias) for n, conv in enumerate(self.convs)
        }
        for name, head, half in (("value", self.value, slice(256)), ("advantage", self.advantage, slice(256, None))):
            layers |= {
                f"{name}.0": (self.hidden.weight[half], self.hidden.bias[half]),
                f"{name}.1": (head.weight, head.bias),
            }
        return flat_weights(layers)


def lambda_returns(q: Tensor, actions: Tensor, rewards: Tensor, ends: Tensor, s: Settings) -> tuple[Tensor, Tensor]:
    """Targets, and the Q-values that they are for, at all steps of each run but the last."""
    best, taken = q.amax(2), q.gather(2, actions[..., None])[..., 0]
    returns = best.clone()
    for t in reversed(range(q.shape[1] - 1)):
        ahead = torch.lerp(best[:, t + 1], returns[:, t + 1], s.trace)
        returns[:, t] = rewards[:, t] + s.gamma * ahead * ~ends[:, t]
    return (returns - s.gap * (best - taken))[:, :-1], taken[:, :-1]


class Trainer:
    def __init__(self, make_env: Callable[[], gymnasium.Env[Any, Any]], settings: Settings, device: str) -> None:
        self.settings, self.device, self.step = settings, device, 0
        self.envs = [make_env() for _ in range(settings.envs)]
        shape, self.actions = self.envs[0].observation_space.shape or (), int(self.envs[0].action_space.n)  # type: ignore[attr-defined]
        torch.manual_seed(settings.seed)
        self.network = Learner(shape, self.actions).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.Adam(self.network.parameters(), eps=5e-5, fused=True)
        self.replay = Replay(settings.buffer, settings.envs, shape)
        self.scores: list[float] = []

    def rounds(self) -> Iterator[None]:
        """Train up to `settings.steps`, pausing after each round."""
        s = self.settings
        rng = np.random.default_rng([s.seed, self.step])
        play = self._play(rng)
        while self.step < s.steps:
            with fixed_weights():
                for _ in range(s.round_steps // s.envs):
                    next(play)
            self.step += s.round_steps
            if self.replay.count * s.envs >= s.warm_up:
                self._fit(rng)
            yield

    def export(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and architecture of an agent file."""
        shape = self.envs[0].observation_space.shape
        architecture = {"head": "dueling", "input": shape, "divide": 255, "strides": [4, 2, 1], "padding": 0}
        return self.network.weights(), architecture

    def _q(self, states: np.ndarray) -> Tensor:
        return self.network(torch.from_numpy(states).to(self.device))

    def _play(self, rng: np.random.Generator) -> Iterator[None]:
        s = self.settings
        starts = [env.reset(seed=int(rng.integers(2**31, 2**32))) for env in self.envs]
        states, lives = np.stack([state for state, _ in starts]), [info.get("lives", 0) for _, info in starts]
        ages, held, hold_for = np.zeros((3, s.envs), np.int64)
        scores = np.zeros(s.envs)
        while True:
            epsilon = max(s.epsilon, (1 - min(1, self.step / (s.explore_share * s.steps))) ** 2)
            fresh = (hold_for <= 0) & (rng.random(s.envs) < epsilon)
            held = np.where(fresh, rng.integers(self.actions, size=s.envs), held)
            hold_for = np.where(fresh, rng.zipf(2, s.envs).clip(max=s.longest_repeat), hold_for)
            actions = np.where(hold_for > 0, held, self._q(states).argmax(1).cpu().numpy())
            hold_for -= 1
            following, rewards = np.empty_like(states), np.zeros(s.envs)
            over, ends = np.zeros((2, s.envs), bool)
            for i, env in enumerate(self.envs):
                following[i], rewards[i], terminated, truncated, info = env.step(actions[i])
                over[i] = terminated or truncated
                ends[i] = over[i] or info.get("lives", 0) < lives[i]
                if over[i]:
                    following[i], info = env.reset()
                lives[i] = info.get("lives", 0)
            self.replay.add(states, ages, actions, rewards, ends)
            scores += rewards
            self.scores += scores[over].tolist()
            states, ages, scores = following, (ages + 1) * ~over, scores * ~over
            yield

    def _fit(self, rng: np.random.Generator) -> None:
        s, replay = self.settings, self.replay
        t, e = replay.runs(int(s.drawn * s.round_steps / s.run), s.run + 1, rng)
        with fixed_weights():
            chunks = zip(np.array_split(t, len(t) // 4), np.array_split(e, len(t) // 4), strict=True)
            q = torch.cat([self._q(replay.states(ts.ravel(), es.ravel())) for ts, es in chunks]).view(*t.shape, -1)
        # A square root keeps big prizes worth more than small ones, on a scale that suits every game.
        unit = np.abs(replay.rewards[replay.rewards != 0]).min(initial=1e9)
        rewards = np.sign(replay.rewards[t, e]) * np.sqrt(np.abs(replay.rewards[t, e]) / unit)
        actions, ends = torch.from_numpy(replay.actions[t, e]), torch.from_numpy(replay.ends[t, e])
        targets, taken = lambda_returns(q.cpu(), actions, torch.from_numpy(rewards), ends, s)

        priority = ((targets - taken).abs().flatten().numpy().astype(float) + 1e-3) ** 0.6
        number = int(s.fitted * s.round_steps) // s.batch * s.batch
        chosen = rng.permutation(rng.choice(len(priority), number, replace=False, p=priority / priority.sum()))
        weights = np.clip(priority / priority.sum() * number, 0.05, 1) ** -0.5
        weights = torch.from_numpy(weights / weights[chosen].mean()).float().to(self.device)
        t, e = t[:, :-1].ravel(), e[:, :-1].ravel()
        targets, actions = targets.flatten().to(self.device), actions[:, :-1].reshape(-1, 1).to(self.device)
        self.optimiser.param_groups[0]["lr"] = s.learning_rate * np.clip(2 - 2 * self.step / s.steps, 0.02, 1)
        for batch in chosen.reshape(-1, s.batch):
            q = self._q(replay.states(t[batch], e[batch])).gather(1, actions[batch])[:, 0]
            loss = (F.huber_loss(q, targets[batch], reduction="none") * weights[batch]).mean()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
