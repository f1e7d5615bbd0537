"""Tian and Liao's figures 4 to 6: edits on salient tiles, the match rate, and the time a map takes."""

import time
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, make_folder
from whyrl.graph.threads import one_thread
from whyrl.levels.batch import LevelBatch
from whyrl.levels.brief import Brief
from whyrl.levels.edits import best_edits
from whyrl.levels.games import CHANGES_IN_PLAY, GAMES
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation
from whyrl.loaders import networks
from whyrl.loaders.loading import load
from whyrl.methods.explaining import explain
from whyrl.papers.matching import FAIR_MEASURES, MEASURES, METHODS, experiment
from whyrl.papers.output import table, write_results
from whyrl.play.playouts import play_out
from whyrl.sensors.tiles import tiles_sensor
from whyrl.show import charts

EPISODES = 40


@one_thread()
def reproduce(path: PathLike, models: str | None = None, each: int = 50, seed: int = 0) -> str:
    """`models` is gym-pcgrl's folder of agents, or "download". Without it, only Zelda has an agent: ours."""
    agents, folder, rng = _agents(models), make_folder(path), np.random.default_rng(seed)
    zelda = next(iter(agents["zelda"].values()))
    salient = {
        game: {
            name: _salient_edits(agent, min(each, EPISODES), rng)
            for name, agent in {**own, "random policy": _random_policy(game)}.items()
        }
        for game, own in agents.items()
    }
    matches, levels = experiment(zelda, each, rng)
    seconds = {method: _seconds(zelda, levels, method) for method in METHODS}
    _draw(folder, salient, matches["greedy"]["all"]["maps"], seconds)
    edits = [(game, name, *found.values()) for game, own in salient.items() for name, found in own.items()]
    tables = [
        table("Figure 4: edits on salient tiles", ["game", "policy", *salient["zelda"]["random policy"]], edits),
        *(_match_table(zelda.name, mode, found["all"]) for mode, found in matches.items()),
        *(_kind_table(mode, found) for mode, found in matches.items()),
        table("Figure 6: time", ["method", "ms a map"], [(method, 1000 * value) for method, value in seconds.items()]),
    ]
    results = {"agent": zelda.name, "salient edits": salient, "matches": matches, "seconds": seconds}
    return write_results(folder, results, tables)


def _agents(models: str | None) -> dict[str, dict[str, Agent]]:
    if models is None:
        return {game: {"zelda": load("zelda")} if game == "zelda" else {} for game in GAMES}
    if models == "download":
        return {game: {f"model {n}": load(f"pcgrl/{game}/turtle/{n}") for n in (1, 2, 3)} for game in GAMES}
    files = {game: sorted(Path(models, game, "turtle").glob("model_*.pkl")) for game in GAMES}
    if not files["zelda"]:
        raise WhyrlError(f"{models} has no zelda/turtle/model_N.pkl. Give gym-pcgrl's models folder, or 'download'.")
    return {game: {file.stem.replace("_", " "): load(file) for file in found} for game, found in files.items()}


def _random_policy(game: str) -> Agent:
    view = Representation(Brief(game), "turtle")
    layer = networks.layer(torch.zeros(len(view.action_names), prod(view.shape)), None)
    return load(nn.Sequential(nn.Flatten(), layer), env=view.env_id, outputs="logits")


def _salient_edits(agent: Agent, episodes: int, rng: np.random.Generator) -> dict[str, Any]:
    """A tile is salient if it gains something, and lies in the upper half of its reward-based map's range."""
    view = tiles_sensor(agent.sensors, "The experiment", "zelda").view
    boards, hits, chances = LevelBatch(view, episodes, CHANGES_IN_PLAY), [], []

    def note(tiles: np.ndarray, changed: np.ndarray) -> None:
        maps = best_edits(tiles, view.rules)[0]
        salient = (maps > 0) & (2 * maps > maps.min((1, 2), keepdims=True) + maps.max((1, 2), keepdims=True))
        hits.extend(salient[changed])
        chances.extend(salient.mean((1, 2)))

    boards.start(np.arange(episodes), boards.random_tiles(episodes, rng), rng)
    play_out(agent, boards, rng, steps=1000, on_edit=note)
    shares = [float(np.mean(values)) if values else None for values in (hits, chances)]
    return {"edits": len(hits), "share on salient tiles": shares[0], "share of tiles that are salient": shares[1]}


def _seconds(agent: Agent, levels: list[Level], method: str) -> float:
    start = time.process_time()
    explain(agent, levels, method, **({"reasons": False} if method == "forecast" else {}))
    return (time.process_time() - start) / len(levels)


def _text(value: dict[str, Any]) -> str | None:
    spread = "" if value["low"] is None else f" ({value['low']:.2f} to {value['high']:.2f})"
    return None if value["mean"] is None else f"{value['mean']:.2f}{spread}"


def _match_table(agent: str, mode: str, found: dict[str, Any]) -> str:
    title = f"Figure 5: {agent}, {mode} play, {found['cases']} cases, {found['edited']:.0%} edited at the damaged tile"
    rows = [(name, *map(_text, values.values())) for name, values in found["maps"].items()]
    return table(title, ["map", *MEASURES], rows)


def _kind_table(mode: str, found: dict[str, Any]) -> str:
    counts, columns = ["cases", "edited", "repaired"], list(product(FAIR_MEASURES, METHODS))
    rows = [
        (kind, *map(own.get, counts), *(_text(own["maps"][method][measure]) for measure, method in columns))
        for kind, own in found.items()
    ]
    header = ["kind", *counts, *(f"{method}: {measure}" for measure, method in columns)]
    return table(f"By kind of damage, {mode} play", header, rows)


def _draw(folder: Path, salient: dict[str, Any], maps: dict[str, Any], seconds: dict[str, float]) -> None:
    edits = {game: {name: own[name]["share on salient tiles"] for name in own} for game, own in salient.items()}
    matches = {measure: {name: found[measure]["mean"] for name, found in maps.items()} for measure in MEASURES}
    times = {"time a map": {method: 1000 * value for method, value in seconds.items()}}
    _bars(folder / "figure-4-salient-edits.png", edits, "share of edits on salient tiles", width=3.6, longest=1.15)
    _bars(folder / "figure-5-match-rate.png", matches, "", width=2.6, longest=1.15)
    _bars(folder / "figure-6-time.png", times, "ms", width=5, longest=None)


def _bars(path: Path, groups: dict[str, dict[str, Any]], label: str, *, width: float, longest: float | None) -> None:
    """One plot for each group. The controls are grey."""
    figure, plots = charts.figure(len(groups), width)
    rows, first_names = max(map(len, groups.values())), next(iter(groups.values())).keys()
    for plot, (title, values) in zip(plots, groups.items(), strict=True):
        studied = [name in METHODS or name.startswith(("model", "zelda")) for name in values]
        colours = [charts.COLOURS[row] if own else charts.CONTROL for row, own in enumerate(studied)]
        bars = plot.barh(list(values), [value or 0 for value in values.values()], color=colours)
        plot.bar_label(bars, fmt=" %.2g", fontsize=9)
        plot.set(title=title, xlabel=label, xlim=(0, longest), ylim=(rows - 0.5, -0.5))
        if plot is not plots[0] and values.keys() == first_names:
            plot.set_yticks([])
    charts.save_figure(figure, path)
