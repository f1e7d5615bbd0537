"""The level files of the GVGAI framework, in which Zelda and Sokoban began. They include the outer wall."""

from whyrl.levels.files.found import Found
from whyrl.levels.files.sections import Row, without_margins
from whyrl.levels.files.spelling import Spelling
from whyrl.levels.game import Size

SHARED = {"w": "wall", ".": "floor", "A": "player"}
NOTATIONS = (
    {**SHARED, "+": "key", "g": "door", "1": "bat", "2": "scorpion", "3": "spider", "e": "bat"},  # zelda
    {**SHARED, "1": "crate", "0": "target"},  # sokoban
    {**SHARED, "*": "crate", "o": "target"},  # realsokoban
)


def symbols(spelling: Spelling) -> set[str]:
    return {symbol for each in NOTATIONS if spelling.has(*each.values()) for symbol in each}


def notation(used: set[str], spelling: Spelling) -> dict[str, str] | None:
    """The notation that explains most of a file with GVGAI's walls, so that a slip in it is reported as one."""
    fitting = [each for each in NOTATIONS if spelling.has(*each.values())]
    if not fitting or "w" not in used:
        return None
    best = max(fitting, key=lambda each: len(used & each.keys()))
    return best if all(spelling.tile(symbol) is None for symbol in used - best.keys() - {" "}) else None


def level(spelling: Spelling, size: Size, rows: list[Row]) -> Found:
    return spelling.found(without_margins(rows)).drop_outer_wall(size, always=True)
