"""The commands, each a thin layer over the library."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import whyrl
from whyrl.cli import options as o
from whyrl.errors import WhyrlError, unknown
from whyrl.files import check_output

AGENT_HELP = "A bundled agent (see `whyrl list`), a checkpoint, hf://owner/repo/file or pcgrl/zelda/turtle/1."
Picture = Annotated[Path, Option("--output", "-o", help=".html, .mp4, .gif, .png or .npz.")]
Workers = Annotated[int | None, Option(help="Processes to use. [default: all cores]")]


def explain(
    agent: Annotated[str, Argument(help=AGENT_HELP)],
    output: Picture = Path("run.html"),
    method: o.Methods = None,
    steps: Annotated[int | None, Option(help="Steps to play. [default: 1000, or one level]")] = None,
    whole_game: Annotated[bool, Option("--whole-game", help="Play one game to its end instead.")] = False,
    seed: o.Seed = 0,
    env: o.Env = None,
    model: o.Model = None,
    outputs: o.Outputs = None,
    scale: o.Scale = None,
    normalization: o.Normalization = None,
    level: Annotated[
        Path | None, Option(metavar="FILE", help="A level to repair: a character grid, CSV or JSON.")
    ] = None,
    criterion: o.Criteria = None,
    weight: o.Weights = None,
    greedy: Annotated[bool, Option("--greedy", help="Always take the best action.")] = False,
    highlights: o.Highlights = None,
    palette: o.Palette = "paper",
    device: o.Device = "cpu",
) -> None:
    """Let an agent play, and show why it did what it did."""
    from whyrl.show import check_request

    check_request(output, palette, highlights)
    methods: list[tuple[Any, dict[str, Any]]] = [*map(o.method, method or [])] or [(None, {})]
    player = whyrl.load(agent, device=device, **o.load_options(env, model, outputs, scale, normalization))
    play: dict[str, Any] = {"seed": seed, "greedy": greedy or None, **o.level_settings(criterion, weight)}
    if level:
        from whyrl.levels.files import read
        from whyrl.levels.level import size_text

        if player.view is None:
            raise WhyrlError(f"--level is for level agents, and {player.name} is not one. Try: whyrl explain zelda")
        play["level"] = read(level, player.view.rules.game, player.view.rules.size)
        if play["level"].tiles.shape != player.view.rules.size and not player.view.wide:
            sizes = size_text(play["level"].tiles.shape), size_text(player.view.rules.size)
            print("The level is {}; the agent was trained on {}, and sees only the tiles around it.".format(*sizes))
    if whole_game and steps is not None:
        raise WhyrlError("Give either --steps or --whole-game.")
    steps = 1000 if steps is None and not whole_game and player.view is None else steps
    for length in (1, steps):  # One step first, so that a method that cannot work says so at once.
        episode = whyrl.record(player, steps=length, **play)
        results = [whyrl.explain(player, episode, name, **options) for name, options in methods]
    whyrl.save(results, output, palette=palette, highlights=highlights)
    print(
        f"Explained {len(episode):,} steps with a total reward of {episode.rewards.sum():g}. {episode.outcome}".strip()
    )
    if episode.levels and episode.rules:
        print(episode.levels[-1], *episode.levels[-1].problems(episode.rules.criteria), sep="\n")
    print(f"Wrote {output}")


def show(
    file: Annotated[Path, Argument(help="An .npz that `whyrl explain` wrote.")],
    output: Picture = Path("run.html"),
    highlights: o.Highlights = None,
    palette: o.Palette = "paper",
) -> None:
    """Draw a saved explanation again, without the agent."""
    whyrl.save(whyrl.load_explanations(file), output, palette=palette, highlights=highlights)
    print(f"Wrote {output}")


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


def evaluate(
    agents: Annotated[list[str], Argument(help=AGENT_HELP)],
    output: Annotated[Path, Option("--output", "-o", help=".html, .csv or .json.")] = Path("report.html"),
    method: o.Methods = None,
    metric: Annotated[
        list[str] | None, Option(metavar="M", help="From `whyrl list`. Repeatable. [default: all]")
    ] = None,
    steps: Annotated[int, Option(help="States from each episode.")] = 200,
    episodes: Annotated[int, Option(help="Episodes, each with its own seed.")] = 1,
    seed: o.Seed = 0,
    env: o.Env = None,
    model: o.Model = None,
    outputs: o.Outputs = None,
    scale: o.Scale = None,
    normalization: o.Normalization = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on an existing Dask cluster.")] = None,
    device: o.Device = "cpu",
) -> None:
    """Score methods against controls. Finished parts are kept in OUTPUT.parts, so a rerun goes on from there."""
    from whyrl.evaluation.report import SUFFIXES

    check_output(output, SUFFIXES)
    methods = [*map(o.method, method or [])]
    players = [
        whyrl.load(a, device=device, **o.load_options(env, model, outputs, scale, normalization)) for a in agents
    ]
    for player, source in zip(players, agents, strict=True):
        player.name = source if len({Path(a).name for a in agents}) < len(agents) else player.name
    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "cache": f"{output}.parts"}
    report = whyrl.evaluate(players, methods or None, metric, steps=steps, episodes=episodes, seed=seed, **where)
    report.save(output)
    print(report, f"Wrote {output}", sep="\n")


def reproduce(
    paper: Annotated[str, Argument(metavar="{atari,pcgrl}")],
    output: Annotated[Path, Option("--output", "-o", help="A folder for the figures and numbers.")],
    models: Annotated[
        str | None,
        Option(metavar="DIR", help="pcgrl: gym-pcgrl's models folder, or 'download'. [default: bundled zelda]"),
    ] = None,
    size: Annotated[
        int | None, Option(min=2, max=10_000, help="States a game (1,000), or levels to damage (50).")
    ] = None,
    seed: o.Seed = 0,
) -> None:
    """Remake a paper's figures, and put numbers on its claims."""
    from whyrl.papers import atari, pcgrl

    if paper == "atari":
        print(atari.reproduce(output, size or 1000, seed))
    elif paper == "pcgrl":
        print(pcgrl.reproduce(output, models, size or 50, seed))
    else:
        raise unknown("paper", paper, ("atari", "pcgrl"))
    print(f"Wrote {output}")


