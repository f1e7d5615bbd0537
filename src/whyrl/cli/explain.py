"""`whyrl explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import whyrl
from whyrl.cli import options as o
from whyrl.cli.level_file import Legend, LevelFile, start_from
from whyrl.cli.loading import Loading, with_loading
from whyrl.cli.logged import States, logged
from whyrl.core.errors import WhyrlError
from whyrl.core.files import printable
from whyrl.levels.game import size_text

if TYPE_CHECKING:
    from whyrl import Agent, Episode, Explanation

STEPS = 1000


@with_loading
def explain(
    agent: Annotated[str, Argument(help=o.AGENT_HELP)],
    output: o.Picture = Path("run.html"),
    method: o.Methods = None,
    steps: Annotated[int | None, Option(help="Steps to explain. [default: 1000, one level or a whole log]")] = None,
    whole_game: Annotated[bool, Option("--whole-game", help="Play one game to its end instead.")] = False,
    states: States = None,
    seed: o.Seed = 0,
    level: LevelFile = None,
    legend: Legend = None,
    criterion: o.Criteria = None,
    weight: o.Weights = None,
    greedy: Annotated[bool, Option("--greedy", help="Always take the best action.")] = False,
    highlights: o.Highlights = None,
    palette: o.Palette = "paper",
    *,
    loading: Loading,
) -> None:
    """Let an agent play, and show why it did what it did."""
    from whyrl.show import check_request
    from whyrl.show.story import MOMENTS
    from whyrl.show.summary import summary

    suffix = check_request(output, palette, highlights)
    methods = [o.method(text) for text in method or []]
    if whole_game and steps is not None:
        raise WhyrlError("Give either --steps or --whole-game.")
    if states and (whole_game or level or legend or criterion or weight or greedy):
        raise WhyrlError(
            "With --states nothing is played, so leave out --whole-game, --greedy and the options for levels."
        )
    if legend and not level:
        raise WhyrlError("--legend says how to read a level's file. Give that with --level.")
    player = loading.load(agent)
    if states:
        episode = logged(states, player, steps)
    else:
        play: dict[str, Any] = {"seed": seed, "greedy": greedy or None, **o.level_settings(criterion, weight)}
        play = _from_level(player, level, legend, play) if level else play
        if methods:  # One step first, so that a method that cannot work says so at once.
            _explained(player, whyrl.record(player, steps=1, **play), methods)
        episode = whyrl.record(player, steps=None if whole_game else _length(player, steps), **play)
    results = _explained(player, episode, methods)
    if highlights or suffix in (".html", ".npz"):
        results = whyrl.review(player, results, moments=highlights or MOMENTS)
    whyrl.save(results, output, palette=palette, highlights=highlights)
    print(summary(results), f"Wrote {printable(output)}", sep="\n")


def _length(agent: "Agent", steps: int | None) -> int | None:
    from whyrl.play.design import designs_levels

    return STEPS if steps is None and not designs_levels(agent) else steps


def _from_level(agent: "Agent", file: Path, legend: list[str] | None, play: dict[str, Any]) -> dict[str, Any]:
    from whyrl.play.design import designs_levels

    view = designs_levels(agent)
    if view is None:
        raise WhyrlError(f"--level is for level agents, and {agent.name} is not one. Try: whyrl explain zelda")
    saved = start_from(file, legend, view.rules)
    if saved["level"].tiles.shape != view.rules.size and not view.wide:
        sizes = size_text(saved["level"].tiles.shape), size_text(view.rules.size)
        print("The level is {}; the agent was trained on {}, and sees only the tiles around it.".format(*sizes))
    return {**saved, **play, "criteria": {**saved.get("criteria", {}), **play.get("criteria", {})}}


def _explained(agent: "Agent", episode: "Episode", methods: list[tuple[str, dict[str, Any]]]) -> list["Explanation"]:
    """Without methods: the agent's default map, and its reasons."""
    from whyrl.methods.default import reasoning_method

    if methods:
        return [whyrl.explain(agent, episode, name, **options) for name, options in methods]
    usual = whyrl.explain(agent, episode)
    if usual.reasons:
        return [usual]
    try:
        return [usual, whyrl.explain(agent, episode, reasoning_method(usual.episode.sensors.values()).name)]
    except WhyrlError as error:
        print(f"There is a map, but no reasons: {error}")
        return [usual]
