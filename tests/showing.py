"""Explanations with known contents, for the tests of pictures and pages."""

from dataclasses import replace

import numpy as np

from whyrl.core.frames import colour_frames
from whyrl.core.hindsight import Loss, with_hindsight
from whyrl.core.reason import Part, Reason
from whyrl.show.panels import panels_for
from whyrl.show.story import Story

MAGENTA = colour_frames([np.full((210, 160, 3), (255, 0, 255), np.uint8)] * 12)
LOSS = Loss("life", 36, 7, 30, 2, 3, action_text="RIGHT", instead_text="LEFT", frames=MAGENTA)


def story_of(*results):
    return Story(panels_for(results))


def with_spots(result, sign=1):
    """One square of value, and one of advantage that is a hundred times weaker."""
    value, advantage = np.zeros((2, *result.maps.shape), np.float32)
    value[:, 21:28, 42:49], advantage[:, 63:70, 21:28] = sign, sign / 100
    return replace(result, arrays={**result.arrays, "value": value, "advantage": advantage})


def with_a_mistake(result):
    """A life is lost at step 36, and the other future is all magenta."""
    episode = result.episode.changed(lives=np.where(np.arange(len(result)) > LOSS.lost_at, 2, 3))
    return replace(result, episode=with_hindsight(episode, [LOSS], [LOSS.step]))


def with_reasons(result):
    part = Part("the red car", 1.0, {"screen": [100, 40, 120, 60]})
    reasons = [Reason(f"Reason {step}.", [part], 0, {"car": 3.0, "road": -1.0}) for step in range(len(result))]
    return replace(result, reasons=reasons)
