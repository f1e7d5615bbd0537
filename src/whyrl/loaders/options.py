"""What the user gave to `load`, for the formats that cannot be read rightly without it."""

from dataclasses import dataclass
from typing import Any

from torch import nn


@dataclass(frozen=True)
class Options:
    model: nn.Module | None = None
    scale: float | None = None
    normalization: Any = None
