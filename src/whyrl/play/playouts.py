"""Let an agent work on many boards at once, for statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from whyrl.agent import Agent, sample
from whyrl.levels.batch import LevelBatch


@dataclass
class Outcome:
    solved: np.ndarray
    tiles: np.ndarray  # The last levels.
    edited: np.ndarray  # The cells that were ever changed.


def play_out(
    agent: Agent | None,
    boards: LevelBatch,
    rng: np.random.Generator,
    *,
    greedy: bool = False,
    steps: int | None = None,
    on_edit: Callable[[np.ndarray, np.ndarray], None] | None = None,
) -> Outcome:
    """Without an agent, actions are random. `on_edit` gets the levels about to change, and which cells did."""
    count, choices = len(boards.tiles), len(boards.view.action_names)
    outcome = Outcome(np.zeros(count, bool), boards.tiles.copy(), np.zeros(boards.tiles.shape, bool))
    live, idle = np.ones(count, bool), np.zeros(count, int)
    loop = boards.tiles[0].size if greedy and boards.view.representation != "narrow" else np.inf
    for _ in range(steps or boards.max_steps):
        actions, which = np.zeros(count, np.int64), np.flatnonzero(live)
        outputs = agent.predict(boards.observe(which)) if agent else np.ones((len(which), choices))
        actions[which] = outputs.argmax(1) if greedy else sample(outputs, rng)
        _, solved, spent = boards.step(actions, rng)
        changed = (boards.tiles != outcome.tiles) & live[:, None, None]
        edits = changed.any((1, 2))
        if on_edit and edits.any():
            on_edit(outcome.tiles[edits], changed[edits])
        outcome.tiles[live] = boards.tiles[live]
        outcome.edited |= changed
        outcome.solved |= solved & live
        idle = (idle + 1) * ~edits
        live &= ~(solved | spent | (idle > loop))  # With more idle steps than cells, a greedy agent is going round.
        if not live.any():
            break
    return outcome
