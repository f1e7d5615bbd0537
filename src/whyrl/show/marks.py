"""Pictures at the size at which they are shown, with outlines round the things that a reason names."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.reason import Part
from whyrl.show.colours import WHITE

HEIGHT, WIDTH = 420, 560
ROOM = 4  # Pixels between a thing and its outline.
Box = tuple[float, float, float, float]  # Top, left, bottom and right, as shares of a picture.


def enlarged(image: np.ndarray, height: int = HEIGHT, width: int = WIDTH) -> np.ndarray:
    """As large as fits."""
    zoom = min(height / image.shape[0], width / image.shape[1])
    size = max(1, round(image.shape[1] * zoom)), max(1, round(image.shape[0] * zoom))
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT if zoom >= 1.5 else cv2.INTER_AREA)


def screen_box(part: Part, episode: Episode) -> Box | None:
    if "screen" not in part.where or not episode.screens:
        return None
    (top, left, bottom, right), (rows, columns) = part.where["screen"], episode.screens.shape[:2]
    return top / rows, left / columns, bottom / rows, right / columns


def outlined(picture: np.ndarray, boxes: Sequence[Box], room: int = ROOM) -> np.ndarray:
    """White on black, which shows on any ground. The picture is changed in place."""
    rows, columns = picture.shape[:2]
    for colour, width in (((0, 0, 0), 4), (WHITE, 2)):
        for top, left, bottom, right in boxes:
            start = round(left * columns) - room, round(top * rows) - room
            end = round(right * columns) + room - 1, round(bottom * rows) + room - 1
            cv2.rectangle(picture, start, end, colour, width)
    return picture


def plot_outlines(ax: Any, boxes: Sequence[Box], extent: Sequence[float]) -> None:
    """`extent` is an image's, as `imshow` has it."""
    for top, left, bottom, right in boxes:
        xs = np.interp([left, right, right, left], (0, 1), extent[:2])
        ys = np.interp([top, top, bottom, bottom], (0, 1), (extent[3], extent[2]))
        for colour, width in (("black", 2.2), ("white", 1.0)):
            ax.fill(xs, ys, fill=False, edgecolor=colour, linewidth=width, zorder=3)
