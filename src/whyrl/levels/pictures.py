"""A designer's pictures for tiles. A game carries each as a small PNG in a data URL."""

import base64
import io
from pathlib import Path

from PIL import Image

from whyrl.core.errors import WhyrlError
from whyrl.core.files import reading

PNG_URL = "data:image/png;base64,"
MAX_BYTES, MAX_SIDE = 16 * 2**20, 4096  # Of a file.
SIDE = 128  # Larger pictures are shrunk to this.


def embedded(path: Path) -> str:
    with reading(path, "an image", MAX_BYTES) as file, Image.open(file) as source:
        image = _pixels(source, MAX_SIDE)
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
    png = io.BytesIO()
    Image.frombytes("RGBA", image.size, image.tobytes()).save(png, "png")  # Without the file's metadata.
    return PNG_URL + base64.b64encode(png.getvalue()).decode()


def opened(url: str) -> Image.Image:
    try:
        png = base64.b64decode(url.removeprefix(PNG_URL), validate=True)
        return _pixels(Image.open(io.BytesIO(png), formats=["PNG"]), 4 * SIDE)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise WhyrlError("it is not a whole PNG.") from error


def _pixels(image: Image.Image, most: int) -> Image.Image:
    """Only its header has been read so far."""
    if max(image.size) > most:
        raise WhyrlError(f"it is {image.width}x{image.height} pixels, over the limit of {most}x{most}. Shrink it.")
    return image.convert("RGBA")
