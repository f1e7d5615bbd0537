"""What playing an episode again showed. It is kept among the episode's extras, so it is cut and stored with it."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.frames import Frames
from whyrl.core.phrases import listed
from whyrl.core.reason import Reason

MOVES = "moves"  # `(N, actions)`: equal numbers in a row are the same move, and -1 was not worked out.
LOSSES = "losses"  # JSON at each step that a loss followed.
RANKS = "moment ranks"  # 1 at the first key moment, 2 at the next, and 0 elsewhere.
CONTEXT = 10  # Steps shown on each side of a key moment.
Kind = Literal["life", "point", "game"]
LOST = {"life": "It lost a life", "point": "It lost a point", "game": "It failed"}


@dataclass(frozen=True)
class Loss:
    """A life, a point or a game that was lost after the action at `lost_at`. `str(loss)` tells of it.

    If it could have been avoided, `step` was the last chance, and `what_if(agent, episode, step, instead, hold=hold)`
    avoids it. Otherwise `step` is None.
    """

    kind: Kind
    lost_at: int
    searched: int  # How many steps, up to `lost_at`, other actions were tried at.
    step: int | None = None
    action: Any = None
    instead: Any = None
    hold: int = 1
    action_text: str = field(default="", repr=False)  # Such as "went left",
    instead_text: str = field(default="", repr=False)  # and "go right".
    random: bool = field(default=False, repr=False)  # The action was not the agent's own choice.
    reason: Reason | None = field(default=None, repr=False)  # For the action.
    frames: Frames | None = field(default=None, repr=False, compare=False)  # Of the other future, from `step` on.

    def __str__(self) -> str:
        if self.step is None:
            lost = "Its game ended with no sign of success" if self.kind == "game" else LOST[self.kind]
            return f"{lost} at step {self.lost_at}. {self._search}"
        held = f" for {self.hold} steps" if self.hold > 1 else ""
        return (
            f"{LOST[self.kind]} at step {self.lost_at}. Step {self.step} was the last chance. {self._deed}. "
            f"If it were to {self.instead_text}{held}, it would escape."
        )

    @property
    def _search(self) -> str:
        if not self.searched:
            return "The environment is too slow to try other actions in the time allowed."
        span = f"any of the {self.searched} steps up to it" if self.searched > 1 else "that step"
        return f"No other action that was tried at {span} avoids that."

    @property
    def _deed(self) -> str:
        """It names a reason's parts only if they decide this action. A forecast's `instead` tells of a later change."""
        if self.random:
            return f"By a random move it {self.action_text}"
        if self.reason is None or isinstance(self.reason.instead, str | None):
            return f"It {self.action_text}"
        return f"It {self.action_text}, because of {listed([part.name for part in self.reason.parts])}"


def clip(step: int, length: int) -> range:
    return range(max(0, step - CONTEXT), min(length, step + CONTEXT + 1))


def with_hindsight(episode: Episode, losses: Iterable[Loss], moments: Sequence[int]) -> Episode:
    """`moments` are steps, the most important first."""
    texts, ranks = [b""] * len(episode), np.zeros(len(episode), np.int32)
    for loss in losses:
        texts[loss.lost_at] = _packed(loss)
    ranks[list(moments)] = range(1, len(moments) + 1)
    return episode.changed(extras={**episode.extras, LOSSES: texts, RANKS: ranks})


def losses_of(episode: Episode) -> list[Loss]:
    """In time order. A loss whose last chance was cut off is left out."""
    losses = (_unpacked(text, step) for step, text in enumerate(episode.extras.get(LOSSES, ())) if text)
    return [loss for loss in losses if loss.step is None or loss.step >= 0]


def moments_of(episode: Episode, count: int) -> list[int] | None:
    """Up to `count` key moments, in time order. None if the episode has none, as when it was never played again."""
    ranks = episode.extras.get(RANKS)
    if ranks is None or not ranks.any():
        return None
    return sorted(sorted(np.flatnonzero(ranks).tolist(), key=ranks.__getitem__)[:count])


def _packed(loss: Loss) -> bytes:
    """Steps count from the loss, so that they hold in any slice."""
    moved = replace(loss, lost_at=0, step=None if loss.step is None else loss.step - loss.lost_at)
    frames = loss.frames and [loss.frames.shape, [b64encode(frame).decode() for frame in loss.frames.packed]]
    plain = vars(moved) | {"reason": loss.reason and loss.reason.settings(), "frames": frames}
    return json.dumps(plain, default=lambda array: array.tolist()).encode()


def _unpacked(text: bytes, lost_at: int) -> Loss:
    try:
        loss = Loss(**(plain := json.loads(text)))
        shape, frames = plain["frames"] or ((), [])
        return replace(
            loss,
            lost_at=lost_at,
            step=None if loss.step is None else lost_at + loss.step,
            reason=plain["reason"] and Reason.restored(plain["reason"]),
            frames=Frames(tuple(shape), [*map(b64decode, frames)]) if frames else None,
        )
    except (ValueError, TypeError, KeyError) as error:
        raise WhyrlError("The episode's record of its losses is damaged. Explain it again.") from error
