"""Let an agent design one level."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.progress import track
from whyrl.levels.env import LevelEnv
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation

MAX_STEPS = 10_000


class Loops:
    """Notices when an agent that always takes its best action can never change anything again."""

    def __init__(self, representation: str) -> None:
        self.random_cursor = representation == "narrow"
        self.visits: dict[bytes, set[Any]] = {}
        self.last = b""

    def closed_by(self, level: Level) -> bool:
        tiles = level.tiles.tobytes()
        if self.random_cursor and tiles != self.last:
            self.visits.clear()
        self.last, places = tiles, self.visits.setdefault(tiles, set())
        stuck = len(places) == level.tiles.size if self.random_cursor else level.position in places
        places.add(level.position)
        return stuck


def design(
    view: Representation,
    env: gymnasium.Env[Any, Any],
    choose: Callable[[np.ndarray], int],
    start: Level | None,
    seed: int,
    limit: int,
    *,
    watch_loops: bool,
) -> Episode:
    inner = env.unwrapped
    if not isinstance(inner, LevelEnv) or inner.view.env_id != view.env_id:
        raise WhyrlError(f"The environment is {inner}, but the agent was made for {view.env_id}.")
    env.reset(seed=seed, options={"level": start})
    levels, played, loops = [inner.level], [], Loops(view.representation)
    view = replace(view.for_level(levels[0]), rules=inner.boards.rules)
    outcome = f"It was stopped after {min(limit, MAX_STEPS):,} steps."
    for _ in track(range(min(limit, MAX_STEPS)), "Designing"):
        if watch_loops and loops.closed_by(levels[-1]):
            outcome = "It is stuck in a loop: always taking its best action, it came back to a state it had been in."
            break
        action = choose(view.observe(levels[-1].tiles[None], view.origins(levels[-1:]))[0])
        _, reward, solved, spent, _ = env.step(action)
        played.append((action, float(reward), solved or spent))
        levels.append(inner.level)
        if solved or spent:
            outcome = (
                "It finished the level." if solved else "It used up its changes or steps before finishing the level."
            )
            break
    actions, rewards, ends = map(np.array, zip(*played, strict=True))
    return replace(
        view.episode(levels[:-1]), actions=actions, rewards=rewards, ends=ends, levels=levels, outcome=outcome
    )