def train(
    game: Annotated[str, Argument(help="An Atari game, or a level environment such as zelda-turtle.")],
    output: Annotated[Path, Option("--output", "-o", help="A .safetensors file.")],
    steps: Annotated[int | None, Option(help="Steps to train for. [default: as for the bundled agents]")] = None,
    seed: o.Seed = 0,
    criterion: o.Criteria = None,
    weight: o.Weights = None,
    size: Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="For levels: their size.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other trainer setting.")
    ] = None,
    games: Annotated[int | None, Option(help="Games that measure the score. [default: 30, or 1,000 levels]")] = None,
    device: Annotated[str | None, Option(help="[default: cuda if there is one]")] = None,
) -> None:
    """Train an agent. After an interruption, the same command goes on from the last checkpoint."""
    from whyrl.train.run import train

    rules = o.level_settings(criterion, weight)
    if size:
        rules["size"] = [int(side) if side.isdigit() else side for side in size.lower().split("x")]
    chosen = {**o.pairs(settings), "seed": seed, **({} if steps is None else {"steps": steps})}
    print(f"Score: {train(game, output, rules=rules, games=games, device=device, **chosen)}\nWrote {output}")


def list_everything() -> None:
    """Show the bundled agents, the methods, the metrics and the environments."""
    from whyrl.atari.preprocessing import games
    from whyrl.bundled import BUNDLED, describe_bundled
    from whyrl.evaluation.names import METRICS
    from whyrl.levels.games import ENVS
    from whyrl.methods import METHODS

    tables = {
        "Agents": {
            **{name: describe_bundled(name) for name in BUNDLED},
            "pcgrl/GAME/REP/N": "gym-pcgrl's 27, by download.",
        },
        "Methods": {name: method.caption for name, method in METHODS.items()},
        "Metrics": METRICS,
    }
    for title, table in tables.items():
        print(title, *(f"  {name:<22}{text}" for name, text in table.items()), "", sep="\n")
    for title, names in (("Level environments", ENVS), ("Atari games (any other Gymnasium id works too)", games())):
        print(
            title,
            textwrap.fill(", ".join(names), 110, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False),
            "",
            sep="\n",
        )
