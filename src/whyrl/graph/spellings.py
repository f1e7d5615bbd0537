"""From PyTorch's low-level calls to our operations.

A reader takes the ledger, the call and its arguments. It returns the ids of the call's result, or
None if it does not cover this use of the call, which then becomes an `Opaque` operation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import Window, to_cells
from whyrl.graph.graph import MEMORY
from whyrl.graph.ledger import Ledger
from whyrl.kernels.tanh import tanh


@dataclass
class Call:
    name: str
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    result: Tensor
    overload: Any = None  # The exact form of `function` that was called.

    def on_first(self, x: Tensor) -> Tensor:
        """The same call on another first argument."""
        result = self.function(x, *self.args[1:], **self.kwargs)
        return result if isinstance(result, Tensor) else result[0]

    def repeatable(self) -> Callable[[Tensor], Tensor]:
        """`on_first`, without holding on to the traced tensors."""
        return Call(self.name, self.function, [None, *self.args[1:]], self.kwargs, torch.empty(0)).on_first


Reader = Callable[..., Tensor | None]


def _elementwise(ledger: Ledger, ids: Tensor, make: Callable[..., ops.Op], *constants: Tensor) -> Tensor:
    """Apply an operation before any reshape or transpose, so that it sits next to its layer."""
    found = ledger.rearranged(ids)
    if not found or found[0].size != ids.numel():
        source = ledger.read(ids[0] if ids.ndim > 1 and len(ids) == 1 else ids)
        found = source, torch.arange(ids.numel(), device=ids.device).view(ids.shape)
    source, places = found
    laid_out = [c.new_empty(source.shape).put_(places, c.expand(ids.shape)) for c in constants]
    return ledger.new(make([source], source.shape, *laid_out)).flatten()[places]


def _affine(ledger: Ledger, x: Tensor, result: Tensor, scale: Any, shift: Any) -> Tensor:
    constants = (torch.as_tensor(c, device=x.device).float() for c in (scale, shift))
    return _elementwise(ledger, ledger.ids(x).expand(result.shape), ops.Affine, *constants)


def _activation(ledger: Ledger, call: Call, x: Tensor, *rest: Any, **_: Any) -> Tensor | None:
    if any(isinstance(value, Tensor) for value in rest):
        return None
    if call.name == "relu" or (call.name in ("clamp", "clamp_min") and rest in ((0,), (0, None))):
        make = partial(ops.Activation, name="relu", function=torch.relu, slope=0.0)
    elif call.name == "tanh":
        make = partial(ops.Activation, name="tanh", function=tanh)
    else:
        slope = (rest or (0.01,))[0] if call.name == "leaky_relu" else None
        make = partial(ops.Activation, name=call.name, function=call.repeatable(), slope=slope)
    return _elementwise(ledger, ledger.ids(x), make)


def _add(ledger: Ledger, call: Call, x: Any, y: Any, alpha: float = 1) -> Tensor:
    a, b = {"add": (1, alpha), "sub": (1, -alpha), "rsub": (-alpha, 1)}[call.name]
    if not ledger.follows(y):
        return _affine(ledger, x, call.result, a, b * y)
    if not ledger.follows(x):
        return _affine(ledger, y, call.result, b, a * x)
    shape = call.result.shape
    own = shape[1:] if len(shape) > 1 and shape[0] == 1 else shape
    terms = [ledger.read(ledger.ids(term).expand(shape).reshape(own)) for term in (x, y)]
    return ledger.new(ops.Sum(terms, tuple(own), (a, b)))


def _scale(ledger: Ledger, call: Call, x: Any, y: Any = -1, rounding_mode: str | None = None) -> Tensor | None:
    if call.name == "mul" and not ledger.follows(x):
        x, y = y, x
    if call.name == "mul" and ledger.follows(y):
        signal = next((one for one, other in ((x, y), (y, x)) if _is_sigmoid_of(ledger, other, one)), None)
        if signal is None:
            return _gated(ledger, call, x, y)
        return _elementwise(ledger, ledger.ids(signal), partial(ops.Activation, name="silu", function=F.silu))
    if ledger.follows(y) or rounding_mode:
        return None
    return _affine(ledger, x, call.result, 1 / y if call.name == "div" else y, 0)


def _is_sigmoid_of(ledger: Ledger, gate: Tensor, x: Tensor) -> bool:
    """ML-Agents and ONNX spell SiLU out, as `x * sigmoid(x)`."""
    own, source = ledger.locate(ledger.ids(gate)), ledger.locate(ledger.ids(x))
    if not own or not source or not isinstance(own[0], ops.Pointwise) or own[0].name != "sigmoid":
        return False
    return own[0].inputs[0] is source[0] and torch.equal(own[1], source[1])


def _gated(ledger: Ledger, call: Call, *factors: Tensor) -> Tensor | None:
    """Only in a network with memory is a sigmoid known to be a gate."""
    if MEMORY not in ledger.inputs or factors[0].shape != factors[1].shape or len(factors[0]) != 1:
        return None
    signal, gate = sorted((ledger.read(ledger.ids(factor)[0]) for factor in factors), key=_is_gate)
    return ledger.new(ops.Gated([signal, gate], signal.shape)) if _is_gate(gate) and not _is_gate(signal) else None


def _is_gate(op: ops.Op) -> bool:
    """A sigmoid, or one less it."""
    op = op.inputs[0] if isinstance(op, ops.Affine) else op
    return isinstance(op, ops.Pointwise) and op.name == "sigmoid"


def _sigmoid(ledger: Ledger, call: Call, x: Tensor) -> Tensor:
    return _elementwise(ledger, ledger.ids(x), partial(ops.Pointwise, name="sigmoid", function=torch.sigmoid))


def _batch_norm(ledger: Ledger, call: Call, x: Tensor, *rest: Any) -> Tensor | None:
    weight, bias, mean, variance, *mode, _, eps = rest
    if any(mode):
        return None
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - mean * scale
    shape = (-1, *[1] * (x.ndim - 2))
    return _affine(ledger, x, call.result, scale.view(shape), shift.view(shape))


def _convolution(
    ledger: Ledger, call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any
) -> Tensor | None:
    stride, padding, dilation, transposed, _, groups = rest
    if x.ndim != 4 or len(x) != 1 or transposed:
        return None
    stride, (py, px), dilation = _pair(stride), _pair(padding), _pair(dilation)
    ids = ledger.ids(x)[0]
    rows, columns = (ids.any(0).any(axis).nonzero()[:, 0].tolist() or [0] for axis in (1, 0))
    border = columns[0], ids.shape[2] - 1 - columns[-1], rows[0], ids.shape[1] - 1 - rows[-1]  # Explicit padding.
    source = ledger.read(ids[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
    sides = border[0] + px, border[1] + px, border[2] + py, border[3] + py
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    return ledger.new(ops.Conv([source], tuple(call.result.shape[1:]), weight, bias, stride, sides, dilation, groups))


def _dense(ledger: Ledger, call: Call, *args: Tensor, **kwargs: Any) -> Tensor | None:
    *bias, x, matrix = args
    if len(x) != 1 or kwargs or not ledger.follows(x) or any(map(ledger.follows, (*bias, matrix))):
        return None
    ids, weight = ledger.ids(x)[0], matrix.T
    if found := ledger.rearranged(ids):  # A flatten or a slice: rearrange the weights instead.
        source, places = found
        spread = weight.new_zeros(len(weight), source.size).index_copy_(1, places, weight)
        weight = to_cells(spread.view(-1, *source.shape)).flatten(1)
    else:
        source = ledger.read(ids)
    offset = bias[0].expand(1, len(weight))[0] if bias else weight.new_zeros(len(weight))
    return ledger.new(ops.Dense([source], (len(weight),), weight, offset))


def _vector_product(ledger: Ledger, call: Call, x: Tensor, vector: Tensor) -> Tensor | None:
    """`probabilities @ support`."""
    if ledger.follows(vector):
        return None
    return _total_of(ledger, _affine(ledger, x, x, vector, 0), "sum")


def _total_of(ledger: Ledger, rows: Tensor, name: str) -> Tensor:
    function = partial(getattr(torch, name), dim=-1)
    return ledger.new(ops.Total([ledger.read(rows)], (len(rows),), name, function))


def _total(ledger: Ledger, call: Call, x: Tensor, dims: Sequence[int] | None = None, *_: Any, **__: Any) -> Tensor:
    dims = tuple(dims or range(x.ndim))
    rows = ledger.ids(x).movedim(dims, tuple(range(-len(dims), 0))).reshape(call.result.numel(), -1)
    return _total_of(ledger, rows, call.name)


def _softmax(ledger: Ledger, call: Call, x: Tensor, dim: int, *_: Any) -> Tensor:
    ids = ledger.ids(x).movedim(dim, -1)
    rows, name = ledger.read(ids.reshape(-1, ids.shape[-1])), call.name.lstrip("_")
    op = ops.Softmax([rows], rows.shape, name, partial(getattr(torch, name), dim=-1))
    return ledger.new(op).view(ids.shape).movedim(-1, dim)


def _per_state(kind: type[ops.Function], ledger: Ledger, call: Call, x: Tensor, *rest: Any, **_: Any) -> Tensor | None:
    """A call that already treats the first axis as the batch."""
    if x.ndim < 2 or len(x) != 1 or (call.name == "native_layer_norm" and len(rest[0]) == x.ndim):
        return None
    function = call.repeatable()
    if call.name == "native_group_norm":
        function = partial(F.group_norm, weight=rest[0], bias=rest[1], num_groups=rest[5], eps=rest[6])
    return ledger.new(kind([ledger.read(ledger.ids(x)[0])], tuple(call.result.shape[1:]), call.name, function))


def _max_pool(
    ledger: Ledger,
    call: Call,
    x: Tensor,
    size: Any,
    stride: Any = (),
    padding: Any = (0,),
    dilation: Any = (1,),
    *_: Any,
) -> Tensor | None:
    if x.ndim != 4 or len(x) != 1:
        return None
    window = Window(*_pair(size), *_pair(stride or size), *_pair(padding)) if max(dilation) == 1 else None
    source = ledger.read(ledger.ids(x)[0])
    return ledger.new(ops.MaxPool([source], tuple(call.result.shape[1:]), call.name, call.repeatable(), window))


def _pair(sizes: Sequence[int]) -> tuple[int, int]:
    """PyTorch takes one number for both rows and columns."""
    return sizes[0], sizes[-1]


def _copy(ledger: Ledger, call: Call, x: Tensor, *rest: Any, **_: Any) -> Tensor:
    return ledger.ids(rest[0]).expand(x.shape) if call.name == "copy" else ledger.ids(x)


def _move(ledger: Ledger, call: Call, x: Tensor, *rest: Any, **_: Any) -> Tensor | None:
    if call.name == "constant_pad_nd" and any(rest[1:]):
        return None
    return call.on_first(ledger.ids(x).contiguous().double()).long()


def _join(ledger: Ledger, call: Call, parts: Sequence[Tensor], *rest: Any) -> Tensor:
    return call.function([ledger.ids(part) for part in parts], *rest)


def _table(readers: dict[str, Reader]) -> dict[str, Reader]:
    return {name: reader for names, reader in readers.items() for name in names.split()}


# Calls in which any argument may depend on the input,
MIXING = _table(
    {
        "add sub rsub": _add,
        "mul div neg": _scale,
        "addmm mm": _dense,
        "mv": _vector_product,
        "cat stack": _join,
        "clone _to_copy copy": _copy,
    }
)
# and those in which only the first may.
UNARY = _table(
    {
        "relu leaky_relu elu celu tanh gelu silu mish hardswish hardtanh clamp clamp_min clamp_max": _activation,
        "sigmoid": _sigmoid,
        "convolution": _convolution,
        "native_batch_norm cudnn_batch_norm _native_batch_norm_legit_no_training": _batch_norm,
        "mean sum": _total,
        "_softmax _log_softmax": _softmax,
        "max_pool2d max_pool2d_with_indices": _max_pool,
        "adaptive_max_pool2d": partial(_per_state, ops.MaxPool),
        "avg_pool2d _adaptive_avg_pool2d": partial(_per_state, ops.Average),
        "native_layer_norm native_group_norm": partial(_per_state, ops.Norm),
        "constant_pad_nd reflection_pad2d replication_pad2d repeat flip roll index index_select": _move,
    }
)
