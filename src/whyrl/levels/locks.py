"""Tiles that must not change."""

from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.levels.game import Cell, Size, size_text


def read_locks(given: Any, size: Size) -> np.ndarray:
    """A boolean array of that size from the user's, which may be None for no locks."""
    if given is None:
        return np.zeros(size, bool)
    needed = f"locks must be {size_text(size)} booleans, like the level, and true where a tile must not change"
    try:
        locks = np.array(given)
    except ValueError as error:
        raise WhyrlError(f"{needed}, but its rows differ in length.") from error
    if locks.shape != tuple(size):
        raise WhyrlError(f"{needed}, but its shape is {locks.shape}.")
    if locks.dtype.kind not in "biuf" or not np.isin(locks, (0, 1)).all():
        raise WhyrlError(f"{needed}, but it holds other values.")
    return locks.astype(bool)


def cells_of(marked: np.ndarray) -> list[Cell]:
    return [(row, column) for row, column in np.argwhere(marked).tolist()]
