"""The perturbation methods: which masks, which fill, and what is measured."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from whyrl.core.actions import log_softmax, softmax
from whyrl.core.errors import WhyrlError, positive_number, unknown, whole_number
from whyrl.core.sensor import sees_images
from whyrl.graph.ops import Op
from whyrl.methods.baselines import one_state
from whyrl.methods.perturbation.masks import Discs, Gaussians, Patches, Random, gaussian
from whyrl.methods.perturbation.run import Measure, Perturbation
from whyrl.methods.query import Arrays, Query, Sense
from whyrl.methods.target import RULED_OUT
from whyrl.sensors.tiles import tiles_sensor

MAX_RADIUS = 256
# For a sense, its masks and what they blend it towards.
Plan = Callable[[Sense], tuple[Patches | Discs, Tensor]]


def occlusion(
    query: Query, *, patch: int = 2, baseline: Any = None, target: str = "action", forbidden: Sequence[int] = ()
) -> Arrays:
    """Each pixel gets the drop in the target when its patch is blanked, or set to the mean of `baseline`.

    The `forbidden` actions count as masked.
    """
    explained, side = query.target(target), whole_number("patch", patch, 1, 4096)
    fills = one_state(query.request, baseline)

    def plan(sense: Sense) -> tuple[Patches, Tensor]:
        return Patches(_grid(sense), 1 if _single(query, sense) else side), fills[sense.name]

    def drop(before: np.ndarray, after: np.ndarray, states: slice) -> np.ndarray:
        amounts = explained.amount(np.concatenate([before, after], 1), states)
        return amounts[:, :1] - amounts[:, 1:]

    return _lattice_maps(query, explained.op, plan, drop)


def action_based(query: Query, *, target: str = "action") -> Arrays:
    """Tian and Liao, section 3.2: how far the action's probability moves when one tile is blanked."""
    tiles_sensor(query.player.sensors, "action-based", "occlusion")
    return {"maps": np.abs(occlusion(query, patch=1, target=target)["maps"])}


def blur(
    query: Query, *, radius: float = 5, stride: int | None = None, sigma: float = 3.0, target: str = "action"
) -> Arrays:
    """Greydanus et al. (2018): half the squared change in all outputs, or with `target="value"` in the critic,
    under a local blur. The stride defaults to the radius.
    """
    explained = query.target(target)

    def squared_change(before: np.ndarray, after: np.ndarray, states: slice) -> np.ndarray:
        if target in ("action", "q"):
            return np.square((before - after) * explained.aim.involved[states, None]).sum(2) / 2
        return np.square(explained.amount(before, states) - explained.amount(after, states)) / 2

    return _lattice_maps(query, explained.op, _blurring(query, radius, stride, sigma), squared_change)


def sarfa(
    query: Query, *, radius: float = 5, stride: int | None = None, sigma: float = 3.0, fill: str = "blur"
) -> Arrays:
    """Puri et al. (2020): the harmonic mean of the action's lost probability and of how little the rest moves.

    `fill="blur"` uses Greydanus's masks. `fill="blank"` uses hard black discs, as Huber, Limmer and
    André (2022) tuned it; radius 0 is one pixel.
    """
    if fill not in ("blur", "blank"):
        raise unknown("fill", fill, ("blur", "blank"))
    query.player.actions.check_rivals("sarfa", query.request.component)
    explained = query.target("advantage")

    def score(before: np.ndarray, after: np.ndarray, states: slice) -> np.ndarray:
        chosen, involved = explained.aim.weights[states, None] > 0, explained.aim.involved[states, None]
        before, after = (np.where(involved, y, RULED_OUT) for y in (before, after))
        dp = ((softmax(before) - softmax(after)) * chosen).sum(2).clip(min=0)
        log_q, log_q_after = (log_softmax(np.where(chosen, RULED_OUT, y)) for y in (before, after))
        k = 1 / (1 + (np.exp(log_q) * (log_q - log_q_after)).sum(2))
        return 2 * k * dp / (k + dp)

    plan = _blurring(query, radius, stride, sigma) if fill == "blur" else _blanking(query, radius, stride)
    return _lattice_maps(query, explained.op, plan, score)


