"""Means with bootstrap intervals, for data that come in groups of alike cases."""

from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 1000


def interval(statistic: Callable[[np.ndarray], float], groups: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of `statistic(indices)`, resampling whole groups."""
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    if len(members) < 2:
        return None, None
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    low, high = np.nanpercentile([statistic(np.concatenate([members[i] for i in draw])) for draw in draws], [2.5, 97.5])
    return float(low), float(high)


def summarise(episodes: Sequence[np.ndarray]) -> dict[str, float | int | None]:
    """Neighbouring states are alike, so runs of about the square root of an episode are resampled together."""
    runs = [
        number * 10**6 + np.arange(len(values)) // max(1, round(len(values) ** 0.5))
        for number, values in enumerate(episodes)
    ]
    everything = np.concatenate(episodes)
    defined = np.isfinite(everything)
    values, groups = everything[defined], np.concatenate(runs)[defined]
    mean = float(values.mean()) if len(values) else None
    low, high = interval(lambda chosen: values[chosen].mean(), groups)
    if mean is not None and low is not None and high is not None:
        low, high = min(low, mean), max(high, mean)
    return {"mean": mean, "low": low, "high": high, "n": len(values), "undefined": int((~defined).sum())}
