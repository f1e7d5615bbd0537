"""What a network may return: scores, distributions or a list of them, with or without a state value."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributions, nn

from whyrl.core.errors import WhyrlError
from whyrl.graph.graph import SCORES, VALUE
from whyrl.graph.policies import safe_log

CHOICES = (distributions.Categorical, distributions.OneHotCategorical)
CRITIC = r"(?i)val|critic|(^|[._])vf?($|[._])"  # In the name of a layer that gives a state's value.


@dataclass(frozen=True)
class Form:
    """What one result has shown about all of a network's results."""

    outputs: Any = None  # What the scores are, as a user would declare it.
    sizes: tuple[int, ...] = ()  # Of its choices, if it makes several.
    switches: bool = False  # It gives one number for each choice between off and on.
    probabilities: bool = False  # Its choices come as probabilities.
    valued: bool = True  # A single number beside the scores is the state's value.


def named_outputs(result: Any, form: Form) -> dict[str, Tensor]:
    if _is_named(result):
        return result | named_outputs(result[SCORES], form)
    parts, value = _split(result)
    if form.outputs == "actions":  # A second part is their deviation.
        parts = parts[:1]
    scores = _scores([as_tensor(part) for part in parts], form)
    return {SCORES: scores, VALUE: value} if value is not None and form.valued else {SCORES: scores}


def _is_named(result: Any) -> bool:
    return isinstance(result, dict) and SCORES in result


def _scores(parts: list[Tensor], form: Form) -> Tensor:
    scores = parts[0] if len(parts) == 1 else torch.cat([part.reshape(1, -1) for part in parts], 1)
    if form.probabilities:
        scores = scores.logit(1e-7) if form.switches else safe_log(scores)
    return torch.stack([torch.zeros_like(scores), scores], -1).reshape(1, -1) if form.switches else scores


def as_tensor(part: Any) -> Any:
    """A distribution's logits, or its deterministic action. Anything else is left as it is."""
    if hasattr(part, "proba_distribution"):  # Stable-Baselines3's own.
        return as_tensor(part.distribution) if hasattr(part.distribution, "logits") else part.mode()
    if isinstance(part, distributions.Independent):
        return as_tensor(part.base_dist)
    if isinstance(part, (*CHOICES, distributions.Bernoulli)):
        return part.logits.reshape(1, -1) if part.logits.ndim > 2 else part.logits
    if isinstance(part, distributions.TransformedDistribution):
        action = as_tensor(part.base_dist)
        for transform in part.transforms:
            action = action.tanh() if "Tanh" in type(transform).__name__ else transform(action)
        return action
    return part.mean if isinstance(part, distributions.Distribution) else part


def _flat(result: Any) -> list[Any]:
    """Without the None that Tianshou's networks give as their state."""
    if isinstance(result, tuple | list):
        return [part for each in result for part in _flat(each)]
    if isinstance(getattr(result, "distribution", None), list):
        return list(result.distribution)
    return [] if result is None else [result]


def _split(result: Any) -> tuple[list[Any], Tensor | None]:
    """The parts of the scores, and the state value: a single number at either end."""
    parts = _flat(result)
    tensors = [as_tensor(part) for part in parts]
    if not parts or not all(map(_is_row, tensors)):
        arrived = ", ".join(str(tuple(t.shape)) if isinstance(t, Tensor) else type(t).__name__ for t in tensors)
        raise WhyrlError(
            f"For one state the network returned {arrived or None}. whyrl needs one row of numbers, shaped "
            "(1, outputs), a distribution, or a list of those, and perhaps a state value. Wrap the network in a "
            "module that returns its Q-values, its logits or its deterministic continuous action."
        )
    if len(parts) > 1 and not _is_gaussian_pair(result):
        for end in (-1, 0):
            if isinstance(parts[end], Tensor) and parts[end].numel() == 1:
                return parts, parts.pop(end)
    return parts, None


