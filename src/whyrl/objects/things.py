"""A *thing* is one object on one screen. Kernels fill tables of them, and Python reads those row by row."""

from typing import NamedTuple

import numpy as np

from whyrl.kernels.jit import helper
from whyrl.objects.survey import BACKDROP, CROWD, READOUT
from whyrl.objects.tables import BOX, Row

THING = np.dtype(
    [
        ("track", np.int64),  # The same for one object on every screen.
        ("shape", np.int64),
        *BOX,
        ("area", np.int32),
        ("start", np.int32),  # Its paints are `area` in a row, from here.
        ("main", np.int32),  # The area of its largest patch, which gives it its colour.
        ("colour", np.uint8),
        ("role", np.uint8),
    ],
    align=True,
)
NOUNS = ("dot", "dots", "line", "block", "shape")
Form = tuple[str, int]  # A noun, and a colour or a readout's number.


class Thing(NamedTuple):
    """A row of a table of things."""

    track: int
    shape: int
    top: int
    left: int
    bottom: int
    right: int
    area: int
    start: int
    colour: int
    role: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.bottom, self.right

    @property
    def form(self) -> Form:
        short, long = sorted((self.bottom - self.top, self.right - self.left))
        if self.role == READOUT:
            return "display", self.shape
        if self.role == BACKDROP:
            return "scenery", 0
        if self.role == CROWD:
            return "dots", self.colour
        if long <= 4:
            return "dot", self.colour
        if self.area >= 0.95 * short * long:
            return "line" if short <= 2 else "block", self.colour
        return "shape", self.colour


def listed(things: np.ndarray) -> list[Thing]:
    return list(map(Thing._make, things[list(Thing._fields)].tolist()))


@helper
def extend(thing: Row, top: int, left: int, bottom: int, right: int, area: int) -> None:
    """Add a box and its pixels to a thing."""
    if thing.area == 0:
        thing.top, thing.left = top, left
    thing.top, thing.left = min(thing.top, top), min(thing.left, left)
    thing.bottom, thing.right = max(thing.bottom, bottom), max(thing.right, right)
    thing.area += area
