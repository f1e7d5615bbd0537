"""A *table* is a structured array, whose rows kernels fill in. NumPy copies one field by field, so these move bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Row = Any  # Of a table, whose fields a kernel reads as attributes.
BOX = [(name, np.int32) for name in ("top", "left", "bottom", "right")]  # Right and bottom are exclusive.


def first_rows(table: np.ndarray, count: int) -> np.ndarray:
    """A copy, so that the room after them is let go."""
    return table[:count].view(np.uint8).copy().view(table.dtype)


def joined(tables: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([table.view(np.uint8) for table in tables]).view(tables[0].dtype)
