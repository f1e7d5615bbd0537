"""Options that several commands share, and how their text is read."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from whyrl.core.errors import WhyrlError

AGENT_HELP = "A bundled agent (see `whyrl list`), a checkpoint, hf://owner/repo/file or pcgrl/zelda/turtle/1."
Picture = Annotated[Path, Option("--output", "-o", help=".html, .mp4, .gif, .png or .npz.")]
Workers = Annotated[int | None, Option(help="Processes to use. [default: all cores]")]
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
    named(name).options(
        {key: value for key, value in options.items() if key not in ("action", "component")}, cells=False
    )
    return name, options


def level_settings(criteria: Criteria, weights: Weights) -> dict[str, Any]:
    ranges = {}
    for name, value in pairs(criteria).items():
        parts = re.fullmatch(r"(\d+)(?:(\+)|-(\d+))?", str(value))
        if not parts:
            raise WhyrlError(f"The criterion {name}={value} is not a range. Write 2, 2-5 or 2+.")
        ranges[name] = int(parts[1]), None if parts[2] else int(parts[3] or parts[1])
    return {key: value for key, value in (("criteria", ranges), ("weights", pairs(weights))) if value}
