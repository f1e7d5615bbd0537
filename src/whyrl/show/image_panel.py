"""A map over the screen."""

import cv2
import numpy as np

from whyrl.core.episode import Episode
from whyrl.show.drawing import Drawing, is_aligned, own_input
from whyrl.show.text import DIM, Span, strip

HEIGHT = 420
# The screen is dimmed and half drained of colour, or green relevance would vanish on grass.
MUTE = 0.62 * (0.45 * np.eye(3) + 0.55 * np.array([0.299, 0.587, 0.114]))


def backdrop(episode: Episode, step: int) -> np.ndarray:
    image = episode.screens[step] if episode.screens and is_aligned(episode) else own_input(episode, step)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def enlarge(image: np.ndarray) -> np.ndarray:
    zoom = min(HEIGHT / image.shape[0], 640 / image.shape[1])
    size = max(1, round(image.shape[1] * zoom)), max(1, round(image.shape[0] * zoom))
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)


def draw(drawing: Drawing, step: int) -> list[np.ndarray]:
    tracks, screen = drawing.tracks(step), enlarge(cv2.transform(backdrop(drawing.episode, step), MUTE))
    strengths = np.stack([layer.strength(tracks) for layer in drawing.layers], -1).astype(np.float32)
    light = (
        (strengths @ np.array([layer.colour for layer in drawing.layers], np.float32)).clip(max=255).astype(np.uint8)
    )
    through = cv2.cvtColor(
        (255 - 255 * np.maximum(strengths[..., 0], strengths[..., -1])).astype(np.uint8), cv2.COLOR_GRAY2RGB
    )
    glow, shade = (cv2.resize(part, screen.shape[1::-1], interpolation=cv2.INTER_LINEAR) for part in (light, through))
    shares = [f" {share:.0%}" for share in drawing.shares(tracks)] or ["", ""]
    legend: list[Span] = []
    for layer, share in zip(drawing.layers, shares, strict=False):
        legend += [(None, layer.colour), (layer.name + share, DIM)]
    if drawing.apart:
        red, green, blue = (min(255, a + b) for a, b in zip(*(layer.colour for layer in drawing.layers), strict=True))
        legend += [(None, (red, green, blue)), ("both", DIM)]
    return [cv2.add(cv2.multiply(screen, shade, scale=1 / 255), glow), strip(max(screen.shape[1], 300), 14, *legend)]
