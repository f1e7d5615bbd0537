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
from whyrl.graph.mode import plain_float32
from whyrl.graph.spellings import MIXING, UNARY, Call

REAL = (torch.float32, torch.float64)
SHAPE_ONLY = ("zeros_like", "ones_like", "empty_like", "full_like", "new_zeros", "new_ones", "new_empty", "new_full")


class Trace(TorchDispatchMode):
    """After `Trace(network, state)`: `result` is what the network returned, and `op()` says how."""

    def __init__(self, network: Callable[[Tensor], Any], state: Tensor) -> None:
        super().__init__()
        state = state.clone(memory_format=torch.contiguous_format)
        self.ledger = Ledger(state)
        self.branches = False  # Python code has looked at a value, so other states may take another path.
        self.escapes = False  # Values have left PyTorch, where we cannot follow them.
        self.first_layer_peak: float | None = None
        with plain_float32(state.device.type), _Escapes(self), self:
            self.result = network(state)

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
        if name in ("convolution", "addmm", "mm") and self.first_layer_peak is None:
            self.first_layer_peak = float(args[name == "addmm"].abs().max())
        followed = [value for value in tree_leaves((args, kwargs)) if ledger.follows(value)]
        if not followed or func.is_view or torch.Tag.inplace_view in func.tags or name in SHAPE_ONLY:
            return func(*args, **kwargs)
        if name != full_name:
            ledger.keep(args[0])
        result = func(*args, **kwargs)
        results = [value for value in tree_leaves(result) if isinstance(value, Tensor)]
        if not results:
            self.branches = True
        elif name != full_name or not ledger.follows(results[0]):  # Else it is a view in all but name.
            call = Call(name, getattr(torch.ops.aten, name, func), args, kwargs, results[0])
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
        return self.ledger.new(ops.Opaque(sources, tuple(result.shape), call.name, torch.vmap(one_state)))


class _Escapes(TorchFunctionMode):
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__) and self.trace.ledger.follows(args[0]):
            self.trace.escapes = True
        return func(*args, **(kwargs or {}))
