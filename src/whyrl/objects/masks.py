"""Boolean pictures and their pieces."""

import cv2
import numpy as np


def grown(mask: np.ndarray, rows: int = 1, columns: int = 1) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * rows + 1, 2 * columns + 1), np.uint8)) > 0


def pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's piece, from 1, or 0 outside the mask, and each piece's top, left, bottom and right."""
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    left, top, width, height = sizes[1:, :4].astype(np.int64).T
    return labels.astype(np.int64), np.stack([top, left, top + height, left + width], 1)
