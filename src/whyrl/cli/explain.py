"""`whyrl explain`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import whyrl
from whyrl.cli import options as o
from whyrl.cli.level_file import Legend, LevelFile, start_from
from whyrl.cli.loading import Loading, with_loading
from whyrl.core.errors import WhyrlError
from whyrl.levels.game import size_text


@with_loading
def explain(
    agent: Annotated[str, Argument(help=o.AGENT_HELP)],
    output: o.Picture = Path("run.html"),
    method: o.Methods = None,
    steps: Annotated[int | None, Option(help="Steps to play. [default: 1000, or one level]")] = None,
    whole_game: Annotated[bool, Option("--whole-game", help="Play one game to its end instead.")] = False,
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
    from whyrl.play.design import designs_levels
    from whyrl.show import check_request

    check_request(output, palette, highlights)
    methods: list[tuple[Any, dict[str, Any]]] = [*map(o.method, method or [])] or [(None, {})]
    player = loading.load(agent)
    play: dict[str, Any] = {"seed": seed, "greedy": greedy or None, **o.level_settings(criterion, weight)}
    view = designs_levels(player)
    if level:
        if view is None:
            raise WhyrlError(f"--level is for level agents, and {player.name} is not one. Try: whyrl explain zelda")
        saved = start_from(level, legend, view.rules)
        play = {**saved, **play, "criteria": {**saved.get("criteria", {}), **play.get("criteria", {})}}
        if play["level"].tiles.shape != view.rules.size and not view.wide:
            sizes = size_text(play["level"].tiles.shape), size_text(view.rules.size)
            print("The level is {}; the agent was trained on {}, and sees only the tiles around it.".format(*sizes))
    if whole_game and steps is not None:
        raise WhyrlError("Give either --steps or --whole-game.")
    steps = 1000 if steps is None and not whole_game and view is None else steps
    for length in (1, steps):  # One step first, so that a method that cannot work says so at once.
        episode = whyrl.record(player, steps=length, **play)
        results = [whyrl.explain(player, episode, name, **options) for name, options in methods]
    whyrl.save(results, output, palette=palette, highlights=highlights)
    print(
        f"Explained {len(episode):,} steps with a total reward of {episode.rewards.sum():g}. {episode.outcome}".strip()
    )
    if episode.levels and view:
        print(
            episode.levels[-1],
            *episode.levels[-1].problems(view.rules.adjusted(play.get("criteria")).criteria),
            sep="\n",
        )
    print(f"Wrote {output}")
