"""Per-feature bars beside the rendered frame, and each feature's history."""

import cv2
import numpy as np
from PIL import Image, ImageDraw

from whyrl.show.drawing import AMBER, BLUE, Drawing
from whyrl.show.text import BACKGROUND, BRIGHT, DIM, font, stack, strip

MOST_FEATURES = 16
ROW, NAMES, BARS, HISTORY = 28, 116, 170, 150
TRACK = (44, 48, 61)


def shown_features(drawing: Drawing) -> np.ndarray:
    """All of them, or those that matter most over the episode."""
    return np.sort(np.argsort(-np.abs(drawing.explanation.maps[:1000]).sum(0), kind="stable")[:MOST_FEATURES])


def draw(drawing: Drawing, step: int) -> list[np.ndarray]:
    episode, features, scale = drawing.episode, shown_features(drawing), drawing.layers[0].scale
    names = drawing.sensor.regions().names
    past = (
        np.stack([drawing.tracks(t)[0][features] for t in range(max(0, step + 1 - HISTORY // 2), step + 1)], 1) / scale
    )
    past = (np.abs(past) if drawing.explanation.style == "size" else past).clip(-1, 1)
    image = Image.new("RGB", (NAMES + BARS + HISTORY + 20, max(ROW * len(features) + 22, 200)), BACKGROUND)
    pen, middle = ImageDraw.Draw(image), NAMES + BARS // 2
    pen.text((middle, 10), "now", DIM, font(12), anchor="mm")
    pen.text((NAMES + BARS + 12 + HISTORY // 2, 10), f"last {HISTORY // 2} steps", DIM, font(12), anchor="mm")
    for row, (feature, history) in enumerate(zip(features, past, strict=True)):
        y, now = 22 + row * ROW, history[-1] * BARS / 2
        pen.text((8, y + 11), names[feature], BRIGHT, font(14), anchor="lm")
        pen.rectangle((NAMES, y, NAMES + BARS, y + 21), TRACK)
        pen.rectangle(
            (middle + min(now, 0), y, middle + max(now, 0), y + 21), AMBER if now > 0 else BLUE if now < 0 else DIM
        )
        heat = TRACK + np.abs(history)[:, None] * (np.where(history[:, None] > 0, AMBER, BLUE) - TRACK)
        image.paste(
            Image.fromarray(np.tile(heat.repeat(2, 0).astype(np.uint8), (22, 1, 1))),
            (image.width - 8 - 2 * len(heat), y),
        )
    parts = [np.asarray(image)]
    if episode.screens:
        frame = episode.screens[step]
        parts.insert(
            0, cv2.resize(frame, (max(1, 240 * frame.shape[1] // frame.shape[0]), 240), interpolation=cv2.INTER_AREA)
        )
    legend = [span for layer in drawing.layers for span in ((None, layer.colour), (layer.name, DIM))]
    body = stack(parts, 1)
    return [body, strip(body.shape[1], 14, *legend)]
