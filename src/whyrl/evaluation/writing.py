"""What the reports of `evaluate` and `audit` share: a table as text, and their three kinds of file."""

import csv
import json
from collections.abc import Callable, Sequence
from typing import Any

from whyrl.core.files import PathLike, atomic, check_output

SUFFIXES = (".html", ".csv", ".json")
Row = dict[str, Any]


def number(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def aligned(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def save_report(path: PathLike, columns: Sequence[str], data: dict[str, Any], page: Callable[[], str]) -> None:
    """JSON gets all the `data`, and CSV those `columns` of its "rows"."""
    suffix = check_output(path, SUFFIXES)
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if suffix == ".csv":
            lines = ([_inert(row[column]) for column in columns] for row in data["rows"])
            csv.writer(file).writerows([columns, *lines])
        elif suffix == ".json":
            json.dump(data, file, indent=1, allow_nan=False)
        else:
            file.write(page())


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
