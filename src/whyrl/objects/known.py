"""Names for the things in the games that whyrl knows. They are model-labelled, and play no part in finding things."""

from collections.abc import Container
from dataclasses import dataclass

from whyrl.objects.survey import CROWD, ITEM, MOVING, READOUT

ANY = range(2**16)
STILL = (ITEM, CROWD, READOUT)


@dataclass(frozen=True)
class Name:
    """A thing takes the first name whose limits it meets. Colours are the emulator's numbers."""

    kind: str
    colours: Container[int] = ANY
    tops: Container[int] = ANY
    areas: Container[int] = ANY
    roles: Container[int] = (MOVING, *STILL)
    phrase: str = ""  # For what needs no place to be told from the rest.
    player: bool = False  # Other things are placed from here.


KNOWN = {
    "enduro": [
        Name("score panel", tops=range(158, 192), phrase="the score panel"),
        Name("logo", tops=range(192, 210), phrase="the logo"),
        Name("hills", tops=range(52)),
        Name("own car", [10], range(104, 158), range(90, 200), phrase="its own car", player=True),
        Name("road edge", range(16)),
        Name("car"),
    ],
    "ms_pacman": [
        Name("score", tops=range(184, 210), phrase="the score"),
        Name("lives and fruit", tops=range(170, 184), phrase="the row of lives and fruit"),
        Name("Ms. Pac-Man", [42], roles=[MOVING], phrase="Ms. Pac-Man", player=True),
        Name("pellets", roles=[CROWD]),
        Name("power pellet", areas=[28], roles=STILL),
        Name("ghost", [12, 14, 38, 70, 88, 150, 184]),
        Name("pellets", [74], areas=range(33)),
        Name("fruit", [68]),
        Name("fruit", areas=range(20, 70), roles=[MOVING]),
    ],
    "space_invaders": [
        Name("shot", [6]),
        Name("alien", [20]),
        Name("mother ship", [82], phrase="the mother ship"),
        Name("score", tops=range(24), roles=ANY, phrase="the score"),
        Name("own cannon", [196], range(180, 194), phrase="its own cannon", player=True),
        Name("lives", [246], range(180, 194), phrase="the number of lives"),
        Name("shield", tops=range(150, 180), roles=ANY),
    ],
    "pong": [
        Name("score", tops=range(24), phrase="the score"),
        Name("ball", [14], roles=[MOVING], phrase="the ball"),
        Name("own paddle", [200], phrase="its own paddle", player=True),
        Name("other paddle", [56], phrase="the other paddle"),
    ],
}
DRIVING = ("enduro",)  # Up the screen is ahead.
