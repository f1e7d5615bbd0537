"""Options that several commands share, and how their text is read."""

import json
import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from whyrl.core.errors import WhyrlError

AGENT_HELP = "A bundled agent (see `whyrl list`), a checkpoint, hf://owner/repo/file or pcgrl/zelda/turtle/1."
Picture = Annotated[Path, Option("--output", "-o", help=".html, .mp4, .gif, .png or .npz.")]
Workers = Annotated[int | None, Option(help="Processes to use. [default: all cores]")]
Env = Annotated[str | None, Option(metavar="ID", help="What the agent plays: enduro, ALE/Enduro-v5, CartPole-v1.")]
Model = Annotated[str | None, Option(metavar="FILE.py:NAME", help="The network class for a bare state dict.")]
Outputs = Annotated[str | None, Option(metavar="KIND", help="What that network returns: q, logits or probabilities.")]
Scale = Annotated[str | None, Option(metavar="X", help="Multiply states by this before the network, such as 1/255.")]
Normalization = Annotated[str | None, Option(metavar="FILE", help="A saved VecNormalize, or 'none'.")]
Device = Annotated[str, Option(help="cpu or cuda.")]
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


def load_options(
    env: Env, model: Model, outputs: Outputs, scale: Scale, normalization: Normalization
) -> dict[str, Any]:
    try:
        factor = (
            None if scale is None else float(Fraction(scale.partition("/")[0]) / Fraction(scale.partition("/")[2] or 1))
        )
    except (ValueError, ArithmeticError) as error:
        raise WhyrlError(f"--scale is {scale!r}; it must be a number or a fraction, such as 1/255.") from error
    statistics = False if normalization == "none" else normalization
    return {"env": env, "model": model, "outputs": outputs, "scale": factor, "normalization": statistics}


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
