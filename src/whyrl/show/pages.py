"""What the viewer, the studio and the reports share: their files, and how data gets into a page as data."""

import base64
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whyrl.levels.art import AGENT, sprites
from whyrl.levels.games import game_named
from whyrl.show.colours import GAMMA, RAMPS

STATIC = Path(__file__).with_name("static")
FAINTEST = 0.12  # On a level, weaker tiles get no box.
SUGGESTIONS = 3  # The strongest tiles show what would go there,
SLIGHT = 0.05  # unless they have no more than this share of the very strongest.
LOOK = {"gamma": GAMMA, "ramps": RAMPS, "faintest": FAINTEST, "agent": AGENT}


def asset(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def report_page(title: str, heading: str, style: str, parts: Iterable[str]) -> str:
    """A page without scripts. All that it is given is markup."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<link rel="icon" href="data:,"><title>{title} · whyrl</title><style>{asset("base.css")}{style}</style>',
        f'<header><span class="brand">whyrl</span><h1>{heading}</h1></header>',
    )
    return "\n".join([*head, *parts, "</html>"])


def as_script(value: Any) -> str:
    """JSON that cannot close the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist()).replace("<", "\\u003c")


def png_url(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return data_url(file.getvalue())


def jpeg_url(pixels: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "jpeg", quality=80)
    return data_url(file.getvalue(), "jpeg")


def data_url(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def insets(values: np.ndarray, best: np.ndarray) -> list[tuple[int, int, int]]:
    """The row, the column and the `best` tile there, for the few strongest of a level's map."""
    strongest = np.argsort(-values, None, kind="stable")[:SUGGESTIONS].tolist()
    cells = [divmod(place, values.shape[1]) for place in strongest if values.flat[place] > SLIGHT * values.max()]
    return [(row, column, int(best[row, column])) for row, column in cells]


def tile_art(game: str) -> dict[str, Any]:
    return {"names": game_named(game).words, "sheet": png_url(np.hstack(list(sprites(game, 128))))}
