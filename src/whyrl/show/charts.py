"""Matplotlib figures in one style."""

import io
from typing import Any

from matplotlib.figure import Figure

from whyrl.core.files import PathLike, atomic

COLOURS = ("#5b45d6", "#e08a00", "#14906a", "#d1394e", "#2b8fd9", "#a0522d", "#c651b5", "#7a9a01")
CONTROL = "#8a8f9c"


def figure(count: int, width: float = 3.4, height: float = 2.8) -> tuple[Any, list[Any]]:
    """A row of `count` plots."""
    made = Figure((width * count, height), dpi=130, layout="constrained")
    plots = list(made.subplots(1, count, squeeze=False)[0])
    for plot in plots:
        plot.spines[["top", "right"]].set_visible(False)
        plot.tick_params(labelsize=9)
    return made, plots


def as_png(made: Any) -> bytes:
    file = io.BytesIO()
    made.savefig(file, format="png")
    return file.getvalue()


def save_figure(made: Any, path: PathLike) -> None:
    with atomic(path) as draft:
        draft.write_bytes(as_png(made))
