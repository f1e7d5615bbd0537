"""What the user gave to `load`, for the formats that cannot be read rightly without it."""

from dataclasses import dataclass
from typing import Any

from whyrl.core.preprocessing import Preprocessing
from whyrl.sensors.spatial import Layout


@dataclass(frozen=True)
class Options:
    model: Any = None
    scale: float | None = None
    normalization: Any = None
    env: Any = None
    layout: Layout | None = None
    preprocessing: Preprocessing | None = None
