"""Order operations, run them, and take a gradient through one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from whyrl.graph.ops import Op


def ancestry(*outputs: Op, through: Callable[[Op], bool] = lambda _: True) -> list[Op]:
    """All that `outputs` are computed from, each after its inputs."""
    order: dict[Op, None] = {}
    stack = [(op, False) for op in reversed(outputs)]
    while stack:
        op, ready = stack.pop()
        if ready or not through(op):
            order[op] = None
        elif op not in order:
            stack += [(op, True), *((source, False) for source in reversed(op.inputs))]
    return list(order)


def evaluate(ops: Sequence[Op], values: dict[Op, Tensor]) -> dict[Op, Tensor]:
    """Add to `values` each of `ops` that is not yet there."""
    for op in ops:
        if op not in values:
            values[op] = op(*[values[source] for source in op.inputs])
    return values


def finish(output: Op, values: dict[Op, Tensor]) -> Tensor:
    """`output`, from values part of the way up, without anything that lies below them. It adds to them."""
    return evaluate(ancestry(output, through=lambda op: op not in values), values)[output]


def outcome(output: Op, given: dict[Op, Tensor]) -> Tensor:
    """As `finish`, but no value is kept longer than it is needed, so that the next can take its place in cache."""
    path = [op for op in ancestry(output, through=lambda op: op not in given) if op not in given]
    values, last_user = dict(given), {source: op for op in path for source in op.inputs}
    for op in path:
        values[op] = op(*[values[source] for source in op.inputs])
        for source in op.inputs:
            if last_user[source] is op:
                values.pop(source, None)
    return values[output]


def pull(function: Callable[..., Tensor], xs: Sequence[Tensor], gradient: Tensor) -> list[Tensor]:
    """The gradient at each of `xs`, given the one at `function(*xs)`."""
    with torch.enable_grad():
        xs = [x.detach().requires_grad_(x.is_floating_point()) for x in xs]
        y = function(*xs)
        if y.requires_grad:
            (y * gradient.view_as(y)).sum().backward()  # Passing the gradient itself would import SymPy.
    return [torch.zeros_like(x, dtype=torch.float32) if x.grad is None else x.grad for x in xs]
