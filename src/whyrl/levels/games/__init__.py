"""Our own games, one to a file, and their environments' names. `import whyrl` reads this, so it needs no Numba."""

from whyrl.core.errors import unknown
from whyrl.levels.game import EMPTY, WALL, Game
from whyrl.levels.games.binary import BINARY
from whyrl.levels.games.sokoban import SOKOBAN
from whyrl.levels.games.zelda import ZELDA

__all__ = ["CHANGES_IN_PLAY", "EMPTY", "ENVS", "GAMES", "REPRESENTATIONS", "WALL", "env_id", "find_env", "game_named"]

GAMES = {game.name: game for game in (BINARY, ZELDA, SOKOBAN)}
REPRESENTATIONS = ("narrow", "turtle", "wide")
CHANGES_IN_PLAY = 0.4  # The share of its tiles that an agent may change, as in gym-pcgrl's inference.


def game_named(game: object) -> Game:
    """The game behind `Level.game` or `Brief.game`."""
    if isinstance(game, Game):
        return game
    if not isinstance(game, str) or game.strip().lower() not in GAMES:
        raise unknown("game", game, GAMES)
    return GAMES[game.strip().lower()]


def env_id(game: str | Game, representation: str) -> str:
    """Only our own games are registered with Gymnasium. For a designer's game this is just a label."""
    return f"whyrl/{str(game).title()}-{representation.title()}-v0"


ENVS = {env_id(game, representation): (game, representation) for game in GAMES for representation in REPRESENTATIONS}


def find_env(name: str) -> tuple[str, str] | None:
    """The game and representation behind `whyrl/Zelda-Turtle-v0` or `zelda-turtle`."""
    bare = name.lower().removeprefix("whyrl/").removesuffix("-v0").replace("_", "-").replace("/", "-")
    return next((pair for pair in ENVS.values() if "-".join(pair) == bare), None)
