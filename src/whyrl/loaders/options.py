"""What the user gave to `load`, for the formats that cannot be read rightly without it."""

from dataclasses import dataclass
from typing import Any

from whyrl.actions import Continuous
from whyrl.core.preprocessing import Preprocessing
from whyrl.environments.making import opened
from whyrl.environments.spaces import actions_of
from whyrl.graph.reading import Declared
from whyrl.sensors.spatial import Layout


@dataclass(frozen=True)
class Options:
    model: Any = None
    scale: float | None = None
    normalization: Any = None
    env: Any = None
    layout: Layout | None = None
    preprocessing: Preprocessing | None = None
    outputs: Declared | None = None

    def continuous_actions(self, size: int) -> Continuous | None:
        """Those of the environment, for a file that does not hold their bounds."""
        if self.env is None:
            return None
        with opened(self.env, self.preprocessing or Preprocessing()) as env:
            actions = actions_of(env)
        return actions if isinstance(actions, Continuous) and actions.size == size else None
