"""Score maps and reasons against what the emulator shows each object's effect to be."""

import numpy as np

from whyrl.agent.player import Player
from whyrl.core.batches import ONLY
from whyrl.core.explanation import Explanation
from whyrl.core.preprocessing import SIZE
from whyrl.core.reason import Reason
from whyrl.evaluation.cheats import CHEATS, removals_at

MOST_OBJECTS = max(map(len, CHEATS.values()))
SCREEN = np.array([210, 160])


def against_truth(player: Player, result: Explanation, maps: np.ndarray) -> dict[str, np.ndarray]:
    """A map's claim for an object is its sum over the pixels that change without that object."""
    episode = result.episode
    top, agreement = np.full((2, len(episode)), np.nan)
    pairs = np.full((len(episode), MOST_OBJECTS, 2), np.nan)
    for step, action in enumerate(result.actions):
        others = removals_at(episode, step)
        if not len(others):
            continue
        state = episode.observations[step]
        memories = None if episode.memories is None else episode.memories[[step] * (1 + len(others))]
        scores = player.run({ONLY: np.concatenate([state[None], others])}, memories)[0].astype(float)
        advantages, changed = scores[:, action] - scores.mean(1), others != state
        effects, claims = advantages[0] - advantages[1:], (changed.any(1) * maps[step]).sum((1, 2), dtype=float)
        pairs[step, : len(others)] = np.stack([claims, effects], 1)
        if len(others) > 1:  # A tie gets the share that a draw among the tied would.
            named = claims == claims.max()
            top[step] = (effects[named] == effects.max()).mean()
        if result.reasons and (meant := _meant(result.reasons[step], changed[:, -1])) is not None:
            agreement[step] = scores[1 + meant].argmax() == result.reasons[step].instead
    checked = {"truth-agreement": agreement} if result.reasons else {}
    return {"truth-top": top, "truth-rank": pairs, **checked}


def _meant(reason: Reason, newest: np.ndarray) -> int | None:
    """If the reason says that one object decides, which of the removals that is: the one that fills its box."""
    if reason.instead is None or len(reason.parts) != 1:
        return None
    where = reason.parts[0].where
    if "box" in where:
        corners = np.reshape(where["box"], (2, 2))
    elif "screen" in where:
        corners = np.reshape(where["screen"], (2, 2)) * SIZE / SCREEN
    else:
        return None
    (top, left), (bottom, right) = np.floor(corners[0]).astype(int), np.ceil(corners[1]).astype(int)
    inside = newest[:, top:bottom, left:right].sum((1, 2))
    overlap = inside / (newest.sum((1, 2)) + (bottom - top) * (right - left) - inside)
    return int(overlap.argmax()) if overlap.max() >= 0.4 else None
