"""Notice a policy by what it returns, however that is written, and find the logits that it was made from."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from whyrl.graph import ops
from whyrl.graph.heads import strip_reshapes
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry, evaluate

Normalised = Literal["probabilities", "log-probabilities"] | None


def normalised(rows: Tensor) -> Normalised:
    def add_up_to_one(p: Tensor) -> bool:
        return bool((p >= 0).all() and ((p.sum(1) - 1).abs() < 1e-4).all())

    rows = rows[~rows.isnan().any(1)]
    if rows.shape[1] == 1 or not len(rows):
        return None
    if add_up_to_one(rows):
        return "probabilities"
    return "log-probabilities" if add_up_to_one(rows.exp()) else None


def safe_log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-38).log()


def log_chances(logits: Tensor, sizes: Sequence[int]) -> Tensor:
    """`sizes` are those of several choices, if there are several."""
    return torch.cat([part.log_softmax(1) for part in logits.split(list(sizes) or logits.shape[1], 1)], 1)


def logits_behind(output: Op, values: dict[Op, Tensor], form: Normalised) -> Op:
    path = ancestry(output)
    evaluate(path, values)
    logits = _before_softmax(path, values, values[output] if form == "probabilities" else values[output].exp())
    if logits is not None:
        return logits if logits.shape == output.shape else ops.Gather([logits], output.shape, None)
    if form == "probabilities":
        return ops.Opaque([output], output.shape, "probabilities made without a softmax", safe_log)
    return output


def logits_of_choices(output: Op, values: dict[Op, Tensor], sizes: Sequence[int]) -> Op:
    """`output` is logits for each choice, but may have been through a softmax or a sigmoid and back."""
    path = ancestry(output)
    evaluate(path, values)
    scores = values[output]
    if set(sizes) == {2} and not scores[:, ::2].any():  # Switches, each with a zero before its logit.
        earliest = next(op for op in path if _holds(values[op], scores[:, 1::2]) or op is output)
        places = torch.arange(output.size, device=scores.device)
        index = torch.where(places % 2 == 1, places // 2, len(sizes))
        return output if earliest is output else ops.Gather([earliest], output.shape, index)
    if not all(normalised(part) for part in scores.split(list(sizes), 1) if part.shape[1] > 1):
        return output
    parts = [_before_softmax(path, values, part.exp()) for part in scores.split(list(sizes), 1)]
    found = [part for part in parts if part is not None]
    everything = torch.arange(output.size, device=scores.device)
    return ops.Gather(found, output.shape, everything) if len(found) == len(parts) else output


def _holds(value: Tensor, rows: Tensor) -> bool:
    if value.numel() != rows.numel() or not value.is_floating_point():
        return False
    return torch.allclose(value.reshape(rows.shape).sigmoid(), rows.sigmoid(), atol=1e-6)


def _before_softmax(path: list[Op], values: dict[Op, Tensor], policy: Tensor) -> Op | None:
    """The last operation that is not yet normalised, and whose softmax is the policy."""
    for op in reversed(path):
        if op.size == policy.shape[1] and values[op].is_floating_point():
            rows = values[op].reshape(len(policy), -1)
            if not normalised(rows) and torch.allclose(rows.softmax(1), policy, rtol=1e-4, atol=1e-6):
                return strip_reshapes(op)
    return None
