"""Watch a Stable-Baselines3 agent's reasons form, in TensorBoard."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, require, whole_number
from whyrl.core.explanation import Explanation
from whyrl.methods.explaining import explain
from whyrl.show.colours import palette_named
from whyrl.show.panels import panels_for
from whyrl.show.pictures import picture
from whyrl.show.story import Story

require("stable_baselines3", "train")
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from stable_baselines3.common.logger import TensorBoardOutputFormat  # noqa: E402

MOST_STATES = 10_000
MOST_SHOWN = 64


class ExplainCallback(BaseCallback):
    """Explains the same states again and again as `model.learn(callback=...)` goes, and leaves the training as it is.

    states: an `Episode`, or a batch of observations as the environment gives them, before any `VecNormalize`.
        The action explained is the one that the agent likes best at the time.
    method: as for `explain`, which also gets the other options.
    every: steps of training between two explanations. One is also made at the start, and one at the end.
    shown: how many of the states, spread evenly, get a picture, under the tags `whyrl METHOD/state N`.
        From a method with reasons, each kind of part's share over all the states is a curve under `whyrl METHOD/`.
    """

    def __init__(
        self,
        states: Any,
        method: str | Callable[..., Any] | None = None,
        *,
        every: int = 10_000,
        shown: int = 4,
        palette: str = "paper",
        **options: Any,
    ) -> None:
        super().__init__()
        self.states = (states if isinstance(states, Episode) else Episode(states)).unplayed()
        whole_number("The number of states", len(self.states), 1, MOST_STATES)
        self.method, self.options, self.palette = method, options, palette_named(palette)
        self.every = whole_number("every", every, 1, 10**12)
        self.shown = whole_number("shown", shown, 1, MOST_SHOWN)
        self.written_at = 0

    def _on_training_start(self) -> None:
        self._write()  # So a method that cannot work says so now, and not hours into the training.

    def _on_step(self) -> bool:
        if self.model.num_timesteps >= self.written_at + self.every:
            self._write()
        return True

    def _on_training_end(self) -> None:
        self._write()  # The last update comes after the last step.

    def _write(self) -> None:
        writer, self.written_at = self._writer(), self.model.num_timesteps
        with _random_numbers_kept():
            result = explain(self.model, self.states, self.method, **self.options)
        story, group = Story(panels_for([result], self.palette)), f"whyrl {result.label}"
        for step in story.spread(self.shown):
            writer.add_image(f"{group}/state {step}", picture(story, step), self.written_at, dataformats="HWC")
        for kind, share in _shares(result).items():
            writer.add_scalar(f"{group}/{kind}", share, self.written_at)
        writer.flush()

    def _writer(self) -> Any:
        """Going through the logger instead would move or add the training's own rows."""
        for output in self.logger.output_formats:
            if isinstance(output, TensorBoardOutputFormat):
                return output.writer
        raise WhyrlError(
            "The model writes no TensorBoard log, and ExplainCallback needs one. "
            'Make it with tensorboard_log="logs", or give its logger the format "tensorboard".'
        )


def _shares(result: Explanation) -> dict[str, float]:
    totals = result.totals if result.reasons else {}
    whole = sum(totals.values()) or 1
    return {kind: total / whole for kind, total in totals.items()}


@contextmanager
def _random_numbers_kept() -> Iterator[None]:
    """Training draws from the global generators, and so may a user's network or method."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
