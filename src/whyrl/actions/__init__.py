"""The kinds of action, one file each."""

from whyrl.actions.continuous import Continuous
from whyrl.actions.discrete import Discrete
from whyrl.actions.multi_discrete import MultiDiscrete
from whyrl.core.actions import Actions

KINDS: dict[str, type[Actions]] = {kind.kind: kind for kind in (Discrete, MultiDiscrete, Continuous)}
__all__ = ["KINDS", "Continuous", "Discrete", "MultiDiscrete"]
