"""Means with bootstrap intervals, for data that come in groups of alike cases."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.stats import rankdata

from whyrl.evaluation.similarity import correlation
from whyrl.objects.lists import members_of

RESAMPLES = 1000


def interval(statistic: Callable[[np.ndarray], float], groups: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of `statistic(indices)`, resampling whole groups."""
    names, numbers = np.unique(groups, return_inverse=True)
    members = members_of(numbers, len(names))
    if len(members) < 2:
        return None, None
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    low, high = np.nanpercentile([statistic(np.concatenate([members[i] for i in draw])) for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def summarise(episodes: Sequence[np.ndarray]) -> dict[str, float | int | None]:
    """The mean of a number for each state, which is NaN where it is undefined."""
    everything = np.concatenate(episodes)
    defined = np.isfinite(everything)
    values, counts = everything[defined], {"n": int(defined.sum()), "undefined": int((~defined).sum())}
    if not len(values):
        return {"mean": None, "low": None, "high": None, **counts}
    return {**_estimate(float(values.mean()), lambda chosen: values[chosen].mean(), _runs(episodes)[defined]), **counts}


def summarise_pairs(episodes: Sequence[np.ndarray]) -> dict[str, float | int | None]:
    """Spearman's correlation over all the pairs of all the states, `(states, pairs, 2)` with NaN for none."""
    everything = np.concatenate(episodes)
    defined = np.isfinite(everything).all(2)
    pairs, groups = everything[defined], _runs(episodes).repeat(defined.sum(1))

    def statistic(chosen: np.ndarray) -> float:
        first, second = rankdata(pairs[chosen], axis=0).T
        return float(correlation(first[None], second[None])[0])

    whole = statistic(np.arange(len(pairs))) if len(pairs) > 1 else np.nan
    if np.isnan(whole):
        return {"mean": None, "low": None, "high": None, "n": 0, "undefined": len(pairs)}
    return {**_estimate(whole, statistic, groups), "n": len(pairs), "undefined": 0}


def _estimate(whole: float, statistic: Callable[[np.ndarray], float], groups: np.ndarray) -> dict[str, float | None]:
    low, high = interval(statistic, groups)
    if low is None or high is None:
        return {"mean": whole, "low": None, "high": None}
    return {"mean": whole, "low": min(low, whole), "high": max(high, whole)}


def _runs(episodes: Sequence[np.ndarray]) -> np.ndarray:
    """Neighbouring states are alike, so runs of about the square root of an episode are resampled together."""
    sizes = [len(values) for values in episodes]
    return np.concatenate([n * 10**6 + np.arange(size) // max(1, round(size**0.5)) for n, size in enumerate(sizes)])
