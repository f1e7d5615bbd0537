"""`whyrl audit`."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whyrl
from whyrl.cli import options as o
from whyrl.cli.loading import Loading, with_loading
from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_output, printable

RANGE = r"\s*(\d{0,6})\s*:\s*(\d{0,6})\s*"


@with_loading
def audit(
    agents: o.Agents,
    output: o.Report = Path("audit.html"),
    part: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A kind of object, a feature, or a region as NAME=TOP:BOTTOM,LEFT:RIGHT. Repeatable. [default: all]",
        ),
    ] = None,
    steps: Annotated[int | None, Option(help="The most steps in a game. [default: 1000]")] = None,
    episodes: Annotated[int | None, Option(help="Games for each part. [default: about two minutes' worth]")] = None,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    *,
    loading: Loading,
) -> None:
    """Find what an agent relies on, by playing with each part hidden. A rerun goes on from OUTPUT.parts."""
    from whyrl.evaluation.writing import SUFFIXES

    check_output(output, SUFFIXES)
    parts = _parts(part) if part else None
    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "cache": f"{output}.parts"}
    report = whyrl.audit(loading.load_several(agents), steps=steps, episodes=episodes, seed=seed, parts=parts, **where)
    report.save(output)
    print(report, f"Wrote {printable(output)}", sep="\n")


def _parts(texts: list[str]) -> Any:
    if not any("=" in text for text in texts):
        return [text.strip() for text in texts]
    regions = {}
    for text in texts:
        found = re.fullmatch(rf"\s*([^=]+?)\s*={RANGE},{RANGE}", text)
        if not found:
            raise WhyrlError(
                f"--part {text!r} is not a region, such as corner=0:8,0:8 (rows, then columns, of what the agent "
                "sees). Give either names alone or regions alone."
            )
        name, *edges = found.groups()
        if name in regions:
            raise WhyrlError(f"Two regions are called {name!r}. Give each a name of its own.")
        top, bottom, left, right = (int(edge) if edge else None for edge in edges)
        regions[name] = slice(top, bottom), slice(left, right)
    return regions
