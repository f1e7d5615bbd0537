"""An LRP method is a table from operation to rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial

from whyrl.graph import ops
from whyrl.graph.graph import Graph, per_graph
from whyrl.graph.ops import Op
from whyrl.kernels import relevance
from whyrl.methods.lrp import rules


@dataclass(frozen=True)
class Rule:
    on_tensors: Callable[..., rules.Passed]
    kernel: int | None = None  # The mode of the CPU's kernel that does the same to a layer, only faster,
    epsilon: float = 0.0  # and that kernel's stabiliser.


class LaterConv(Op):
    """In a table: any convolution but the first."""


class InputScaling(Op):
    """In a table: a shift or normalisation below every layer. A normalised input is still that input."""


class CellSum(Op):
    """In a table: a sum with a gated term."""


Table = Mapping[type[Op], Rule | None]  # With None, relevance stays with its unit.

Z_PLUS: Table = {
    ops.Layer: Rule(rules.z_plus, relevance.Z_PLUS),
    ops.Activation: None,
    InputScaling: None,
    ops.Dueling: Rule(rules.dueling),
    ops.Expectation: Rule(rules.expectation),
    ops.Sum: Rule(rules.positive_terms),
    CellSum: Rule(rules.agreeing_terms),
    ops.Gated: Rule(rules.signal_takes_all),
    ops.Average: Rule(rules.positive_inputs),
    ops.Affine: Rule(rules.same_unit),
    ops.Norm: Rule(rules.same_unit),
    ops.Gather: Rule(rules.routed),
    ops.MaxPool: Rule(rules.routed),
    ops.Constant: Rule(rules.absorbed),
}
SELECTIVE: Table = {**Z_PLUS, LaterConv: Rule(rules.argmax, relevance.ARGMAX)}


@lru_cache(maxsize=8)
def epsilon_table(size: float) -> Table:
    signed = partial(rules.epsilon, size=size)
    linear = dict.fromkeys((ops.Affine, ops.Sum, CellSum, ops.Average, ops.Dueling), Rule(signed))
    return {**Z_PLUS, **linear, ops.Layer: Rule(signed, relevance.EPSILON, size)}


def entry(table: Table, graph: Graph, op: Op) -> type[Op] | None:
    """The key that an operation falls under, if any does."""
    for key in _keys(graph, op):
        if key in table:
            return key
    return None


@per_graph
def _keys(graph: Graph, op: Op) -> list[type]:
    """Most particular first."""
    below = graph.path(op)[:-1]
    if isinstance(op, ops.Conv) and any(isinstance(each, ops.Conv) for each in below):
        return [LaterConv, *type(op).mro()]
    if isinstance(op, ops.Affine | ops.Norm) and not any(isinstance(each, ops.Layer) for each in below):
        return [InputScaling]
    if isinstance(op, ops.Sum) and any(isinstance(term, ops.Gated) for term in op.inputs):
        return [CellSum]
    return type(op).mro()


@per_graph
def obstacle(graph: Graph, top: Op) -> Op | None:
    """The first operation on the way down from `top` that has no rule. All tables cover the same ones."""
    waiting, seen = [top], set()
    while waiting:
        op = waiting.pop()
        if op.inputs and entry(Z_PLUS, graph, op) is None:
            return op
        sources = [source for source in op.carriers if source not in seen]
        seen.update(sources)
        waiting += sources
    return None
