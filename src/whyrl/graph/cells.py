"""Any value as rows and columns of channels, which is the order that the kernels read."""

from math import prod
from typing import NamedTuple

import numpy as np
from torch import Tensor


class Window(NamedTuple):
    """Which places of its input one place of an output reads."""

    height: int = 1
    width: int = 1
    sy: int = 1  # The stride.
    sx: int = 1
    top: int = 0  # The padding.
    left: int = 0


def cells(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Any value's shape as (rows, columns, channels)."""
    return (shape[1], shape[2], shape[0]) if len(shape) == 3 else (1, 1, prod(shape))


def to_cells(x: Tensor) -> Tensor:
    """A batch as `(N, rows, columns, channels)`."""
    return x.permute(0, 2, 3, 1) if x.ndim == 4 else x.reshape(len(x), 1, 1, -1)


def from_cells(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x.view(-1, *cells(shape)).permute(0, 3, 1, 2) if len(shape) == 3 else x.view(-1, *shape)


def flat_cells(x: np.ndarray) -> np.ndarray:
    """A batch as contiguous `(N, rows * columns * channels)`."""
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1) if x.ndim == 4 else x).reshape(len(x), -1)
