"""The agents of a sweep: their names, and what tells them from those of an earlier run."""

import inspect
from collections import Counter
from dataclasses import replace
from typing import Any

import torch

from whyrl.agent.agent import Agent
from whyrl.agent.player import Player
from whyrl.core.errors import whole_number
from whyrl.evaluation.sweep import fingerprint
from whyrl.graph.mode import plain_float32
from whyrl.graph.threads import one_thread
from whyrl.loaders.loading import as_agent

MOST_AGENTS = 1000


def as_list(given: Any) -> list[Any]:
    """One argument, or a list of them. A method with its options is one."""
    pair = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)
    return list(given) if isinstance(given, list | tuple) and not pair else [given]


def agents_of(given: Any) -> list[Agent]:
    """Those that share a name are numbered."""
    whole_number("The number of agents", len(as_list(given)), 1, MOST_AGENTS)
    agents = [as_agent(each) for each in as_list(given)]
    counts = Counter(agent.name for agent in agents)
    return [replace(a, name=f"{a.name} ({n})") if counts[a.name] > 1 else a for n, a in enumerate(agents, 1)]


def fingerprint_of(agent: Agent, player: Player) -> str:
    """What the agent computes: its weights, its operations, and its answers to inputs of several sizes."""
    graph, rng = player.graph, torch.Generator().manual_seed(0)
    operations = [(type(op).__name__, getattr(op, "name", ""), op.shape) for op in graph.path(graph.scores)]
    sizes = torch.tensor([0, -1, 1, -8, 8, 255])
    probes = {}
    for op in graph.inputs.values():
        noise = torch.rand(len(sizes), *op.shape, generator=rng)
        probes[op] = (noise * sizes.view(-1, *[1] * len(op.shape))).to(agent.device)
    with one_thread(), plain_float32(agent.device):
        answers = [graph.compute(output, probes).cpu().numpy() for output in graph.outputs.values()]
    code = [source_of(getattr(kind, "forward", None)) for kind in dict.fromkeys(map(type, agent.network.modules()))]
    return fingerprint(agent.name, agent.scale, agent.fingerprint, player.actions, operations, code, *answers)


def source_of(function: Any) -> str:
    """A function's source, where it has one, so that editing it does not bring back old results."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
