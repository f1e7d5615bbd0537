"""What an agent with memory brought to each step of an episode."""

import numpy as np

from whyrl.agent.player import Player
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError


def remembered(player: Player, episode: Episode, weights: str) -> Episode:
    """The recorded memories if these `weights` made them, or else those from watching the episode from its start."""
    if episode.memories is not None and episode.origin.get("memories of") == weights:
        return episode
    if episode.first_step:
        raise WhyrlError(
            f"{player.agent.name} has a memory, and these steps were cut from an episode that it did not record, so "
            "what it would remember is not known. Give the whole episode, and cut the result: result[a:b]."
        )
    memories = np.zeros((len(episode), player.agent.memory), np.float32)
    for step in range(len(episode) - 1):
        if episode.ends is None or not episode.ends[step]:
            now = {name: batch[step : step + 1] for name, batch in episode.states.items()}
            memories[step + 1 : step + 2] = player.run(now, memories[step : step + 1])[1]
    return episode.changed(memories=memories, origin={**episode.origin, "memories of": weights})