def rise(
    query: Query, *, masks: int = 1000, grid: int | None = 8, keep: float = 0.5, seed: int = 0, target: str = "action"
) -> Arrays:
    """Petsiuk et al. (2018): random masks, averaged with the target under each as its weight."""
    explained, count = query.target(target), whole_number("masks", masks, 1, 10**6)
    coarse = None if grid is None else whole_number("grid", grid, 1, 256)
    keep, seed = positive_number("keep", keep, 1), whole_number("seed", seed, 0, 2**63)
    blanks = one_state(query.request, None)

    def maps(sense: Sense) -> np.ndarray:
        chosen = Random(_grid(sense), count, None if _single(query, sense) else coarse, keep, seed)
        perturbation = Perturbation(query, sense, explained.op, blanks[sense.name])
        total = np.zeros((len(query), *chosen.grid))
        for block, amounts in perturbation.blocks(chosen, lambda _, after, states: explained.amount(after, states)):
            total += np.tensordot(amounts, 1 - block.weights, 1)
        return _as_maps(total / (keep * count), sense)

    return query.maps(maps)


def _lattice_maps(query: Query, output: Op, plan: Plan, measure: Measure) -> Arrays:
    def maps(sense: Sense) -> np.ndarray:
        masks, fill = plan(sense)
        return _as_maps(masks.enlarge(Perturbation(query, sense, output, fill).scores(masks, measure)), sense)

    return query.maps(maps)


def _blanking(query: Query, radius: float, stride: int | None) -> Plan:
    if radius != 0:
        positive_number("radius", radius, MAX_RADIUS)
    step, blanks = _stride(stride, radius), one_state(query.request, None)

    def plan(sense: Sense) -> tuple[Discs, Tensor]:
        masks = Discs(_grid(sense), 1, 0) if _single(query, sense) else Discs(_grid(sense), step, radius)
        return masks, blanks[sense.name]

    return plan


def _blurring(query: Query, radius: float, stride: int | None, sigma: float) -> Plan:
    """Features have no neighbours to blur with, so beside an image they are blanked one by one."""
    if all(sense.x.ndim == 2 for sense in query.senses):
        raise WhyrlError("Features have no neighbours to blur with. Use occlusion or shapley.")
    radius, sigma = positive_number("radius", radius, MAX_RADIUS), positive_number("sigma", sigma, MAX_RADIUS)
    step = _stride(stride, radius)

    def plan(sense: Sense) -> tuple[Patches | Discs, Tensor]:
        if sense.x.ndim == 2:
            return _blanking(query, 0, 1)(sense)
        return Gaussians(_grid(sense), step, radius), _blurred(sense.x, sigma)

    return plan


def _blurred(x: Tensor, sigma: float) -> Tensor:
    """Each channel on its own. In double precision, flat areas come back unchanged and are skipped."""
    down, across = (torch.from_numpy(gaussian(size, sigma)).to(x.device) for size in x.shape[2:])
    return (down @ x.double() @ across.T).float()


def _single(query: Query, sense: Sense) -> bool:
    """Beside an image, sizes are meant for the image, and features and cells are hidden one at a time."""
    return not sense.sensor.fine_grained and sees_images(query.player.sensors)


def _grid(sense: Sense) -> tuple[int, int]:
    rows, columns = (1, *sense.sensor.map_shape)[-2:]
    return rows, columns


def _stride(stride: int | None, radius: float) -> int:
    return max(1, int(radius)) if stride is None else whole_number("stride", stride, 1, 4096)


def _as_maps(values: np.ndarray, sense: Sense) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32).reshape(len(values), *sense.sensor.map_shape)
