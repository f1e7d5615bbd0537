"""Send relevance down through one operation, by the rule that a table gives it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.ops import Op
from whyrl.methods import sparse
from whyrl.methods.backward import no_rule
from whyrl.methods.lrp.tables import Rule, Table, entry
from whyrl.methods.query import Query

WITHOUT_RULES = "gradient, integrated-gradients, occlusion, rise and shapley"


class Propagation:
    """A `Pass` for the backward walk, which also keeps count of what is `unassigned`."""

    def __init__(self, query: Query, table: Table, *, keep_channels: bool) -> None:
        self.query, self.table, self.keep_channels = query, table, keep_channels
        self.unassigned = np.zeros(len(query))

    def __call__(self, op: Op, r: Tensor) -> Sequence[Tensor | None]:
        key = entry(self.table, self.query.graph, op)
        if key is None:
            raise no_rule("LRP", op, WITHOUT_RULES if self.query.graph.explicit else "occlusion, rise and shapley")
        rule = self.table[key]
        if rule is None:
            return [r]
        if isinstance(op, ops.Layer) and op.suits_kernels and rule.kernel is not None and sparse.runs_on(r):
            return [self._by_kernel(rule, op, r)]
        if isinstance(op, ops.Dueling):
            return _as_two_streams(*self._by_tensors(rule, op, r.sum(0)))
        streams = [self._by_tensors(rule, op, stream) for stream in r]
        return [None if parts[0] is None else torch.stack(parts) for parts in zip(*streams, strict=True)]

    def keep_back(self, lost: Tensor) -> None:
        self.unassigned += lost.cpu().numpy().reshape(len(lost), -1).sum(1, dtype=float)

    def _by_kernel(self, rule: Rule, layer: ops.Layer, r: Tensor) -> Tensor:
        assert rule.kernel is not None
        sum_channels = not self.keep_channels and isinstance(layer.inputs[0], ops.Input)
        passed, lost = sparse.send_down(layer, self.query.values, r, rule.kernel, sum_channels, rule.epsilon)
        self.unassigned += lost
        return passed

    def _by_tensors(self, rule: Rule, op: Op, r: Tensor) -> Sequence[Tensor | None]:
        values = self.query.values
        passed, lost = rule.on_tensors(op, [values[source] for source in op.inputs], values[op], r)
        self.keep_back(lost)
        return passed


def _as_two_streams(value: Tensor | None, advantage: Tensor | None) -> list[Tensor]:
    """From here down, value is the first stream and advantage the second."""
    assert value is not None and advantage is not None
    return [torch.stack([value, torch.zeros_like(value)]), torch.stack([torch.zeros_like(advantage), advantage])]
