"""`audit`: play again with each part hidden, on the same seeds."""

from dataclasses import dataclass, replace
from time import process_time
from typing import Any

import cloudpickle
import numpy as np

import whyrl
from whyrl.agent.agent import Agent
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import PathLike
from whyrl.core.sensor import sees_images
from whyrl.evaluation import sweep
from whyrl.evaluation.audit.findings import NOTHING, Findings
from whyrl.evaluation.audit.games import Games, play
from whyrl.evaluation.audit.report import Audit
from whyrl.evaluation.audit.veils import Veil, veils_for
from whyrl.evaluation.subjects import agents_of, fingerprint_of, source_of
from whyrl.play.design import designs_levels
from whyrl.play.recording import MAX_STEPS, env_of, record
from whyrl.play.rollout import bounded

STEPS = 1000  # Of a game by default, of the play that shows what is usual, and of one part of the sweep.
# The steps that one agent's audit plays by default, which two cores do in about two minutes.
IMAGE_BUDGET, OTHER_BUDGET = 70_000, 400_000
MOST_SECONDS = 280  # Of CPU. A slow agent's budget is halved until it fits, so that a rerun seldom gets another.
MOST_GAMES = 1_000_000  # Over all agents and parts.
FEWEST_EPISODES, AMPLE_EPISODES, MOST_EPISODES = 5, 30, 200
QUICK_SECONDS = 8  # Less work than this is done here, as starting workers would take longer.
RANDOM = None  # In place of a part's name: play at random, to show how much of the score the agent earns.


def audit(
    agent: Any,
    *,
    env: Any = None,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    parts: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cache: PathLike | None = None,
) -> Audit:
    """Find what an agent, or each of a list of them, relies on: hide one part at a time, and see what it scores.

    steps, episodes: each part gets `episodes` games from the same seeds, cut off after `steps` steps. By default
        up to 1,000 steps, and as many games as take about two minutes on two cores.
    parts: by default kinds of object on Atari, features or cells, or sixteen blocks of another image.
        Give a list of some of those names, or your own regions as `explain` takes them.
    workers, scheduler, cache: as for `evaluate`.
    """
    steps = None if steps is None else whole_number("steps", steps, 1, MAX_STEPS)
    episodes = None if episodes is None else whole_number("episodes", episodes, 1, 100_000)
    seed, where = whole_number("seed", seed, 0, 2**62), sweep.Where.of(workers, scheduler, cache)
    subjects = [_Subject.of(each, env_of(each, env), seed, parts) for each in agents_of(agent)]
    steps, episodes = subjects[0].affordable(steps, episodes)
    if (games := episodes * sum(len(subject.veils) for subject in subjects)) > MOST_GAMES:
        raise WhyrlError(f"That is {games:,} games, and the most is {MOST_GAMES:,}. Give fewer episodes or parts.")
    layouts = [subject.sweep(range(seed, seed + episodes), steps) for subject in subjects]
    trials = {key: games for layout in layouts for own in layout.values() for key, games in own.items()}
    portable = _portable(subjects, insist=bool(scheduler) or (workers or 1) > 1)
    quick = sum(subject.seconds(steps, episodes) for subject in subjects) < QUICK_SECONDS
    if workers is None and (quick or not portable):
        where = replace(where, workers=1)
    found = sweep.run(trials, {"games": play}, where, "Auditing")
    findings = []
    for subject, layout in zip(subjects, layouts, strict=True):
        played = {part: _joined([found[key]["games"] for key in keys]) for part, keys in layout.items()}
        chance = played.pop(RANDOM, None)
        pictures = {part: veil.picture for part, veil in subject.veils.items()}
        findings.append(Findings(subject.agent.name, subject.usual.env, steps, played, chance, pictures))
    return Audit(findings)


@dataclass(frozen=True)
class _Subject:
    agent: Agent
    env: Any
    usual: Episode
    veils: dict[str, Veil]
    pace: float  # CPU seconds a step.

    @classmethod
    def of(cls, agent: Agent, env: Any, seed: int, parts: Any) -> "_Subject":
        if designs_levels(agent, env):
            raise WhyrlError(
                f"{agent.name} designs levels, and audit is for agents that play a game. To see what it relies on, "
                'use explain with "action-based" or "forecast".'
            )
        record(agent, env=env, steps=1, seed=seed, frames=False)  # Reading the network is no part of the pace.
        start = process_time()
        usual = record(agent, env=env, steps=STEPS, seed=seed, frames=False)
        pace = (process_time() - start) / STEPS
        return cls(agent, env, usual, {NOTHING: Veil(), **veils_for(usual, parts)}, pace)

    def length(self, steps: int) -> int:
        """Of a usual game."""
        return min(steps, STEPS // self.usual.ends.sum()) if self.usual.ends.any() else steps

    def seconds(self, steps: int, episodes: int) -> float:
        return self.pace * self.length(steps) * episodes * len(self.veils)

    def affordable(self, steps: int | None, episodes: int | None) -> tuple[int, int]:
        """The user's own numbers, and defaults for the others."""
        budget = IMAGE_BUDGET if sees_images(self.usual.sensors) else OTHER_BUDGET
        while budget * self.pace > MOST_SECONDS:
            budget //= 2
        budget //= len(self.veils) + 1
        if steps is None:
            steps = STEPS
            if episodes is None and FEWEST_EPISODES * self.length(steps) > budget:
                steps = max(1, budget // FEWEST_EPISODES)
        length = self.length(steps)
        ample = np.clip(4 * STEPS // length, AMPLE_EPISODES, MOST_EPISODES)
        return steps, episodes or int(np.clip(budget // length, FEWEST_EPISODES, ample))

    def sweep(self, seeds: range, steps: int) -> dict[Any, dict[str, Games]]:
        """For each part, its games by key."""
        agent, usual = self.agent, self.usual
        player, _ = agent.meet(usual[:1])
        game = usual.env, source_of(self.env), agent.preprocessing, *usual.states.values(), usual.rewards
        job = sweep.fingerprint(whyrl.__version__, fingerprint_of(agent, player), steps, *game)
        size, portable = max(1, STEPS // self.length(steps)), replace(agent, env=None)
        blocks = [seeds[start : start + size] for start in range(0, len(seeds), size)]

        def keyed(veil: Veil, epsilon: float | None = None) -> dict[str, Games]:
            key = sweep.fingerprint(job, epsilon, *veil.identity)
            return {f"{key}-{b[0]}-{b[-1]}": Games(portable, self.env, veil, b, steps, epsilon) for b in blocks}

        layout: dict[Any, dict[str, Games]] = {part: keyed(veil) for part, veil in self.veils.items()}
        if bounded(player.actions):
            layout[RANDOM] = keyed(Veil(), 1.0)
        return layout


def _portable(subjects: list[_Subject], *, insist: bool) -> bool:
    """Whether the environments can be sent to other processes."""
    try:
        cloudpickle.dumps([subject.env for subject in subjects])
    except Exception as error:  # Whatever the user's object raises.
        if insist:
            raise WhyrlError(
                f"The environment cannot be sent to workers ({error}). Give a function that makes it, or workers=1."
            ) from error
        return False
    return True


def _joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
