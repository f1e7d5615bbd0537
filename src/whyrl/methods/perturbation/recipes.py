"""The perturbation methods: which masks, which fill, and what is measured."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from whyrl.core.errors import WhyrlError, positive_number, unknown, whole_number
from whyrl.methods.perturbation.masks import Discs, Gaussians, Patches, Random, gaussian
from whyrl.methods.perturbation.run import as_image, measured, scores
from whyrl.methods.query import Arrays, Query

MAX_RADIUS = 256


def occlusion(query: Query, *, patch: int = 2, target: str = "action", forbidden: Sequence[int] = ()) -> Arrays:
    """Each pixel gets the drop in the target when its patch is blanked in all channels.

    A policy's probabilities are taken among the actions that are not `forbidden`.
    """
    aim, masks = query.target(target), Patches(_grid(query), whole_number("patch", patch, 1, 4096))

    def drop(before: Tensor, after: Tensor, states: slice) -> Tensor:
        if aim.softmax and len(forbidden):
            before[..., forbidden] = after[..., forbidden] = -torch.inf
        return aim.amount(before, states) - aim.amount(after, states)

    return _arrays(query, masks.enlarge(scores(query, aim.op, _blank(query), masks, drop)))


def action_based(query: Query, *, target: str = "action") -> Arrays:
    """Tian and Liao, section 3.2: how far the action's probability moves when one tile is blanked."""
    query.need_levels("action-based", "occlusion")
    return {"maps": np.abs(occlusion(query, patch=1, target=target)["maps"])}


def blur(
    query: Query, *, radius: float = 5, stride: int | None = None, sigma: float = 3.0, target: str = "action"
) -> Arrays:
    """Greydanus et al. (2018): half the squared change in all logits or Q-values, or with
    `target="value"` in the critic, under a local blur. The stride defaults to the radius.
    """
    aim = query.target(target)
    masks = Gaussians(_grid(query), _stride(stride, radius), positive_number("radius", radius, MAX_RADIUS))

    def squared_change(before: Tensor, after: Tensor, states: slice) -> Tensor:
        if target in ("action", "q"):
            return (before - after).square().sum(2) / 2
        return (aim.amount(before, states) - aim.amount(after, states)).square() / 2

    return _arrays(query, masks.enlarge(scores(query, aim.op, _blurred(query, sigma), masks, squared_change)))


def sarfa(
    query: Query, *, radius: float = 5, stride: int | None = None, sigma: float = 3.0, fill: str = "blur"
) -> Arrays:
    """Puri et al. (2020): the harmonic mean of the action's lost probability and of how little the rest moves.

    `fill="blur"` uses Greydanus's masks. `fill="blank"` uses hard black discs, as Huber, Limmer and
    André (2022) tuned it; radius 0 is one pixel.
    """
    if fill not in ("blur", "blank", "black"):
        raise unknown("fill", fill, ("blur", "blank"))
    if radius != 0 or fill == "blur":
        positive_number("radius", radius, MAX_RADIUS)
    masks = (Gaussians if fill == "blur" else Discs)(_grid(query), _stride(stride, radius), radius)
    aim = query.target("action")
    chosen = aim.pick(query.scores).bool()[:, None]

    def score(before: Tensor, after: Tensor, states: slice) -> Tensor:
        dp = ((before.softmax(2) - after.softmax(2)) * chosen[states]).sum(2).clamp(min=0)
        log_q, log_q_after = (y.masked_fill(chosen[states], -1e30).log_softmax(2) for y in (before, after))
        k = 1 / (1 + (log_q.exp() * (log_q - log_q_after)).sum(2))
        return 2 * k * dp / (k + dp)

    filled = _blurred(query, sigma) if fill == "blur" else _blank(query)
    return _arrays(query, masks.enlarge(scores(query, aim.op, filled, masks, score)))


def rise(
    query: Query, *, masks: int = 1000, grid: int | None = 8, keep: float = 0.5, seed: int = 0, target: str = "action"
) -> Arrays:
    """Petsiuk et al. (2018): random masks, averaged with the target under each as its weight."""
    aim, count = query.target(target), whole_number("masks", masks, 1, 10**6)
    coarse = None if grid is None else whole_number("grid", grid, 1, 256)
    chosen = Random(_grid(query), count, coarse, positive_number("keep", keep, 1), whole_number("seed", seed, 0, 2**63))
    total = np.zeros((len(query), *chosen.grid))
    for block, amounts in measured(query, aim.op, _blank(query), chosen, lambda _, after, s: aim.amount(after, s)):
        total += np.tensordot(amounts, 1 - block.weights, 1)
    return _arrays(query, total / (keep * count))


def _grid(query: Query) -> tuple[int, int]:
    rows, columns = (1, *query.grid)[-2:]
    return rows, columns


def _stride(stride: int | None, radius: float) -> int:
    return whole_number("stride", max(1, int(radius)) if stride is None and np.isreal(radius) else stride, 1, 4096)


def _arrays(query: Query, maps: np.ndarray) -> Arrays:
    return {"maps": np.ascontiguousarray(maps, np.float32).reshape(len(query), *query.grid)}


def _blank(query: Query) -> Tensor:
    return query.x.new_tensor(query.agent.blank)


def _blurred(query: Query, sigma: float) -> Tensor:
    """Each channel on its own. In double precision, flat areas come back unchanged and are skipped."""
    if query.x.ndim == 2:
        raise WhyrlError('Features have no neighbours to blur with. Use occlusion, or sarfa with fill="blank".')
    x, sigma = as_image(query.x), positive_number("sigma", sigma, MAX_RADIUS)
    down, across = (torch.from_numpy(gaussian(size, sigma)).to(x.device) for size in x.shape[2:])
    return (down @ x.double() @ across.T).float()