def _is_row(part: Any) -> bool:
    if not isinstance(part, Tensor) or not part.is_floating_point():
        return False
    return part.ndim == 0 or (part.ndim <= 2 and part.numel() == part.shape[-1])


def _is_gaussian_pair(result: Any) -> bool:
    """Tianshou's `((mean, deviation), None)`."""
    if not isinstance(result, tuple) or len(result) != 2 or result[1] is not None:
        return False
    return isinstance(result[0], tuple) and len(result[0]) == 2


def form_of(network: nn.Module, result: Any, declared: Any, choices: tuple[int, ...]) -> Form:
    """`declared` is what the user or the environment said, and `choices` the sizes of the environment's, if several."""
    if _is_named(result):
        return form_of(network, result[SCORES], declared, choices)
    parts, value = _split(result)
    if not all(isinstance(part, Tensor) for part in parts):
        return _form_of_distributions(parts)
    if len(parts) > 1:
        return _form_of_several(parts, "actions" if _is_gaussian_pair(result) and not declared else declared)
    (scores,) = parts
    if value is not None and scores.numel() == 1:  # A lone action may come with its deviation, or with a value.
        return Form(declared, valued=any(re.search(CRITIC, name) for name, _ in network.named_modules()))
    if set(choices) == {2} and scores.numel() == len(choices):
        return _form_of_switches(scores, declared)
    if choices and scores.numel() == sum(choices) and _are_probabilities(scores.flatten().split(choices)):
        return Form("logits", choices, probabilities=True)
    return Form(declared)


def _form_of_distributions(parts: list[Any]) -> Form:
    kinds = [_innermost(part) for part in parts]
    if all(isinstance(kind, distributions.Bernoulli) for kind in kinds):
        return Form("logits", (2,) * sum(kind.batch_shape.numel() for kind in kinds), switches=True)
    if all(isinstance(kind, CHOICES) for kind in kinds):
        sizes = tuple(kind.logits.shape[-1] for kind in kinds for _ in range(kind.batch_shape.numel()))
        return Form("logits", sizes if len(sizes) > 1 else ())
    if len(parts) > 1:
        raise WhyrlError(
            "The network returns a mixture of distributions or of distributions and numbers. Wrap it in a module "
            "that returns only the continuous one, or only the discrete ones."
        )
    return Form("actions")


def _innermost(part: Any) -> Any:
    part = getattr(part, "distribution", part)
    return _innermost(part.base_dist) if isinstance(part, distributions.Independent) else part


def _are_probabilities(parts: Any) -> bool:
    return all(part.min() >= 0 and abs(part.sum() - 1) < 1e-4 for part in parts)


def _form_of_several(parts: list[Tensor], declared: Any) -> Form:
    sizes = tuple(part.numel() for part in parts)
    pair = sizes == (sizes[0], sizes[0])
    if declared == "actions" and pair:
        return Form(declared)
    if _are_probabilities(parts):
        return Form("logits", sizes, probabilities=True)
    rows = f"The network returns rows of {', '.join(map(str, sizes))} numbers."
    if declared in ("actions", "probabilities"):
        raise WhyrlError(f"{rows} Wrap it in a module that returns only its {declared}.")
    if declared is None:
        gaussian = 'If they are a continuous action and its deviation, say outputs="actions". ' if pair else ""
        raise WhyrlError(
            f'{rows} If each is one of several choices, say outputs="logits" or outputs="q" (--outputs). {gaussian}'
            "Otherwise wrap it in a module that returns only its scores or its deterministic action."
        )
    return Form(declared, sizes)


def _form_of_switches(scores: Tensor, declared: Any) -> Form:
    if declared is None and scores.min() >= 0 and scores.max() <= 1:
        raise WhyrlError(
            "The network gives a number from 0 to 1 for each switch. Say whether those are "
            'outputs="probabilities" or outputs="logits" (--outputs).'
        )
    return Form("logits", (2,) * scores.numel(), switches=True, probabilities=declared == "probabilities")
