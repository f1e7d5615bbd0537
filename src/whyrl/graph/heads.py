"""Recognise dueling and distributional heads by what they compute, however they are spelt.

The arithmetic after the last layers is linear, so it is a matrix. In a dueling head, the columns
that add the same to every action are the value stream, and the rest are the advantage stream.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import to_cells
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry, evaluate, pull

LINEAR = (ops.Gather, ops.Affine, ops.Sum, ops.Total, ops.Constant)
MAX_ENTRIES = 2**26
HUGE = 1e4  # A constant this large is there to rule an action out.


@dataclass
class Tail:
    """`output = sum(matrix @ source) + bias`, all flattened."""

    matrices: dict[Op, Tensor]
    bias: Tensor


def _tail(output: Op, device: torch.device) -> Tail | None:
    order = ancestry(output, through=lambda op: isinstance(op, LINEAR))
    sources, n = [op for op in order if not isinstance(op, LINEAR)], output.size
    if not any(isinstance(op, ops.Sum | ops.Total) for op in order) or n * sum(s.size for s in sources) > MAX_ENTRIES:
        return None

    def function(*xs: Tensor) -> Tensor:
        return evaluate(order, dict(zip(sources, xs, strict=True)))[output].reshape(n, n)

    zeros = [torch.zeros(n, *source.shape, device=device) for source in sources]
    matrices = pull(function, zeros, torch.eye(n, device=device))
    return Tail({s: m.reshape(n, -1) for s, m in zip(sources, matrices, strict=True) if m.any()}, function(*zeros)[0])


def _project(matrices: dict[Op, Tensor], bias: Tensor) -> Op:
    """The operation `sum(matrix @ source) + bias`, merged into each source that is a dense layer."""
    terms: list[Op] = []
    for source, matrix in matrices.items():
        if isinstance(source, ops.Dense):
            terms.append(ops.Dense(source.inputs, (len(bias),), matrix @ source.weight, matrix @ source.bias + bias))
        else:
            weight = to_cells(matrix.view(-1, *source.shape)).flatten(1)
            terms.append(ops.Dense([source], (len(bias),), weight, bias))
        bias = torch.zeros_like(bias)
    return terms[0] if len(terms) == 1 else ops.Sum(terms, (len(bias),), [1.0] * len(terms))


def _dueling(tail: Tail, shape: tuple[int, ...]) -> Op | None:
    actions, value, advantage = shape[0], {}, {}
    for source, flat in tail.matrices.items():
        matrix = flat.view(actions, -1, source.size)
        shared = ((matrix - matrix[0]).abs() <= 1e-6 * matrix.abs()).all(0).all(0)
        if (matrix * shared).any():
            value[source] = matrix[0] * shared
        if not shared.all():
            advantage[source] = matrix * ~shared
    if not value or not advantage or any(isinstance(source, ops.Opaque) for source in value):  # Such as max(A).
        return None
    raw = {source: matrix.clamp(min=0) * actions / (actions - 1) for source, matrix in advantage.items()}
    centred = all(torch.allclose(raw[s] - raw[s].mean(0), advantage[s], atol=1e-6 * float(raw[s].max())) for s in raw)
    bias = tail.bias.view(actions, -1)
    flattened = {source: matrix.flatten(0, 1) for source, matrix in (raw if centred else advantage).items()}
    streams = _project(value, bias.mean(0)), _project(flattened, (bias - bias.mean(0)).flatten())
    return ops.Dueling(streams, shape, centred)


def strip_reshapes(op: Op) -> Op:
    while isinstance(op, ops.Gather) and op.index is None:
        op = op.inputs[0]
    return op


def softmax_behind(op: Op) -> ops.Softmax | None:
    """The softmax that `op` is, also when written as exp(log_softmax) or with a floor."""
    op = strip_reshapes(op)
    if isinstance(op, ops.Function) and op.name in ("exp", "clamp", "clamp_min"):
        op = strip_reshapes(op.inputs[0])
    return op if isinstance(op, ops.Softmax) else None


def _expectation(tail: Tail, actions: int, device: torch.device) -> Op | None:
    (source, matrix), *others = tail.matrices.items()
    softmax = softmax_behind(source)
    if others or softmax is None or softmax.shape[0] != actions or tail.bias.any():
        return None
    support = matrix.view(actions, actions, -1).diagonal().T
    if not torch.equal(torch.block_diag(*support), matrix):
        return None
    logits = find_head(softmax.inputs[0], device)
    distribution: Op = replace(softmax, inputs=[logits])
    for op in ancestry(source, through=lambda op: op is not softmax)[1:]:
        distribution = replace(op, inputs=[distribution])
    return ops.Expectation([ops.Gather([distribution], softmax.shape, None), logits], (actions,), support)


def find_head(output: Op, device: torch.device) -> Op:
    """An operation equal to `output`, whose first axis is the actions, with its head made explicit."""
    if isinstance(output, ops.Activation):
        return replace(output, inputs=[find_head(output.inputs[0], device)])
    tail = _tail(output, device)
    if tail is None or not tail.matrices:
        return output
    mask = tail.bias * (tail.bias.abs() >= HUGE)
    if mask.any() and (head := _dueling(replace(tail, bias=tail.bias - mask), output.shape)):
        # In the streams, so large a number would round away all the others.
        return ops.Affine([head], output.shape, torch.ones_like(mask).view(output.shape), mask.view(output.shape))
    head = _dueling(tail, output.shape) or _expectation(tail, output.size, device)
    if head is None and len(output.shape) == 1 and [type(source) for source in tail.matrices] == [ops.Dense]:
        return _project(tail.matrices, tail.bias)  # A mean over quantiles is one more dense layer.
    return head or output
