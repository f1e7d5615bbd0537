"""The frames of a video: every step, or a clip for each key moment, over a timeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from whyrl.core.hindsight import Loss, clip
from whyrl.show import pictures
from whyrl.show.colours import ACCENT, BAD, BRIGHT, DIM, GOLD, GOOD, WELL
from whyrl.show.marks import enlarged, outlined
from whyrl.show.story import Moment, Story, futures, its_reason, told
from whyrl.show.text import MARGIN, blank, stack, strip, wrapped

TIMELINE = 22  # Pixels.
MOST_LINES = 3  # Of each sentence above two futures.
MARK_COLOURS = {"random": DIM, "life": BAD, "end": BRIGHT}


@dataclass(frozen=True)
class Clip:
    steps: Sequence[int]
    loss: Loss | None = None  # From its last chance on, both futures are shown.


def clips_of(story: Story, moments: Sequence[Moment]) -> list[Clip]:
    """A mistake's clip runs on until both futures have played out."""
    losses = {loss.step: loss for loss in story.losses}
    clips = []
    for moment in moments:
        steps, loss = clip(moment.step, len(story)), losses.get(moment.step)
        clips.append(Clip(range(steps.start, story.steps_of(loss).stop), loss) if loss else Clip(steps))
    return clips


def length_of(clips: Sequence[Clip], pause: int) -> int:
    holds = sum(each.loss is not None for each in clips)
    return sum(len(each.steps) for each in clips) + pause * (len(clips) - 1 + 2 * holds)


def frames(story: Story, clips: Sequence[Clip], pause: int) -> Iterator[np.ndarray]:
    """With `pause` frames of black between clips. A last chance stays twice as long, to be read."""
    height, width, _ = pictures.picture(story, 0, totals=True).shape
    track = _track(story, width)
    for number, each in enumerate(clips):
        if number:
            yield from [np.zeros((height + TIMELINE, width, 3), np.uint8)] * pause
        for step in each.steps:
            loss = each.loss
            if loss and step in story.steps_of(loss):
                body = _both_futures(story, step, loss, height, width)
            else:
                body = pictures.picture(story, step, totals=True)
            frame = np.vstack([body, _with_cursor(track, step, len(story))])
            yield from [frame] * (1 + 2 * pause if loss and step == loss.step else 1)


def _both_futures(story: Story, step: int, loss: Loss, height: int, width: int) -> np.ndarray:
    """Without frames of the other future, the usual picture stands under the loss's sentence."""
    size, said = 16 if width >= 600 else 12, [pictures.facts(story, step, width)]
    for text, colour in ((told(loss), BRIGHT), (its_reason(loss), DIM)):
        said += [strip(width, size, (line, colour)) for line in wrapped(text, size, width)[:MOST_LINES]]
    top = stack(said, 0)
    screen, other, room = story.screen(step), story.other_screen(step, loss), height - len(top) - MARGIN
    if screen is None or other is None:
        body = enlarged(pictures.picture(story, step, totals=True), room, width)
    else:
        half = (width - pictures.GAP) // 2
        left, right = (enlarged(each, room - 52, half) for each in (screen, other))
        left = outlined(left, story.outlines(step) if step == loss.step else [])
        sides = zip(("What happened", "What would have"), (BAD, GOOD), futures(loss), (left, right), strict=True)
        wide = min(half, max(left.shape[1], 200))
        titled = [
            stack([strip(wide, 16, (title, colour)), strip(wide, 13, (action, DIM)), pixels], 0)
            for title, colour, action, pixels in sides
        ]
        body = stack(titled, 1, pictures.GAP)
    frame, left_edge = blank(height, width), (width - body.shape[1]) // 2
    frame[: len(top)] = top
    frame[len(top) : len(top) + len(body), left_edge : left_edge + body.shape[1]] = body
    return frame


def _x(step: int, count: int, width: int) -> int:
    return MARGIN + round((width - 2 * MARGIN) * step / max(1, count - 1))


def _track(story: Story, width: int) -> np.ndarray:
    track = cv2.line(blank(TIMELINE, width), (MARGIN, 11), (width - MARGIN, 11), WELL, 3)
    for kind, colour in MARK_COLOURS.items():
        reach = 2 if kind == "random" else 6
        for x in (_x(step, len(story), width) for step in story.marks[kind]):
            cv2.line(track, (x, 11 - reach), (x, 11 + reach), colour, 2)
    for loss in story.losses:
        if loss.step is not None:
            cv2.circle(track, (_x(loss.step, len(story), width), 11), 3, GOLD, -1, cv2.LINE_AA)
    return track


def _with_cursor(track: np.ndarray, step: int, count: int) -> np.ndarray:
    return cv2.circle(track.copy(), (_x(step, count, track.shape[1]), 11), 5, ACCENT, -1, cv2.LINE_AA)
