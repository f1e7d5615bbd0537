"""One episode from several accounts of the same states, such as a recording and its bare observations."""

from collections.abc import Sequence

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError

FACTS = ("actions", "rewards", "ends", "masks")


def merged(episodes: Sequence[Episode]) -> Episode:
    """The fullest, with whatever only the others know. They may not contradict it."""
    whole, *others = sorted(episodes, key=_fullness, reverse=True)
    for other in others:
        if other is whole:
            continue
        if not _same_states(whole, other):
            raise WhyrlError(
                "These explanations are of different states, so they cannot stand side by side. Save each alone."
            )
        for name in FACTS:
            own, theirs = getattr(whole, name), getattr(other, name)
            if own is not None and theirs is not None and not np.array_equal(own, theirs):
                raise WhyrlError(f"These explanations are of episodes with different {name}. Save each alone.")
        known = {name: getattr(other, name) for name in (*FACTS, "screens") if getattr(whole, name) is None}
        whole = whole.changed(**known, extras=other.extras | whole.extras)
    return whole


def _fullness(episode: Episode) -> tuple[bool, ...]:
    return episode.seed is not None, episode.actions is not None, bool(episode.screens), bool(episode.action_names)


def _same_states(one: Episode, other: Episode) -> bool:
    if one.states.keys() != other.states.keys():
        return False
    if any(one.sensors[name].map_shape != sensor.map_shape for name, sensor in other.sensors.items()):
        return False
    if (one.levels or [])[: len(one)] != (other.levels or [])[: len(other)]:
        return False
    return bool(one.levels) or all(np.array_equal(batch, other.states[name]) for name, batch in one.states.items())
