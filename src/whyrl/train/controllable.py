"""Controllable generators, trained by imitating a one-edit search and by actor-critic on their own play.

At each step the network draws a few different edits, the rules measure what each would do, and it learns to prefer
those that help. It then plays the first one drawn. The actor-critic part teaches what no single edit shows, such as
moving a crate, which first makes a level worse. In play there is no search: the network alone chooses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from whyrl.levels.overlays import allowed, channel_count
from whyrl.levels.scope import Scope
from whyrl.loaders.generator import Generator
from whyrl.train.drills import Drill

DRILLS = 12  # Sizes in practice at one time.
DRILL_UPDATES = 1200  # After this many, they make way for other sizes.
WARM_UP = 5000  # Steps over which the learning rate rises.
TRACE = 0.8  # The lambda of the returns.
FINISHING_GAIN = 2  # What the search adds for an edit that finishes the level.
CHANGE_COST = 0.05  # The reward is the fall in the shortfall's square root, and 1 for finishing, less this.
REWARD_SCALE = 1 / 3
FORBIDDEN = -1e4  # The logit of an edit that is locked or changes nothing.


@dataclass(frozen=True)
class Settings:
    steps: int = 200_000
    seed: int = 0
    width: int = 32
    layers: int = 4
    cells: int = 2400  # On all the boards of one update together.
    rollout: int = 4
    tries: int = 24  # Edits measured at each step.
    learning_rate: float = 3e-3  # Falls to 0.
    imitation: float = 1.0  # The weight of the search, after the first third of training. It starts at 1.
    reinforcement: float = 0.5
    entropy: float = 0.08  # Falls to three tenths.
    gamma: float = 0.93
    locked_faults: float = 0.7  # The share of repairs in which the wrong tile is itself locked.

    round_steps = 2000


class Step(NamedTuple):
    """What one edit on each board leaves to learn from."""

    log_chance: Tensor
    value: Tensor
    imitation: Tensor
    entropy: Tensor
    reward: Tensor
    finished: Tensor
    over: Tensor


class Trainer:
    def __init__(self, scope: Scope, settings: Settings, device: str) -> None:
        self.scope, self.settings, self.device, self.step = scope, settings, device, 0
        self.scores: list[float] = []  # 1 for each level finished, and 0 for each given up.
        game = scope.brief.facts
        with torch.random.fork_rng([]):
            torch.manual_seed(settings.seed)
            self.network = Generator(channel_count(game), len(game.tiles), settings.width, settings.layers)
            nn.init.normal_(self.network.stem.weight, std=0.4)  # Few of a cell's inputs are on at once.
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = torch.optim.AdamW(self.network.parameters(), betas=(0.9, 0.99), fused=True)

    def rounds(self) -> Iterator[None]:
        """Train up to `settings.steps`, pausing after each `settings.round_steps`."""
        rng = np.random.default_rng([self.settings.seed, self.step])
        for drill in self._drills(rng):
            if self.step >= self.settings.steps:
                return
            rounds_before = self.step // self.settings.round_steps
            self._learn(drill, [self._play(drill, rng) for _ in range(self.settings.rollout)])
            self.step += len(drill.tiles) * self.settings.rollout
            if self.step // self.settings.round_steps > rounds_before or self.step >= self.settings.steps:
                del self.scores[:-1000]
                yield

    def _drills(self, rng: np.random.Generator) -> Iterator[Drill]:
        while True:
            drills = []
            for size in self.scope.sizes(DRILLS, rng):
                count = max(4, self.settings.cells // (size[0] * size[1]))
                drills.append(Drill(self.scope, size, count, self.settings.locked_faults, rng))
            yield from drills * (DRILL_UPDATES // DRILLS)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _play(self, drill: Drill, rng: np.random.Generator) -> Step:
        seen = drill.observe()
        logits, value = self.network(self._tensor(seen).permute(0, 3, 1, 2))
        log_chances = logits.masked_fill(self._tensor(~allowed(drill.game, seen)), FORBIDDEN).log_softmax(1)
        noise = self._tensor(rng.standard_exponential(logits.shape, np.float32)).clamp(min=1e-20).log()
        drawn = (log_chances.detach() - noise).topk(min(self.settings.tries, logits.shape[1])).indices  # Gumbel top-k.
        actions = drawn.cpu().numpy()
        stats, shortfalls = drill.try_edits(actions)
        finishes = shortfalls == 0
        gains = np.maximum(drill.shortfalls[:, None] - shortfalls + FINISHING_GAIN * finishes, 0)
        tried = log_chances.gather(1, drawn)
        # Any one good edit will do, so the network need not spread its chances over those that it cannot tell apart.
        imitation = -(tried.log_softmax(1) + self._tensor(np.sqrt(gains, dtype=np.float32))).logsumexp(1)
        rewards = np.sqrt(drill.shortfalls) - np.sqrt(shortfalls[:, 0]) + finishes[:, 0] - CHANGE_COST
        over = drill.step(actions[:, 0], stats[:, 0], shortfalls[:, 0])
        self.scores += finishes[over, 0].tolist()
        entropy = -(log_chances.exp() * log_chances).sum(1)
        outcome = map(self._tensor, (REWARD_SCALE * rewards.astype(np.float32), finishes[:, 0], over))
        return Step(tried[:, 0], value[:, 0], imitation, entropy, *outcome)

    @torch.no_grad()
    def _returns(self, drill: Drill, steps: Step) -> Tensor:
        """A board that was given up is taken to have stayed as it was."""
        ahead = self.network(self._tensor(drill.observe()).permute(0, 3, 1, 2))[1][:, 0]
        returns = torch.empty_like(steps.value)
        for t in reversed(range(len(returns))):
            ahead = torch.where(steps.over[t], steps.value[t], ahead) * ~steps.finished[t]
            returns[t] = steps.reward[t] + self.settings.gamma * ahead
            ahead = TRACE * returns[t] + (1 - TRACE) * steps.value[t]
        return returns

    def _learn(self, drill: Drill, played: list[Step]) -> None:
        s, steps = self.settings, Step(*map(torch.stack, zip(*played, strict=True)))
        progress = self.step / s.steps
        returns = self._returns(drill, steps)
        advantages = returns - steps.value.detach()
        advantages = (advantages - advantages.mean()) / (advantages.std() + 0.01)
        loss = (
            float(np.interp(progress, (0, 1 / 3), (1, s.imitation))) * steps.imitation.mean()
            - s.reinforcement * (advantages * steps.log_chance).mean()
            - s.entropy * (1 - 0.7 * progress) * steps.entropy.mean()
            + F.smooth_l1_loss(steps.value, returns, beta=REWARD_SCALE) / REWARD_SCALE
        )
        self.optimiser.param_groups[0]["lr"] = s.learning_rate * min(1, 0.05 + self.step / WARM_UP) * (1.02 - progress)
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1)
        self.optimiser.step()

    def export(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and architecture of an agent file."""
        tensors = {name: tensor.detach().cpu().half() for name, tensor in self.network.state_dict().items()}
        return tensors, {"head": "generator"}
