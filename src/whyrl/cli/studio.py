"""`whyrl studio`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from whyrl.cli.loading import Loading, with_loading

SOURCES = "Level agents, your own game's .toml file, or binary or sokoban. The first is shown. [default: zelda]"


@with_loading
def studio(
    sources: Annotated[list[str] | None, Argument(metavar="[AGENT_OR_GAME]...", help=SOURCES)] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    *,
    loading: Loading,
) -> None:
    """Paint a level, and see what the generator will do and why."""
    from whyrl.studio.server import listen, serve

    with listen(port) as socket:
        serve([_source(text, loading) for text in sources or ["zelda"]], socket, browser=browser)


def _source(text: str, loading: Loading) -> Any:
    from whyrl.levels.game_file import is_game_file
    from whyrl.levels.games import GAMES
    from whyrl.loaders.bundled import BUNDLED

    if is_game_file(text):
        return Path(text)
    if text.lower() in GAMES and text.lower() not in BUNDLED:
        return text.lower()
    return loading.load(text)
