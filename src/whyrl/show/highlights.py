"""An episode's key moments, by HIGHLIGHTS-DIV as Huber, Weitz, André and Amir (2021) use it."""

from collections.abc import Sequence

import numpy as np

from whyrl.core.hindsight import CONTEXT, clip

GAP = 10  # Steps between two clips.
SAMPLE = 1000


def key_moments(outputs: np.ndarray, states: np.ndarray, count: int = 5) -> list[int]:
    """The steps where the best action stands furthest above the next, in time order."""
    return diverse(gaps(outputs), states, count)


def gaps(outputs: np.ndarray) -> np.ndarray:
    """Between the best two outputs of each step. One that is masked is -inf, and a forced move has no gap."""
    ranked = np.sort(outputs, 1)
    return np.nan_to_num(ranked[:, -1] - ranked[:, -min(2, outputs.shape[1])], posinf=0)


def diverse(importance: np.ndarray, states: np.ndarray, count: int, given: Sequence[int] = ()) -> list[int]:
    """The most important steps, kept apart in time and in looks, from each other and from those that are given."""
    flat = states.reshape(len(states), -1)
    sample = flat[np.random.default_rng(0).permutation(len(flat))[:SAMPLE]]
    threshold = np.percentile(_distances(sample)[np.triu_indices(len(sample), 1)], 3) if len(flat) > 1 else 0
    chosen = list(given)
    for step in np.argsort(-importance, kind="stable").tolist():
        if all(abs(step - other) >= CONTEXT + GAP for other in chosen):
            shown = (flat[clip(other, len(flat))].astype(np.float32) for other in chosen)
            if all(np.linalg.norm(frames - flat[step], axis=1).min() > threshold for frames in shown):
                chosen.append(step)
        if len(chosen) == count:
            break
    return sorted(chosen)


def _distances(points: np.ndarray) -> np.ndarray:
    products = np.zeros((len(points),) * 2)
    for start in range(0, points.shape[1], 2048):
        part = points[:, start : start + 2048]
        part = part.compress(part.min(0) != part.max(0), axis=1).astype(np.float32)
        part -= part.mean(0)
        products += part @ part.T
    squares = products.diagonal()
    return np.sqrt((squares[:, None] + squares - 2 * products).clip(min=0))
