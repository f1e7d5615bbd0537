"""Fold constant scales and BatchNorm into the layers beside them."""

from collections import Counter
from dataclasses import replace

from whyrl.graph import ops
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry


def fold(outputs: list[Op]) -> list[Op]:
    order = ancestry(*outputs)
    uses = Counter([*outputs, *(source for op in order for source in op.inputs)])
    new: dict[Op, Op] = {}
    for op in order:
        if op.inputs:
            new[op] = _merged(replace(op, inputs=[new[source] for source in op.inputs]), uses[op.inputs[0]] == 1)
        else:
            new[op] = op
    return [new[op] for op in outputs]


def _merged(op: Op, sole_user: bool) -> Op:
    source = op.inputs[0]
    if isinstance(op, ops.Affine) and isinstance(source, ops.Affine):
        return replace(source, scale=source.scale * op.scale, shift=source.shift * op.scale + op.shift)
    if isinstance(op, ops.Affine) and isinstance(source, ops.Layer) and sole_user:
        scale, shift = (constant.reshape(len(source.bias), -1) for constant in (op.scale, op.shift))
        if (scale == scale[:, :1]).all() and (shift == shift[:, :1]).all():
            weight = (source.weight.movedim(0, -1) * scale[:, 0]).movedim(-1, 0)
            return replace(source, weight=weight, bias=source.bias * scale[:, 0] + shift[:, 0])
    if isinstance(op, ops.Layer) and isinstance(source, ops.Affine):
        factor = source.scale.max()
        if not source.shift.any() and (source.scale == factor).all():
            return replace(op, inputs=source.inputs, weight=op.weight * factor)
    return op
