"""Options that several commands share, and how their text is read."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from whyrl.core.errors import WhyrlError

AGENT_HELP = "A bundled agent (see `whyrl list`), a checkpoint, hf://owner/repo/file or pcgrl/zelda/turtle/1."
Agents = Annotated[list[str], Argument(help=AGENT_HELP)]
Picture = Annotated[Path, Option("--output", "-o", help=".html, .mp4, .gif, .png or .npz.")]
Report = Annotated[Path, Option("--output", "-o", help=".html, .csv or .json.")]
Workers = Annotated[int | None, Option(help="Processes to use. [default: all cores]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on an existing Dask cluster.")]
Seed = Annotated[int, Option(help="Makes the run repeatable.")]
Methods = Annotated[
    list[str] | None,
    Option(
        "--method", "-m", metavar="M", help="A method from `whyrl list`, with any options: z+:top_k=42. Repeatable."
    ),
]
Palette = Annotated[str, Option(help="paper (red and green) or colourblind.")]
Highlights = Annotated[int | None, Option(metavar="K", help="Cut a video or sheet down to K key moments.")]
Criteria = Annotated[
    list[str] | None,
    Option("--criterion", metavar="NAME=RANGE", help="For levels: enemies=1-3, key=2 or path-length=20+."),
]
Weights = Annotated[list[str] | None, Option("--weight", metavar="NAME=X", help="For levels: a reward weight.")]


def pairs(texts: list[str] | None) -> dict[str, Any]:
    """`name=value` texts, with numbers, true, false and null read as such."""
    found = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise WhyrlError(f"{text!r} is not a setting. Write NAME=VALUE.")
        try:
            found[name] = json.loads(value.lower().replace("none", "null"))
        except ValueError:
            found[name] = value
    return found


def method(text: str) -> tuple[str, dict[str, Any]]:
    """`occlusion:patch=4,target=value` as a name and options, checked."""
    from whyrl.methods.table import named

    name, _, rest = text.partition(":")
    options = {key.replace("-", "_"): value for key, value in pairs(rest.split(",") if rest else []).items()}
    its_own = {key: value for key, value in options.items() if key not in ("action", "component")}
    named(name).options(its_own, cells=False)
    return name, options


def level_settings(criteria: Criteria, weights: Weights) -> dict[str, Any]:
    """The `criteria` and `weights` that were given, as `record` and `train` take them."""
    ranges = {}
    for name, value in pairs(criteria).items():
        parts = re.fullmatch(r"(\d+)(?:(\+)|-(\d+))?", str(value))
        if not parts:
            raise WhyrlError(f"The criterion {name}={value} is not a range. Write 2, 2-5 or 2+.")
        ranges[name] = int(parts[1]), None if parts[2] else int(parts[3] or parts[1])
    return {key: value for key, value in (("criteria", ranges), ("weights", pairs(weights))) if value}
