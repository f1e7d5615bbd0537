"""A module with recurrent layers as one that takes and returns its memory as one flat vector.

Modules pass their state in many ways. Each way is tried, and it counts only if the layers receive what was passed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import snapshot
from whyrl.core.errors import WhyrlError
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import MEMORY, SCORES
from whyrl.loaders.cells import Recurrent, can_be_spelt_out

Call = Callable[[Any, Any, Any], Any]  # With the module, the observation and its state.


def _beside(module: Any, x: Any, state: Any) -> Any:
    return module(x, state)


def _paired(module: Any, x: Any, state: Any) -> Any:
    return module((x, state))


def _spread(module: Any, x: Any, state: Any) -> Any:
    return module(x, *state)


def _alone(module: Any, x: Any, state: Any) -> Any:
    return module(x)


def _own_copy(x: Any, as_sequence: bool) -> Any:
    """The module may write to its input."""
    return tree_map(torch.clone, x[:, None] if as_sequence else x)


@dataclass(frozen=True)
class Slot:
    number: int  # Which of the layers' tensors goes here,
    shape: tuple[int, ...]  # and in what shape.


@dataclass
class Convention:
    call: Call
    as_sequence: bool  # The observation gets an axis of one step.
    template: Any = None  # The state argument, with a `Slot` for each tensor.
    initial: Tensor | None = None  # What the layers start a game with, if not zeros. Memory counts from there.
    remembers: bool = True
    answers: tuple[int, ...] = ()  # Which of the returned tensors are not state.


def with_memory(agent: Agent) -> Agent:
    """The agent as it is, unless its module has recurrent layers that no loader has seen to."""
    if agent.memory or not any(map(can_be_spelt_out, agent.network.modules())):
        return agent
    network = Remembering(snapshot(agent.network))
    return replace(agent, network=network, memory=sum(network.sizes))


class Remembering(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.layers = [Recurrent(part) for part in module.modules() if can_be_spelt_out(part)]
        for each in self.layers:
            each.layer.forward = each  # The layer keeps its class and attributes, which the user's code may read.
        self.sizes = [layer.depth * layer.size for layer in self.layers for _ in range(layer.tensors)]
        self.convention: Convention | None = None

    def forward(self, x: Any, memory: Tensor) -> Tensors:
        if self.convention is None:
            with _disable_current_modes():
                self.convention = self._discover(x)
        way = self.convention
        returned = self._call(way, x, memory if way.initial is None else memory + way.initial)
        answers = [returned[number] for number in way.answers]
        outputs: dict[str, Any] = {SCORES: [a.reshape(1, -1) if isinstance(a, Tensor) else a for a in answers]}
        if way.remembers:
            outputs[MEMORY] = self._noted("left") if way.initial is None else self._noted("left") - way.initial
        for layer in self.layers:
            layer.forget()
        return outputs

    def _call(self, way: Convention, x: Any, memory: Tensor | None) -> list[Any]:
        """The tensors and distributions that the module returns. Without `memory`, it is left to start as it likes."""
        parts, state = [] if memory is None else list(memory.split(self.sizes, 1)), None
        if parts and way.template is not None:
            state = tree_map(lambda slot: parts[slot.number].reshape(slot.shape), way.template)
        for layer in self.layers:
            layer.forget()
            own, parts = parts[: layer.tensors], parts[layer.tensors :]
            if way.call is _alone and way.remembers:  # It keeps its state in an attribute.
                layer.start_from = [part.reshape(layer.depth, 1, -1) for part in own]
        returned = way.call(self.module, _own_copy(x, way.as_sequence), state)
        return [leaf for leaf in tree_leaves(returned) if isinstance(leaf, Tensor | Distribution)]

    def _noted(self, what: str) -> Tensor:
        return torch.cat([part.reshape(1, -1) for layer in self.layers for part in getattr(layer, what)], 1)

    def _discover(self, x: Any) -> Convention:
        device = tree_leaves(x)[0].device
        memory = torch.rand(1, sum(self.sizes), generator=torch.Generator().manual_seed(0)).to(device) - 0.5
        failures = []
        for way in self._candidates(x):
            try:
                if found := self._confirmed(way, x, memory):
                    return found
            except Exception as error:  # The user's own code, called in a way that is not its own.
                failures.append(error)
        cause = str(failures[0]).partition("\n")[0] if failures else "its layers do not get that state"
        raise WhyrlError(
            f"whyrl cannot tell how to hand this module its recurrent state (as a second argument: {cause}). Wrap it "
            "in a module whose forward(observation, state) returns its scores and the new state."
        )

    def _candidates(self, x: Any) -> Iterator[Convention]:
        axes = (False, True) if isinstance(x, Tensor) else (False,)
        for as_sequence, call in product(axes, (_beside, _paired, _spread)):
            for template in self._templates(x, call, as_sequence):
                yield Convention(call, as_sequence, template)
        for as_sequence in axes:
            yield Convention(_alone, as_sequence)

    def _templates(self, x: Any, call: Call, as_sequence: bool) -> Iterator[Any]:
        """The state as the layers themselves take it, then as the module returns it when it is given none."""
        numbers, own = count(), []
        for layer in self.layers:
            shape = (1, layer.size) if layer.is_cell else (layer.depth, 1, layer.size)
            slots = tuple(Slot(next(numbers), shape) for _ in range(layer.tensors))
            own.append(slots[0] if len(slots) == 1 else slots)
        yield own[0] if len(own) == 1 else tuple(own)
        try:
            for layer in self.layers:
                layer.forget()
            returned = call(self.module, _own_copy(x, as_sequence), None)[-1]
            template = tree_map(lambda tensor: Slot(self._state_numbers(tensor)[0], tuple(tensor.shape)), returned)
        except Exception:  # It needs a state, or does not return one last.
            return
        yield template

    def _state_numbers(self, tensor: Any) -> list[int]:
        if not isinstance(tensor, Tensor):
            return []
        left = self._noted("left").split(self.sizes, 1)
        return [n for n, part in enumerate(left) if torch.equal(part.flatten(), tensor.flatten())]

    def _confirmed(self, way: Convention, x: Any, memory: Tensor) -> Convention | None:
        returned = self._call(way, x, memory)
        answers = tuple(n for n, tensor in enumerate(returned) if not self._state_numbers(tensor)) or (0,)
        if way.call is not _alone:
            passed = torch.equal(self._noted("received"), memory)
            return replace(way, answers=answers, initial=self._initial(way, x)) if passed else None
        left = self._noted("left")
        self._call(way, x, memory)
        keeps_state = torch.equal(self._noted("received"), left)
        if not keeps_state and len(answers) < len(returned):  # It returns a state, and so must take one somehow.
            return None
        return replace(way, answers=answers, remembers=keeps_state)

    def _initial(self, way: Convention, x: Any) -> Tensor | None:
        try:
            self._call(way, x, None)
        except Exception:  # It needs a state, and its users start it with zeros.
            return None
        return self._noted("received").clone() if self._noted("received").any() else None
