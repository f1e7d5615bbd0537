"""`whyrl evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import whyrl
from whyrl.cli import options as o
from whyrl.cli.loading import Loading, with_loading
from whyrl.cli.logged import States, logged
from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_output, printable


@with_loading
def evaluate(
    agents: o.Agents,
    output: o.Report = Path("report.html"),
    method: o.Methods = None,
    metric: Annotated[
        list[str] | None, Option(metavar="M", help="From `whyrl list`. Repeatable. [default: all]")
    ] = None,
    steps: Annotated[int | None, Option(help="States from each episode. [default: 200, or a whole log]")] = None,
    states: States = None,
    episodes: Annotated[int, Option(help="Episodes, each with its own seed.")] = 1,
    seed: o.Seed = 0,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    *,
    loading: Loading,
) -> None:
    """Score methods against controls. Finished parts are kept in OUTPUT.parts, so a rerun goes on from there."""
    from whyrl.evaluation.writing import SUFFIXES

    if states and episodes != 1:
        raise WhyrlError("With --states nothing is played, so leave out --episodes.")
    check_output(output, SUFFIXES)
    methods = [*map(o.method, method or [])]
    players = loading.load_several(agents)
    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "cache": f"{output}.parts"}
    play: dict[str, Any] = {} if steps is None else {"steps": steps}
    if states:
        play = {"states": logged(states, players[0], steps)}
    report = whyrl.evaluate(players, methods or None, metric, episodes=episodes, seed=seed, **play, **where)
    report.save(output)
    print(report, f"Wrote {printable(output)}", sep="\n")
