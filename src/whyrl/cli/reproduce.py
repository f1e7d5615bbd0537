"""`whyrl reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from whyrl.cli import options as o
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.core.files import printable

PAPERS = ("atari", "pcgrl")


def reproduce(
    paper: Annotated[str, Argument(metavar="{atari,pcgrl}")],
    output: Annotated[Path, Option("--output", "-o", help="A folder for the figures and numbers.")],
    models: Annotated[
        str | None,
        Option(metavar="DIR", help="pcgrl: gym-pcgrl's models folder, or 'download'. [default: bundled zelda]"),
    ] = None,
    size: Annotated[
        int | None, Option(min=2, max=10_000, help="States a game (1,000), or levels to damage (50).")
    ] = None,
    seed: o.Seed = 0,
) -> None:
    """Remake a paper's figures, and put numbers on its claims."""
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    if models and paper != "pcgrl":
        raise WhyrlError("--models is for the pcgrl paper. Leave it out.")
    whole_number("--seed", seed, 0, 2**63)
    from whyrl.papers import atari, pcgrl

    if paper == "atari":
        print(atari.reproduce(output, size or 1000, seed))
    else:
        print(pcgrl.reproduce(output, models, size or 50, seed))
    print(f"Wrote {printable(output)}")
