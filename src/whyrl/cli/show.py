"""`whyrl show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import whyrl
from whyrl.cli import options as o
from whyrl.core.files import printable


def show(
    file: Annotated[Path, Argument(help="An .npz that `whyrl explain` wrote.")],
    output: o.Picture = Path("run.html"),
    highlights: o.Highlights = None,
    palette: o.Palette = "paper",
) -> None:
    """Draw a saved explanation again, without the agent."""
    from whyrl.show import check_request

    check_request(output, palette, highlights)
    whyrl.save(whyrl.load_explanations(file), output, palette=palette, highlights=highlights)
    print(f"Wrote {printable(output)}")
