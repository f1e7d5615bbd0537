"""`whyrl train`."""

import inspect
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whyrl.cli import options as o
from whyrl.core.errors import WhyrlError
from whyrl.core.files import printable


def train(
    game: Annotated[
        str,
        Argument(
            help="An Atari game, a level environment such as zelda-turtle or zelda-controllable, or a .toml game."
        ),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .safetensors file. [default: named after the game]")
    ] = None,
    steps: Annotated[int | None, Option(help="Steps to train for. [default: as for the bundled agents]")] = None,
    seed: o.Seed = 0,
    criterion: o.Criteria = None,
    weight: o.Weights = None,
    size: Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="For levels: their size.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other trainer setting.")
    ] = None,
    games: Annotated[int | None, Option(help="Games that measure the score. [default: 30, or 1,000 levels]")] = None,
    device: Annotated[str | None, Option(help="[default: cuda if there is one]")] = None,
) -> None:
    """Train an agent. After an interruption, the same command goes on from the last checkpoint."""
    from whyrl.loaders.bundled import describe_score
    from whyrl.train.run import train

    output = output or _named_after(game)
    rules = o.level_settings(criterion, weight)
    if size:
        rules["size"] = _size(size)
    chosen = {"seed": seed, **({} if steps is None else {"steps": steps}), **o.pairs(settings)}
    if others := chosen.keys() & inspect.signature(train).parameters:
        raise WhyrlError(f"{min(others)} is no setting of a trainer. See its own option in `whyrl train --help`.")
    score = train(game, output, rules=rules, games=games, device=device, **chosen)
    print(f"The agent {describe_score(score)}.\nWrote {printable(output)}")


def _named_after(game: str) -> Path:
    """An agent may have taken hours, so one is replaced only when it is named."""
    path = Path(f"{Path(game).stem}.safetensors")
    if path.exists():
        raise WhyrlError(f"{path} exists already. Name the file to write with -o, which may also replace it.")
    return path


def _size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"\s*(\d{1,9})\s*[x\u00d7*,]\s*(\d{1,9})\s*", text.lower())
    if not sides:
        raise WhyrlError(f"--size is {text!r}. Give the rows and then the columns, as in 7x11.")
    return int(sides[1]), int(sides[2])
