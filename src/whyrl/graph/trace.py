"""Watch one forward pass of one state, below the level at which spellings differ."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.ledger import Ledger
from whyrl.graph.spellings import MIXING, UNARY, Call

REAL = (torch.float32, torch.float64)
SHAPE_ONLY = ("zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_empty", "new_full")
CHECKS = ("_is_all_true", "_is_any_true")  # Distributions test their arguments with these. That is no control flow.


class Trace(TorchDispatchMode):
    """After `Trace(call, examples)`: `result` is what the call returned, and `op()` says how."""

    def __init__(self, call: Callable[[dict[str, Tensor]], Any], examples: dict[str, Tensor]) -> None:
        super().__init__()
        examples = {name: x.clone(memory_format=torch.contiguous_format) for name, x in examples.items()}
        self.ledger = Ledger(examples)
        self.branches = False  # Python code has looked at a value, so other states may take another path.
        self.escapes = False  # Values have left PyTorch, where we cannot follow them.
        with _Escapes(self), self:
            self.result = call(examples)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping the compiler would mean importing it, which takes a second.

    def op(self, tensor: Tensor) -> ops.Op:
        return self.ledger.read(self.ledger.ids(tensor).flatten())

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs, ledger = kwargs or {}, self.ledger
        full_name = func.overloadpacket.__name__
        name = full_name.removesuffix("_")
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            raise WhyrlError(
                f"The network draws random numbers ({name}) even in evaluation mode, so it has no one answer to "
                "explain. Make dropout and noise depend on `self.training`, and return scores, not a sample."
            )
        followed = [value for value in tree_leaves((args, kwargs)) if ledger.follows(value)]
        if not followed or func.is_view or torch.Tag.inplace_view in func.tags or name in SHAPE_ONLY + CHECKS:
            return func(*args, **kwargs)
        if name != full_name:
            ledger.keep(args[0])
        result = func(*args, **kwargs)
        results = [value for value in tree_leaves(result) if isinstance(value, Tensor)]
        if not results:
            self.branches = True
        elif name != full_name or not ledger.follows(results[0]):  # Else it is a view in all but name.
            call = Call(name, getattr(torch.ops.aten, name, func), args, kwargs, results[0], func)
            try:
                self._note(call, followed, results)
            except (RuntimeError, TypeError, ValueError, IndexError):  # A use of the call that we did not foresee.
                self.escapes = True
        return result

    def _note(self, call: Call, followed: list[Tensor], results: list[Tensor]) -> None:
        alone = len(followed) == 1 and followed[0] is call.args[0]
        reader = MIXING.get(call.name) or (UNARY.get(call.name) if alone else None)
        real = all(tensor.dtype in REAL for tensor in (*followed, call.result))
        first = reader(self.ledger, call, *call.args, **call.kwargs) if reader and real else None
        found = [
            (tensor, first if number == 0 and first is not None else self._opaque(call, number, tensor))
            for number, tensor in enumerate(results)
            if tensor.numel()
        ]
        for tensor, ids in found:
            self.ledger.write(tensor, ids)

    def _opaque(self, call: Call, number: int, result: Tensor) -> Tensor:
        leaves, structure = tree_flatten((call.args, call.kwargs))
        slots = [slot for slot, value in enumerate(leaves) if self.ledger.follows(value)]
        function = call.function

        def one_state(*xs: Tensor) -> Tensor:
            given = dict(zip(slots, xs, strict=True))
            args, kwargs = tree_unflatten([given.get(slot, value) for slot, value in enumerate(leaves)], structure)
            return tree_leaves(function(*args, **kwargs))[number]

        sources = [self.ledger.read(self.ledger.ids(leaves[slot])) for slot in slots]
        kind = ops.Pointwise if torch.Tag.pointwise in call.overload.tags else ops.Opaque
        return self.ledger.new(kind(sources, tuple(result.shape), call.name, _batched(one_state, call.overload)))


def _batched(one_state: Callable[..., Tensor], overload: Any) -> Callable[..., Tensor]:
    """Where PyTorch has no batched form of a call, its own loop over the states would warn each time."""
    if overload.has_kernel_for_dispatch_key(torch.DispatchKey.FuncTorchBatched):
        return torch.vmap(one_state)
    return lambda *xs: torch.stack([one_state(*state) for state in zip(*xs, strict=True)])


class _Escapes(TorchFunctionMode):
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and self.trace.ledger.follows(args[0]):
            self.trace.escapes = True
        return func(*args, **(kwargs or {}))
