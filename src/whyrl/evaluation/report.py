"""The result of an evaluation, as CSV, JSON or a page."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike
from whyrl.evaluation.statistics import summarise, summarise_pairs
from whyrl.evaluation.writing import Row, aligned, number, save_report

VERSION = 1
COLUMNS = ("agent", "method", "metric", "mean", "low", "high", "n")


@dataclass
class Report:
    """Each row has the COLUMNS, the number of `undefined` states and, for some metrics, a mean `curve`."""

    rows: list[Row] = field(default_factory=list)
    examples: dict[str, dict[str, Explanation]] = field(default_factory=dict, repr=False)

    def add(self, agent: str, method: str, metric: str, episodes: list[np.ndarray]) -> None:
        """Each state has a number, a curve whose defined points are averaged, or pairs that are correlated."""
        row: Row = {"agent": agent, "method": method, "metric": metric}
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if episodes[0].ndim == 1:
                row |= summarise(episodes)
            elif episodes[0].ndim == 3:
                row |= summarise_pairs(episodes)
            else:
                row |= summarise([np.nanmean(curves, 1) for curves in episodes])
                row["curve"] = [None if np.isnan(y) else y for y in np.nanmean(np.concatenate(episodes), 0).tolist()]
        if metric == "time":  # It is taken for many maps at once, so states tell nothing of its spread.
            row |= {"low": None, "high": None}
        self.rows.append(row)

    def __str__(self) -> str:
        return aligned([COLUMNS, *([number(row[column]) for column in COLUMNS] for row in self.rows)])

    def save(self, path: PathLike) -> None:
        """Write `.html`, `.csv` or `.json`."""
        save_report(path, COLUMNS, {"format": "whyrl-report", "version": VERSION, "rows": self.rows}, self._page)

    def _page(self) -> str:
        from whyrl.evaluation.page import page  # Matplotlib is slow to import.

        return page(self.rows, self.examples)
