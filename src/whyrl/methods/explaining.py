"""`explain`: check the request, run a method chunk by chunk, and collect an `Explanation`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.actions import Masks
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.explanation import Explanation
from whyrl.core.progress import track
from whyrl.core.sensor import sees_images
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import in_threads, width
from whyrl.loaders.loading import as_agent
from whyrl.methods.annotations import annotations
from whyrl.methods.default import default_method
from whyrl.methods.own import find
from whyrl.methods.query import Arrays, Query, Request
from whyrl.methods.table import Method


def explain(
    agent: Any,
    states: Any,
    method: str | Callable[..., Any] | None = None,
    *,
    action: Any = None,
    component: int | None = None,
    **options: Any,
) -> Explanation:
    """Explain the agent's action in each state.

    states: an `Episode`, a batch of observations or a dict of batches, or a list of `Level`.
    method: a name. By default "argmax" for images, "shapley" for features and "action-based" for levels.
        Or your own function `f(agent, states, actions, **options)` that returns a map for each state.
    action: one for all states or one for each. By default the one taken in an episode, else the best.
    component: one component of a continuous or multi-discrete action. Without it, the whole action is explained:
        how far it lies from the episode's usual action, along that direction, or its joint log-probability.
    options: the method's own. On levels, every method also takes `criteria` and `locks`.
    """
    chosen = None if method is None else find(method)
    agent = as_agent(agent)
    if chosen and not chosen.needs_position:
        states = _placed(agent, states)
    player, episode = agent.meet(states)
    for sensor in player.sensors.values():
        if own := {name: options[name] for name in sensor.options if name in options}:
            player, episode = agent.meet(sensor.asked(episode, **own))
    return explain_episode(player, episode, chosen or default_method(player), action, component, options)


def explain_episode(
    player: Player, episode: Episode, method: Method, action: Any, component: int | None, options: dict[str, Any]
) -> Explanation:
    """`explain`, for an agent that has met the episode."""
    sensors = player.sensors.values()
    for sensor in sensors:
        sensor.check_explainable()
    kept = {name: _own_copy(value) for name, value in options.items()}
    for_sensors = {name for sensor in sensors for name in sensor.options} - method.defaults.keys()
    options = {name: value for name, value in kept.items() if name not in for_sensors}
    options = method.options(options, cells=not sees_images(player.sensors))
    request = _request(player, episode, action, component, options.get("forbidden"))
    with plain_float32(player.agent.device):
        arrays = _run(method, request, options)
    return Explanation(
        method.name,
        options | kept,
        reasons=arrays.pop("reasons", None),
        about=arrays.pop("about", {}),
        arrays=arrays,
        episode=request.with_moves(),
        agent=player.agent.name,
        action_space=player.actions,
        style=method.style,
        caption=method.caption,
        component=request.component,
    )


def _own_copy(option: Any) -> Any:
    """The caller may go on to use its arrays for something else."""
    if isinstance(option, dict):
        return {key: _own_copy(value) for key, value in option.items()}
    return option.copy() if isinstance(option, np.ndarray) else option


def _placed(agent: Agent, states: Any) -> Any:
    for sensor in agent.sensors.values():
        states = sensor.completed(states)
    return states


def _request(player: Player, episode: Episode, action: Any, component: int | None, forbidden: Any) -> Request:
    space = player.actions
    if component is not None:
        component = whole_number("component", component, 0, len(space.spans) - 1)
    masks = _without(forbidden, player, episode)
    given = episode.actions if action is None else action
    asked = None if given is None else space.read("action", given, len(episode))
    if asked is not None and not (allowed := space.allows(asked, masks)).all():
        step = int(allowed.argmin())
        raise WhyrlError(
            f"The action to explain at step {step}, {space.describe(asked[step])}, is masked or forbidden there, "
            "so the agent has no reason for it. Name another with action=."
        )
    return Request(player, episode, asked, masks, component)


def _without(forbidden: Any, player: Player, episode: Episode) -> Masks:
    """The episode's masks, with some more actions ruled out."""
    if not isinstance(forbidden, list | tuple):
        forbidden = [] if forbidden is None else list(np.ravel(forbidden))
    if not forbidden:
        return episode.masks
    space = player.actions
    if len(space.spans) > 1 or space.outputs == "actions":
        raise WhyrlError(f"forbidden= rules out some of a list of actions, and these are {space.kind}. Leave it out.")
    masks = np.ones((len(episode), space.size), bool) if episode.masks is None else episode.masks.copy()
    for action in forbidden:
        masks[:, space.read("A forbidden action", action, 1)] = False
    if not masks.any(1).all():
        raise WhyrlError("Every action is forbidden. Leave at least one.")
    return masks


def _run(method: Method, request: Request, options: dict[str, Any]) -> Arrays:
    player, count = request.player, len(request.episode)
    own_graphs = player.graph.branches and method.reads_graph
    answer = method.start(request, options)

    def work(part: slice) -> Arrays:
        query = Query(request, part, own_graph=own_graphs)
        notes = annotations(query, weigh_memory=method.weighs_memory)
        return {"actions": query.actions, "outputs": query.outputs, **notes, **answer(query)}

    size = count
    if own_graphs:
        size = 1
    elif method.chunk:
        size = min(player.graph.chunk, getattr(answer, "chunk", method.chunk), -(-count // width()))
    if size >= count:
        return work(slice(None))
    parts = [slice(start, start + size) for start in range(0, count, size)]
    threaded = method.threads and player.graph.explicit and player.agent.device == "cpu"
    results = (in_threads if threaded else map)(plain_float32(player.agent.device)(work), parts)
    return _gathered(zip(parts, track(results, f"Explaining ({method.name})", len(parts)), strict=True), count)


def _gathered(results: Iterable[tuple[slice, Arrays]], count: int) -> Arrays:
    whole: Arrays = {}
    for part, found in results:
        whole = whole or {name: _room_for(value, count) for name, value in found.items()}
        if found.keys() != whole.keys():
            raise WhyrlError("The network's head changes with the state. Explain such states one at a time.")
        for name in found.keys() - {"about"}:
            whole[name][part] = found[name]
    return whole


def _room_for(value: Any, count: int) -> Any:
    if isinstance(value, np.ndarray):
        return np.empty((count, *value.shape[1:]), value.dtype)
    return [None] * count if isinstance(value, list) else value
