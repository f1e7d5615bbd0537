"""The action that another is compared with."""

from typing import Any

import numpy as np
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.methods.query import Arrays, Query


def lead_over(query: Query, versus: Any) -> tuple[Tensor, Arrays]:
    """The weights on the scores that give the action's lead over `versus`, and the `rivals` if there are any."""
    space, scores = query.player.actions, query.scores
    space.check_rivals("contrast", query.request.component)
    target = query.target("advantage")
    name = versus.lower() if isinstance(versus, str) else None
    if versus is None or name == "average":
        return target.direction(scores), {}
    if name == "runner-up":
        rivals = runner_up(query)
    else:
        rivals = space.read("versus", versus, len(query.request.episode))[query.part]
    if not space.allows(rivals, query.masks).all():
        raise WhyrlError("versus is masked in some of these states, and a masked action is no rival. Name another.")
    return target.weights(scores) - query.target_of(rivals, lead=True).weights(scores), {"rivals": rivals}


def runner_up(query: Query) -> np.ndarray:
    """The best allowed action that is another move. Where there is none, the action itself."""
    aim, moves = query.target("advantage").aim, query.request.moves
    own = aim.weights > 0
    same = own if moves is None else moves[query.part] == moves[query.part][own][:, None]
    others = aim.involved & ~same
    others[~others.any(1)] = own[~others.any(1)]
    # The components that were not asked about keep their choice.
    kept = query.player.actions.aim(query.actions, query.masks, None, query.request.usual, lead=True).weights > 0
    return query.player.actions.best(query.scores.cpu().numpy(), others | (kept & ~aim.involved))
