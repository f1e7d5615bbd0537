"""The log of states that a command explains in place of play."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import printable

if TYPE_CHECKING:
    from whyrl import Agent, Episode

States = Annotated[
    Path | None,
    Option(metavar="FILE", help="Use logged states instead of playing: .npz, .npy, or CSV with a header of names."),
]


def logged(file: Path, agent: "Agent", steps: int | None) -> "Episode":
    from whyrl.loaders.logs import read_log
    from whyrl.play.recording import MAX_STEPS

    episode = read_log(file, agent, MAX_STEPS + 1 if steps is None else whole_number("--steps", steps, 1, MAX_STEPS))
    if len(episode) > MAX_STEPS:
        raise WhyrlError(
            f"{printable(file)} holds more states than the limit of {MAX_STEPS:,}. Take the first ones with --steps."
        )
    return episode
