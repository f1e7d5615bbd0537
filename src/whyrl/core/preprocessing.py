"""How an emulator's screens become an agent's input. Stored with the agent and the episode."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from whyrl.core.errors import WhyrlError, unknown, whole_number

SIZE = 84
Pipeline = Literal["grey-resize", "resize-grey", "emulator-grey", "emulator-bilinear"]


@dataclass(frozen=True)
class Preprocessing:
    """The defaults are the standard of Mnih et al. (2015), as most PyTorch projects write it.

    pipeline: "grey-resize" and "resize-grey" use OpenCV's grey and area resize, in that order, on
        the maximum of the last two screens. "emulator-grey" starts from the emulator's own grey.
        "emulator-bilinear" does too, resizes bilinearly, and takes the maximum last.
    start_actions: played after a reset, in games whose action 1 is FIRE.
    zero_start: the stack starts as black frames, not as copies of the first one.
    every_life: where there are start_actions, a lost life counts as a reset, as in the usual training wrappers.
    full_actions: all 18 actions, and not only those that the game uses.
    gap: frames between the two screens whose maximum is taken. Above 1 if the emulator skipped frames by itself.
    """

    pipeline: Pipeline = "grey-resize"
    skip: int = 4
    stack: int = 4
    max_noops: int = 30
    start_actions: tuple[int, ...] = (1,)
    zero_start: bool = False
    sticky: float = 0.0
    every_life: bool = True
    full_actions: bool = False
    gap: int = 1

    def __post_init__(self) -> None:
        if self.pipeline not in get_args(Pipeline):
            raise unknown("pipeline", self.pipeline, get_args(Pipeline))
        whole_number("skip", self.skip, 1, 60)
        whole_number("gap", self.gap, 1, max(1, self.skip - 1))
        whole_number("stack", self.stack, 1, 32)
        whole_number("max_noops", self.max_noops, 0, 1000)
        if not isinstance(self.sticky, Real) or not 0 <= self.sticky < 1:
            raise WhyrlError(f"sticky is the chance that an action is repeated, from 0 to 1, not {self.sticky!r}.")
        object.__setattr__(self, "start_actions", tuple(self.start_actions))
