"""`what_if`: another future of an episode."""

from typing import Any

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import check_size
from whyrl.graph.threads import one_thread
from whyrl.loaders.loading import as_agent
from whyrl.play.futures import Future, recorded
from whyrl.play.recording import MAX_BYTES, MAX_STEPS
from whyrl.play.replay import Replay


@one_thread()
def what_if(
    agent: Any, episode: Episode, step: int, action: Any, *, hold: int = 1, steps: int = 100, env: Any = None
) -> Episode:
    """Go back to `episode.observations[step]`, play `action` for `hold` steps, and then the agent's best actions.

    The result has `steps` steps, or fewer if that game ends. `action` may be a name. `env` is needed only if neither
    the agent nor the episode can make the environment. One that does not come back to the recorded observations is
    refused.
    """
    replay = replay_of(agent, episode, env)
    episode, space = replay.episode, replay.player.actions
    step = whole_number("step", step, 0, len(episode) - 1)
    hold, steps = whole_number("hold", hold, 1, MAX_STEPS), whole_number("steps", steps, 1, MAX_STEPS)
    state_bytes = sum(batch[0].nbytes for batch in episode.states.values())
    check_size(f"An episode of {steps:,} such states", steps * state_bytes, MAX_BYTES)
    chosen = space.read("action", action, 1)
    if not space.allows(chosen, episode[step : step + 1].masks).all():
        raise WhyrlError(f"{space.describe(chosen[0])} is masked at step {step}. Choose an action that is allowed.")
    future = Future(step, np.repeat(chosen, hold, 0), step + steps)
    return recorded(replay, future, frames=bool(episode.screens))


def replay_of(agent: Any, episode: Episode, env: Any) -> Replay:
    if not isinstance(episode, Episode):
        raise WhyrlError(f"An Episode is needed, such as whyrl.record gives, not a {type(episode).__name__}.")
    return Replay(*as_agent(agent).meet(episode), env)
