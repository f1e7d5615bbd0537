"""The LRP rules on tensors, for any device. Equation numbers are Huber, Schiller and André's.

A rule takes an operation, its inputs `a`, its output `z` and one stream's relevance `r` there. It returns the
relevance of each input, then the part of `r` that it could pass to none.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.cells import to_cells
from whyrl.graph.walk import pull

Inputs = Sequence[Tensor]
Passed = tuple[Sequence[Tensor | None], Tensor]
BLOCK = 2**22  # Products held at once in the argmax search.


def _per_unit(r: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
    """`r / total`, and what stays behind where nothing contributed."""
    live = total >= 1e-30
    return torch.where(live, r / total, 0), r * ~live


def z_plus(layer: ops.Layer, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 6: in proportion to the positive products w a, without the bias."""
    w_plus, w_minus = layer.weight.clamp(min=0), layer.weight.clamp(max=0)

    def positive_products(x: Tensor) -> Tensor:
        total = layer.apply(x.clamp(min=0), w_plus)
        return total + layer.apply(x.clamp(max=0), w_minus) if x.min() < 0 else total

    s, lost = _per_unit(r, positive_products(a[0]))
    return [a[0] * pull(positive_products, a, s)[0]], lost


def argmax(layer: ops.Conv, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 8: all to the largest product w a, the first in row, column, channel order, if it is positive."""
    padded = to_cells(F.pad(a[0], layer.padding)).contiguous()
    inputs, weights, windows = padded.flatten(1), to_cells(layer.weight).flatten(1), _windows(layer, padded)
    passed, lost = torch.zeros_like(inputs), r.clone()
    for holders in r.nonzero().split(max(1, BLOCK // weights.shape[1])):
        state, unit, row, column = holders.T
        places = windows[unit * layer.groups // len(weights), row, column]
        largest, winner = (weights[unit] * inputs[state[:, None], places]).max(1)
        won = r[state, unit, row, column] * (largest > 0)
        passed.index_put_((state, places[range(len(places)), winner]), won, accumulate=True)
        lost[state, unit, row, column] -= won
    unpadded = F.pad(passed.view_as(padded).permute(0, 3, 1, 2), [-side for side in layer.padding])
    return [unpadded], lost


def _windows(layer: ops.Conv, padded: Tensor) -> Tensor:
    """`(groups, rows, columns, weights)`: where the input under each weight lies in a flattened padded state."""
    places = torch.arange(padded[0].numel(), device=padded.device).view(*padded.shape[1:3], layer.groups, -1)
    for axis, (size, stride, gap) in enumerate(zip(layer.weight.shape[2:], layer.stride, layer.dilation, strict=True)):
        places = places.unfold(axis, gap * (size - 1) + 1, stride)[..., ::gap]
    return places.permute(2, 0, 1, 4, 5, 3).flatten(3)


def epsilon(op: ops.Op, a: Inputs, z: Tensor, r: Tensor, *, size: float) -> Passed:
    """Bach et al. (2015): in proportion to the signed products. The bias and the stabiliser keep their share."""
    stabiliser = torch.copysign(z.new_tensor(size), z)
    s = r / (z + stabiliser)
    bias = op(*(torch.zeros_like(x[:1]) for x in a))
    return [x * gradient for x, gradient in zip(a, pull(op, a, s), strict=True)], s * (bias + stabiliser)


def dueling(head: ops.Dueling, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 11-14: between V+ and (A - mean A)+, and none through the mean. Atom by atom, if there are atoms."""
    v_plus, a_plus = (part.clamp(min=0) for part in head.parts(*a))
    s, lost = _per_unit(r.view_as(a_plus), v_plus + a_plus)
    return [(v_plus * s).sum(1), (a_plus * s).flatten(1)], lost


def expectation(head: ops.Expectation, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """To the logits of the atoms whose probability times value has the sign of Q, in proportion."""
    terms = (a[0] * head.support * z.sign()[..., None]).clamp(min=0)
    s, lost = _per_unit(r, terms.sum(2))
    return [None, terms * s[..., None]], lost


def positive_terms(op: ops.Sum, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 6 for a sum, such as a residual one."""
    terms = [(term * factor).clamp(min=0) for term, factor in zip(a, op.factors, strict=True)]
    s, lost = _per_unit(r, sum(terms[1:], terms[0]))
    return [term * s for term in terms], lost


def signal_takes_all(op: ops.Gated, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Arras et al. (2017): a gate decides how much gets through, but what gets through is the signal."""
    return [r, None], torch.zeros_like(r)


def agreeing_terms(op: ops.Sum, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 6 for a memory cell, whose contents mean as much below zero as above: to the terms with the sum's sign."""
    return positive_terms(op, [term * z.sign() for term in a], z, r)


def positive_inputs(op: ops.Average, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Eq. 6 for an average, whose weights are all positive."""
    terms = a[0].clamp(min=0)
    s, lost = _per_unit(r, op(terms))
    return [terms * pull(op, [terms], s)[0]], lost


def same_unit(op: ops.Op, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """Through a normalisation, relevance stays with its unit, unless that unit was silent."""
    return [r * (a[0] != 0)], r * (a[0] == 0)


def routed(op: ops.Op, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    """To the one input that each output is a copy of. Padding keeps what it gets."""
    padding = op(*map(torch.ones_like, a)) == 0
    return pull(op, a, r), r * padding


def absorbed(op: ops.Constant, a: Inputs, z: Tensor, r: Tensor) -> Passed:
    return [None], r
