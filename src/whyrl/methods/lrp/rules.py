"""The LRP rules on tensors, for any device. Equation numbers are Huber, Schiller and André's.

A rule takes inputs `a` and one stream's relevance `r` at the outputs. It returns the relevance of
each input, then the part of `r` that it could pass to none.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph import ops

Passed = tuple[Sequence[Tensor | None], Tensor]
BLOCK = 2**22  # Products held at once in the argmax search.


def _per_unit(r: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
    """`r / total`, and what stays behind where nothing contributed."""
    live = total >= 1e-30
    return torch.where(live, r / total, 0), r * ~live


def z_plus(layer: ops.Layer, a: Tensor, r: Tensor) -> Passed:
    """Eq. 6: in proportion to the positive products w a, without the bias."""
    w_plus, w_minus = layer.weight.clamp(min=0), layer.weight.clamp(max=0)

    def positive_products(a: Tensor) -> Tensor:
        total = layer.apply(a.clamp(min=0), w_plus)
        return total + layer.apply(a.clamp(max=0), w_minus) if a.min() < 0 else total

    s, lost = _per_unit(r, positive_products(a))
    return [a * ops.pull(positive_products, [a], s)[0]], lost


def argmax(layer: ops.Conv, a: Tensor, r: Tensor) -> Passed:
    """Eq. 8: all to the largest product w a, the first in row, column, channel order, if it is positive."""
    (_, h, w, _), (sy, sx), (left, _, top, _) = layer.kernel.shape, layer.stride, layer.padding
    padded = ops.to_cells(F.pad(a, layer.padding)).contiguous()
    places = torch.arange(padded[0].numel(), device=a.device).view(padded.shape[1:])
    windows = places.unfold(0, h, sy).unfold(1, w, sx).permute(0, 1, 3, 4, 2).flatten(2)
    passed, lost = torch.zeros_like(padded), torch.zeros_like(r)
    for holders in r.nonzero().split(max(1, BLOCK // windows.shape[2])):
        n, k, y, x = holders.T
        z, j = (padded.flatten(1)[n[:, None], windows[y, x]] * layer.kernel.flatten(1)[k]).max(1)
        passed.flatten(1).index_put_((n, windows[y, x, j]), r[n, k, y, x] * (z > 0), accumulate=True)
        lost[n, k, y, x] = r[n, k, y, x] * (z <= 0)
    return [passed[:, top : top + a.shape[2], left : left + a.shape[3]].permute(0, 3, 1, 2)], lost


def dueling(head: ops.Dueling, value: Tensor, advantage: Tensor, r: Tensor) -> Passed:
    """Eq. 11-14: between V+ and (A - mean A)+, and none through the mean. Atom by atom, if there are atoms."""
    v_plus, a_plus = (part.clamp(min=0) for part in head.parts(value, advantage))
    s, lost = _per_unit(r.view_as(a_plus), v_plus + a_plus)
    return [(v_plus * s).sum(1), (a_plus * s).flatten(1)], lost


def expectation(head: ops.Expectation, p: Tensor, q: Tensor, r: Tensor) -> Passed:
    """To the logits of the atoms whose p z has the sign of Q, in proportion."""
    z = (p * head.support * q.sign()[..., None]).clamp(min=0)
    s, lost = _per_unit(r, z.sum(2))
    return [None, z * s[..., None]], lost


def positive_terms(op: ops.Sum, a: Sequence[Tensor], r: Tensor) -> Passed:
    """Eq. 6 for a sum, such as a residual one."""
    z = [(term * factor).clamp(min=0) for term, factor in zip(a, op.factors, strict=True)]
    s, lost = _per_unit(r, sum(z[1:], z[0]))
    return [term * s for term in z], lost


def positive_inputs(op: ops.Average, a: Tensor, r: Tensor) -> Passed:
    """Eq. 6 for an average, whose weights are all positive."""
    z = a.clamp(min=0)
    s, lost = _per_unit(r, op(z))
    return [z * ops.pull(op, [z], s)[0]], lost


def same_unit(a: Tensor, r: Tensor) -> Passed:
    """Through a normalisation, relevance stays with its unit, unless that unit was silent."""
    return [r * (a != 0)], r * (a == 0)


def routed(op: ops.Gather | ops.MaxPool, a: Sequence[Tensor], r: Tensor) -> Passed:
    """To the one input that each output is a copy of. Padding keeps what it gets."""
    padding = op(*map(torch.ones_like, a)) == 0
    return ops.pull(op, a, r), r * padding
