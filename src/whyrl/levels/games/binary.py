"""Binary: a maze of floor and wall, all connected, with a long path through it."""

from whyrl.levels.blocks import Areas, LongestPath
from whyrl.levels.game import EMPTY, Game, Stat, Tile

BINARY = Game(
    "binary",
    palette=(
        Tile("empty", "._- ", 0.5, picture="floor"),
        Tile("wall", "#wx", 0.5, walkable=False, aliases=("solid",), picture="wall"),
    ),
    size=(14, 14),
    crop=28,
    blocks=(
        Areas((Stat("regions", 5, (1, 1), label="separate areas"),), (EMPTY,)),
        LongestPath((Stat("path-length", 1, trend=1, gain=20, label="length of the path"),), (EMPTY,)),
    ),
    loose_goal=("regions",),
    varied_start=True,
)
