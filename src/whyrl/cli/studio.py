"""`whyrl studio`."""

from typing import Annotated

from typer import Argument, Option

import whyrl
from whyrl.cli import options as o


def studio(
    agent: Annotated[str, Argument(help="A level agent.")] = "zelda",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    env: o.Env = None,
    model: o.Model = None,
    outputs: o.Outputs = None,
) -> None:
    """Paint a level, and see what the generator will do and why."""
    from whyrl.studio.server import listen, serve

    with listen(port) as socket:
        serve(whyrl.load(agent, **o.load_options(env, model, outputs, None, None)), socket, browser=browser)
