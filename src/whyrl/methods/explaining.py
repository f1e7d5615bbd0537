"""`explain`: check the request, run a method chunk by chunk, and collect an `Explanation`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from whyrl import methods
from whyrl.agent import chunk_size, finite
from whyrl.core.errors import WhyrlError
from whyrl.core.explanation import Explanation
from whyrl.core.progress import track
from whyrl.graph.graph import read
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import in_threads
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation
from whyrl.loaders.loading import as_agent
from whyrl.methods.query import Query, action_ids
from whyrl.methods.sight import unseen


def explain(
    agent: Any, states: Any, method: str | Callable[..., Any] | None = None, *, action: Any = None, **options: Any
) -> Explanation:
    """Explain the agent's action in each state.

    states: an `Episode`, a batch (images are `(N, C, H, W)`), or a list of `Level`.
    method: a name, by default "argmax", or "action-based" for levels. Or your own function
        `f(agent, states, actions, **options)` that returns a map for each state.
    action: one for all states or one for each. By default the one taken in an episode, else the best.
    """
    agent = as_agent(agent)
    states = [states] if isinstance(states, Level) else states
    if method == "reward-based" and agent.view and isinstance(states, list | tuple):  # The position plays no part.
        states = [agent.view.placed(state) if isinstance(state, Level) else state for state in states]
    episode = agent.episode_of(states)
    if episode.rules and agent.view is None:  # A bare module, which the episode shows to be a level agent.
        agent = replace(
            agent, view=Representation(episode.rules, episode.representation, episode.observations.shape[2:])
        )
    chosen = methods.find(method or ("action-based" if episode.levels else "argmax"))
    options = chosen.options(options, cells=bool(episode.levels) or episode.observations.ndim < 4)
    graph, n = agent.graph(episode.observations), len(episode)
    if episode.action_names and len(episode.action_names) != graph.scores.size:
        raise WhyrlError(
            f"The episode has {len(episode.action_names)} actions, but {agent.name} has {graph.scores.size}."
        )
    actions = action_ids("action", episode.actions if action is None else action, episode, graph.scores.size)
    per_state = graph.branches and chosen.reads_graph
    size = 1 if per_state else min(chunk_size(graph), chosen.chunk, -(-n // torch.get_num_threads()))

    @plain_float32(agent.device)
    def work(start: int) -> tuple[slice, dict[str, np.ndarray]]:
        part = slice(start, start + size)
        query = Query(agent, graph, episode, part, None if actions is None else actions[part])
        if per_state:
            query = replace(query, graph=read(agent.network, query.x, graph.outputs, this_state_only=True))
        outputs = finite(graph.predictions(query.scores).cpu().numpy())
        found = {**chosen.function(query, **options), "actions": query.actions, "outputs": outputs}
        if episode.levels:
            found["unseen"] = unseen(query)
        if graph.policy and query.graph.value and episode.rewards is not None:  # For the viewer's timeline.
            found["critic"] = query.value(query.graph.value)[:, 0].cpu().numpy()
        return part, found

    if size >= n:
        arrays = work(0)[1]
    else:
        starts, arrays = range(0, n, size), {}
        spread = in_threads if chosen.threads and graph.explicit and agent.device == "cpu" else map
        for part, found in track(spread(work, starts), f"Explaining ({chosen.name})", len(starts)):
            arrays = arrays or {name: np.empty((n, *a.shape[1:]), a.dtype) for name, a in found.items()}
            if found.keys() != arrays.keys():
                raise WhyrlError("The network's head changes with the state. Explain such states one at a time.")
            for name, array in found.items():
                arrays[name][part] = array
    return Explanation(chosen.name, options, arrays, episode, agent.name, graph.policy, chosen.style, chosen.caption)
