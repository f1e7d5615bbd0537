"""The one error that users can cause, and helpers for its common messages."""

import difflib
import importlib
from collections.abc import Iterable
from numbers import Real
from types import ModuleType


class WhyrlError(Exception):
    """Says what arrived, what was needed and what to do next. The command exits 2 on it."""


def unknown(kind: str, name: object, known: Iterable[str]) -> WhyrlError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    lowered = {each.lower(): each for each in names}
    near = difflib.get_close_matches(str(name).lower()[:100], lowered, n=1)
    hint = f" Did you mean {lowered[near[0]]!r}?" if near else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 30 else ""
    return WhyrlError(f"Unknown {kind} {name!r}.{hint}{listing}")


def require(module: str, extra: str) -> ModuleType:
    """Import a library that comes with one of whyrl's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise WhyrlError(
            f"This needs {module.split('.')[0]}, which is not installed. "
            f'In your clone of whyrl, run: pip install ".[{extra}]"'
        ) from error


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, provided that it is one from `low` to `high`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value.__index__() <= high:
        raise WhyrlError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value.__index__())


def positive_number(name: str, value: object, high: float = 1e30) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= high:
        raise WhyrlError(f"{name} must be a number above 0{f' and at most {high:g}' * (high < 1e30)}, not {value!r}.")
    return float(value)
