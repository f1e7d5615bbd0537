"""The action that another is compared with."""

from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.methods.query import Arrays, Query
from whyrl.play.moves import Moves


def lead_over(query: Query, versus: Any) -> tuple[np.ndarray, Arrays]:
    """The weights on the scores that give the action's lead over `versus`, and the `rivals` if there are any."""
    space = query.player.actions
    space.check_rivals("contrast", query.request.component)
    target = query.target("advantage")
    name = versus.lower() if isinstance(versus, str) else None
    if versus is None or name == "average":
        return target.direction, {}
    if name == "runner-up":
        rivals = runner_up(query)
    else:
        rivals = space.read("versus", versus, len(query.request.episode))[query.part]
    if not space.allows(rivals, query.masks).all():
        raise WhyrlError("versus is masked in some of these states, and a masked action is no rival. Name another.")
    return target.aim.weights - query.target_of(rivals, lead=True).aim.weights, {"rivals": rivals}


def runner_up(query: Query) -> np.ndarray:
    """The best allowed action that is another move. Where there is none, the action itself."""
    aim, scores = query.target("advantage").aim, query.scores
    own = aim.weights > 0
    others = aim.involved & ~own
    if (moves := query.request.moves) is not None:
        for row, step in enumerate(range(len(moves))[query.part]):
            _drop_same_moves(others[row], scores[row], moves, step, query.actions[row])
    others[~others.any(1)] = own[~others.any(1)]
    # The components that were not asked about keep their choice.
    kept = query.player.actions.aim(query.actions, query.masks, None, query.request.usual, lead=True).weights > 0
    return query.player.actions.best(scores, others | (kept & ~aim.involved))


def _drop_same_moves(others: np.ndarray, scores: np.ndarray, moves: Moves, step: int, action: int) -> None:
    """From the best down, and only as far as the first that differs, since each has to be played."""
    for other in np.argsort(-scores, kind="stable"):
        if others[other] and moves[step, other] != moves[step, action]:
            return
        others[other] = False
