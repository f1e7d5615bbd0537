"""The facts of each game. Tile 0 is always floor and tile 1 wall."""

from dataclasses import dataclass

from whyrl.core.errors import unknown

EMPTY, WALL, PLAYER = 0, 1, 2
KEY, DOOR, BAT = 3, 4, 5
ENEMY_TILES = (BAT, BAT + 1, BAT + 2)
CRATE, TARGET = 3, 4
CHANGES_IN_PLAY = 0.4  # The share of its tiles that an agent may change, as in gym-pcgrl's inference.
REPRESENTATIONS = ("narrow", "turtle", "wide")
Range = tuple[int, int | None]  # None is no upper limit.


@dataclass(frozen=True)
class Stat:
    name: str
    weight: float
    wanted: Range | None = None  # The criterion, if there is one.
    trend: int = 0  # Reward any rise (1) or fall (-1), and not only steps towards the range.
    public: bool = True  # gym-pcgrl reports it.


@dataclass(frozen=True)
class Game:
    name: str
    tiles: tuple[str, ...]
    symbols: tuple[str, ...]  # What people may type for each tile. We write the first.
    start: tuple[float, ...]
    size: tuple[int, int]
    crop: int
    stats: tuple[Stat, ...]  # In the order in which `measure` fills them.
    loose_goal: tuple[str, ...]  # The criteria that gym-pcgrl tests.
    kinds: int  # Tiles from `kinds - 1` on play the same part in the rules.

    @property
    def number(self) -> int:
        return list(GAMES).index(self.name)

    @property
    def words(self) -> list[str]:
        """The tiles, as a designer calls them."""
        return ["floor", *self.tiles[1:]]

    @property
    def channels(self) -> int:
        """Two tiles need no one-hot code."""
        return 1 if len(self.tiles) == 2 else len(self.tiles)


GAMES = {
    "binary": Game(
        "binary",
        tiles=("empty", "wall"),
        symbols=("._- ", "#wx"),
        start=(0.5, 0.5),
        size=(14, 14),
        crop=28,
        stats=(Stat("regions", 5, (1, 1)), Stat("path-length", 1, trend=1)),
        loose_goal=("regions",),
        kinds=2,
    ),
    "zelda": Game(
        "zelda",
        tiles=("empty", "wall", "player", "key", "door", "bat", "scorpion", "spider"),
        symbols=("._- ", "#w", "P@a", "K+", "Dg", "Be", "S", "X"),
        start=(0.58, 0.30, *[0.02] * 6),
        size=(7, 11),
        crop=22,
        stats=(
            Stat("player", 3, (1, 1)),
            Stat("key", 3, (1, 1)),
            Stat("door", 3, (1, 1)),
            Stat("enemies", 1, (2, 5)),
            Stat("regions", 5, (1, 1)),
            Stat("nearest-enemy", 2, (4, None)),
            Stat("path-length", 1, (16, None), trend=1),
            Stat("door-reachable", 0, (1, 1), public=False),
        ),
        loose_goal=("nearest-enemy", "path-length"),
        kinds=6,
    ),
    "sokoban": Game(
        "sokoban",
        tiles=("empty", "wall", "player", "crate", "target"),
        symbols=("._- ", "#w", "P@", "C$b", "Txo"),
        start=(0.45, 0.40, 0.05, 0.05, 0.05),
        size=(5, 5),
        crop=10,
        stats=(
            Stat("player", 3, (1, 1)),
            Stat("crate", 2, (1, 3)),
            Stat("target", 2, (1, 3)),
            Stat("regions", 5, (1, 1)),
            Stat("dist-win", 0, trend=-1),
            Stat("sol-length", 1, (18, None), trend=1),
            Stat("ratio", 2, (0, 0), public=False),
        ),
        loose_goal=("sol-length",),
        kinds=5,
    ),
}


def game_named(name: object) -> Game:
    if not isinstance(name, str) or name.strip().lower() not in GAMES:
        raise unknown("game", name, GAMES)
    return GAMES[name.strip().lower()]


def env_id(game: str, representation: str) -> str:
    return f"whyrl/{game.title()}-{representation.title()}-v0"


ENVS = {env_id(game, representation): (game, representation) for game in GAMES for representation in REPRESENTATIONS}


def find_env(name: str) -> tuple[str, str] | None:
    """The game and representation behind `whyrl/Zelda-Turtle-v0` or `zelda-turtle`."""
    bare = name.lower().removeprefix("whyrl/").removesuffix("-v0").replace("_", "-").replace("/", "-")
    return next((pair for pair in ENVS.values() if "-".join(pair) == bare), None)
