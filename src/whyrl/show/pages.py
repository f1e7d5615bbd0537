"""What the viewer and the studio share: their files, and how data gets into a page as data."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whyrl.levels.art import AGENT, sprites
from whyrl.levels.games import game_named
from whyrl.show.drawing import GAMMA, RAMPS
from whyrl.show.level_panel import FAINTEST, SUGGESTIONS

STATIC = Path(__file__).with_name("static")
LOOK = {"gamma": GAMMA, "ramps": RAMPS, "faintest": FAINTEST, "suggestions": SUGGESTIONS, "agent": AGENT}


def asset(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def as_script(value: Any) -> str:
    """JSON that cannot close the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist()).replace("<", "\\u003c")


def png_url(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return data_url(file.getvalue())


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def tile_art(game: str) -> dict[str, Any]:
    return {"names": game_named(game).words, "sheet": png_url(np.hstack(list(sprites(game, 128))))}
