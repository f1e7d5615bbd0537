"""Video, written a frame at a time."""

from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from whyrl.show.colours import BACKGROUND

# OpenCV converts by BT.601's matrix to the limited range, from sRGB. Untagged, players guess by the video's size.
COLOUR_TAGS = {"colorspace": 6, "color_range": 1, "color_primaries": 1, "color_trc": 13}


def write_video(frames: Iterable[np.ndarray], path: Path, kind: str, fps: int) -> None:
    """`kind` is "mp4" (H.264, as browsers play it) or "gif"."""
    options = {"movflags": "+faststart"} if kind == "mp4" else {}
    with av.open(f"file:{path}", "w", kind, options=options) as container:
        if kind == "mp4":
            stream = container.add_stream("libx264", fps, {"preset": "superfast", "crf": "21"})
            for tag, value in COLOUR_TAGS.items():
                setattr(stream.codec_context, tag, value)
        else:
            stream = container.add_stream("gif", fps)
        for number, pixels in enumerate(frames):
            frame = _yuv(pixels) if kind == "mp4" else _indexed(pixels)
            if number == 0:
                codec = stream.codec_context
                codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, frame.format.name
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _yuv(pixels: np.ndarray) -> av.VideoFrame:
    even = cv2.copyMakeBorder(pixels, 0, len(pixels) % 2, 0, pixels.shape[1] % 2, cv2.BORDER_CONSTANT, value=BACKGROUND)
    return av.VideoFrame.from_ndarray(cv2.cvtColor(even, cv2.COLOR_RGB2YUV_I420), "yuv420p")  # type: ignore[arg-type]


def _indexed(pixels: np.ndarray) -> av.VideoFrame:
    image = Image.fromarray(pixels).quantize(256, Image.Quantize.FASTOCTREE)
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(image.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")
