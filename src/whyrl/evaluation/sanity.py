"""The cascading parameter-randomisation check (Adebayo et al., 2018)."""

import copy
import threading
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import nn

from whyrl.agent.player import Player
from whyrl.graph.calling import Caller, Tensors

_GENERATOR = threading.Lock()  # Layers draw from PyTorch's one generator, and a Dask worker has many threads.


def randomised(player: Player, seed: int) -> Iterator[Player]:
    """The agent with its last layers drawn anew, then also those below, and so on down to the first."""
    network, wiring = copy.deepcopy(player.agent.network), player.wiring
    for stage, layers in enumerate(_from_the_top(network, replace(wiring.call, network=network), wiring.example)):
        with _GENERATOR, torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed + stage)
            for layer in layers:
                _reset(layer)
        yield player.with_network(copy.deepcopy(network), f"{player.agent.name}, randomised to stage {stage + 1}")


def _reset(layer: nn.Module) -> None:
    """With its own initialiser, or else with noise of its own spread."""
    if hasattr(layer, "reset_parameters"):
        layer.reset_parameters()  # type: ignore[operator]
    else:
        for parameter in filter(torch.is_floating_point, layer.parameters(recurse=False)):
            parameter.normal_(0, float(parameter.std(correction=0)))


def _from_the_top(network: nn.Module, call: Caller, state: Tensors) -> list[list[nn.Module]]:
    """Layers, grouped by how many lie between them and the output, so that parallel streams go together."""
    owners = {p: m for m in network.modules() for p in m.parameters(recurse=False) if p.ndim > 1}
    with torch.enable_grad():
        for parameter in network.parameters():
            parameter.requires_grad_(parameter.is_floating_point())
        result = call({name: x.clone() for name, x in state.items()})
        network.requires_grad_(False)
    depths: dict[object, int] = {}
    stack = [(output.grad_fn, 0) for output in result.values() if output.grad_fn]
    while stack:
        node, depth = stack.pop()
        if depths.get(node, -1) < depth:
            depths[node] = depth
            weighted = node.name().startswith(("Addmm", "Mm", "Convolution", "MkldnnRnn"))
            stack += [(source, depth + weighted) for source, _ in node.next_functions if source]
    layers = {owners[v]: depth for node, depth in depths.items() if (v := getattr(node, "variable", None)) in owners}
    return [
        [layer for layer in dict.fromkeys(owners.values()) if layers.get(layer) == depth]
        for depth in sorted({*layers.values()})
    ]
