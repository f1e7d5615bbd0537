"""Plain words for colours and places."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

Box = Sequence[float]  # Top, left, bottom, right.
HUES = ((14, "red"), (42, "orange"), (70, "yellow"), (165, "green"), (190, "teal"), (255, "blue"), (290, "purple"))
COLOUR_WORDS = ("black", "grey", "white", "brown", "pink", *(word for _, word in HUES))
ROWS, COLUMNS = ("top", "", "bottom"), ("left", "", "right")
AS_USUAL = "With that as it usually is"


class Mention(NamedTuple):
    """How a sentence speaks of an object: by `name`, as the `cause` of an action, and in its `absence`."""

    name: str
    cause: str
    absence: str
    countable: bool = True  # A second one is "another", and not "more".

    @staticmethod
    def of(noun: str, place: str) -> "Mention":
        name, plural = f"the {noun} {place}", noun.endswith("s") and not noun.endswith(("ss", "us"))
        return Mention(name, name, f"Without {'those' if plural else 'that'} {noun}", countable=not plural)

    @staticmethod
    def of_fixed(name: str) -> "Mention":
        """For what is never gone, and is hidden with its usual look."""
        return Mention(name, name, AS_USUAL, countable=False)


def absence_of(mentions: Sequence[Mention]) -> str:
    """How a sentence starts to say what happens with all of these hidden."""
    if len(mentions) == 1:
        return mentions[0].absence
    fixed = [mention.absence == AS_USUAL for mention in mentions]
    if all(fixed):
        return "With those as they usually are"
    return "With those hidden" if any(fixed) else "Without them"


@lru_cache(maxsize=1024)
def colour_word(red: int, green: int, blue: int) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
    if value < 0.15:
        return "black"
    if saturation < 0.15:
        return "white" if value > 0.72 else "grey"
    word = next((word for limit, word in HUES if 360 * hue < limit), "pink" if 360 * hue < 345 else "red")
    return "brown" if word == "orange" and value < 0.66 else word


def place(box: Box, size: Sequence[int]) -> str:
    """Which ninth of a picture."""
    y, x = centre(box)
    row, column = ROWS[min(2, int(3 * y / size[0]))], COLUMNS[min(2, int(3 * x / size[1]))]
    if row:
        return f"at the {row} {column}".rstrip()
    return f"on the {column}" if column else "in the middle"


def place_from(box: Box, player: Box, *, driving: bool) -> str:
    (y, x), (own_y, own_x) = centre(box), centre(player)
    side = "left" if x < own_x else "right"
    if abs(y - own_y) <= 8:
        return f"on its {side}"
    up, down = ("ahead", "behind") if driving else ("above it", "below it")
    way = up if y < own_y else down
    return way if abs(x - own_x) <= 8 else f"{way} to the {side}"


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
