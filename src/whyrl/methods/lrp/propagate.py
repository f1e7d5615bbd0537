"""Which rule applies to which operation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.graph import Graph
from whyrl.graph.ops import Op
from whyrl.methods import sparse
from whyrl.methods.backward import no_rule
from whyrl.methods.lrp import rules
from whyrl.methods.query import Query

LINEAR = (ops.Layer, ops.Affine, ops.Sum, ops.Average, ops.Dueling)


def above(graph: Graph, op: Op, kind: type[Op]) -> bool:
    """Whether an operation of that kind lies between the input and `op`."""
    if (op, kind) not in graph.memo:
        graph.memo[op, kind] = any(isinstance(earlier, kind) for earlier in ops.ancestry(*op.inputs))
    return bool(graph.memo[op, kind])


@dataclass
class Propagation:
    """A `Rule` for the backward walk, which also keeps count of what is `unassigned`.

    With neither `selective` nor `epsilon` it is z+ throughout.
    """

    query: Query
    selective: bool = False
    epsilon: float | None = None
    sum_channels: bool = True

    def __post_init__(self) -> None:
        self.unassigned = np.zeros(len(self.query))

    def __call__(self, op: Op, r: Tensor) -> Sequence[Tensor | None]:
        if isinstance(op, ops.Activation):
            return [r]
        if isinstance(op, ops.Layer) and sparse.runs_on(r):
            return [self._layer_on_cpu(op, r)]
        if isinstance(op, ops.Dueling):
            value, advantage = self._stream(op, r.sum(0))
            assert value is not None and advantage is not None
            return torch.stack([value, torch.zeros_like(value)]), torch.stack([torch.zeros_like(advantage), advantage])
        streams = [self._stream(op, stream) for stream in r]
        return [None if parts[0] is None else torch.stack(parts) for parts in zip(*streams, strict=True)]

    def keep_back(self, lost: Tensor) -> None:
        self.unassigned += lost.cpu().numpy().reshape(len(lost), -1).sum(1, dtype=float)

    def _selects(self, op: Op) -> bool:
        return self.selective and isinstance(op, ops.Conv) and above(self.query.graph, op, ops.Conv)

    def _layer_on_cpu(self, layer: ops.Layer, r: Tensor) -> Tensor:
        mode = sparse.EPSILON if self.epsilon else sparse.ARGMAX if self._selects(layer) else sparse.Z_PLUS
        last = self.sum_channels and layer.inputs[0] is self.query.graph.input
        passed, lost = sparse.send_down(layer, self.query.values, r, mode, last, self.epsilon or 0)
        self.unassigned += lost
        return passed

    def _stabilised(self, op: Op, r: Tensor) -> tuple[Tensor, Tensor]:
        """The epsilon rule's r / (z + epsilon sign z), and what the bias and epsilon absorb."""
        z, memo = self.query.values[op], self.query.graph.memo
        if (op, "bias") not in memo:
            memo[op, "bias"] = op(*(torch.zeros_like(self.query.values[source][:1]) for source in op.inputs))
        stabiliser = torch.copysign(z.new_tensor(self.epsilon), z)
        s = r / (z + stabiliser)
        return s, s * (memo[op, "bias"] + stabiliser)

    def _stream(self, op: Op, r: Tensor) -> Sequence[Tensor | None]:
        passed, lost = self._rule(op, [self.query.values[source] for source in op.inputs], r)
        self.keep_back(lost)
        return passed

    def _rule(self, op: Op, a: list[Tensor], r: Tensor) -> rules.Passed:
        if isinstance(op, ops.Affine | ops.Norm) and not above(self.query.graph, op, ops.Layer):
            return [r], torch.zeros_like(r)  # A normalised input is still that input.
        if self.epsilon is not None and isinstance(op, LINEAR):
            s, absorbed = self._stabilised(op, r)
            return [x * gradient for x, gradient in zip(a, ops.pull(op, a, s), strict=True)], absorbed
        match op:
            case ops.Conv() if self._selects(op):
                return rules.argmax(op, a[0], r)
            case ops.Layer():
                return rules.z_plus(op, a[0], r)
            case ops.Dueling():
                return rules.dueling(op, a[0], a[1], r)
            case ops.Expectation():
                return rules.expectation(op, a[0], self.query.values[op], r)
            case ops.Sum():
                return rules.positive_terms(op, a, r)
            case ops.Average():
                return rules.positive_inputs(op, a[0], r)
            case ops.Affine() | ops.Norm():
                return rules.same_unit(a[0], r)
            case ops.Gather() | ops.MaxPool():
                return rules.routed(op, a, r)
            case ops.Constant():
                return [None], r
        raise no_rule("LRP", op)
