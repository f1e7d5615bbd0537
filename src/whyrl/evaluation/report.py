"""The result of an evaluation, as CSV, JSON or a page."""

import csv
import json
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, check_output
from whyrl.evaluation.statistics import summarise, summarise_pairs

VERSION = 1
SUFFIXES = (".html", ".csv", ".json")
COLUMNS = ("agent", "method", "metric", "mean", "low", "high", "n")


@dataclass
class Report:
    """Each row has the COLUMNS, the number of `undefined` states and, for some metrics, a mean `curve`."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    examples: dict[str, dict[str, Explanation]] = field(default_factory=dict, repr=False)

    def add(self, agent: str, method: str, metric: str, episodes: list[np.ndarray]) -> None:
        """Each state has a number, a curve whose defined points are averaged, or pairs that are correlated."""
        row: dict[str, Any] = {"agent": agent, "method": method, "metric": metric}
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
        lines = [COLUMNS, *(tuple(number(row[column]) for column in COLUMNS) for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def save(self, path: PathLike) -> None:
        suffix = check_output(path, SUFFIXES)
        with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            if suffix == ".csv":
                csv.writer(file).writerows(
                    [COLUMNS, *([inert(row[column]) for column in COLUMNS] for row in self.rows)]
                )
            elif suffix == ".json":
                json.dump(
                    {"format": "whyrl-report", "version": VERSION, "rows": self.rows}, file, indent=1, allow_nan=False
                )
            else:
                from whyrl.evaluation.page import page

                file.write(page(self))


def number(value: Any) -> str:
    return "-" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
