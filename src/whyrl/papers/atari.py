"""Huber, Schiller and André (2019): figures 2 to 5, and numbers for the claims made there by eye."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, make_folder
from whyrl.evaluation.similarity import correlation, selectivity
from whyrl.evaluation.statistics import summarise
from whyrl.loaders.loading import load
from whyrl.methods.explaining import explain
from whyrl.papers.output import table, write_results
from whyrl.play.recording import record
from whyrl.show.colours import BRIGHT, DIM
from whyrl.show.highlights import key_moments
from whyrl.show.marks import enlarged
from whyrl.show.panels import panels_for
from whyrl.show.pictures import GAP, panel
from whyrl.show.text import stack, strip

FIGURES = {"enduro": 2, "spaceinvaders": 3, "mspacman": 4}
TOP = 42
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "gradient": ("gradient", {}),
    "z+": ("z+", {}),
    "argmax": ("argmax", {}),
    "top": ("z+", {"top_k": TOP}),
}


def reproduce(path: PathLike, steps: int = 1000, seed: int = 0) -> str:
    folder, numbers, thresholds = make_folder(path), {}, []
    for game, figure in FIGURES.items():
        agent = load(game)
        episode = record(agent, steps=steps, seed=seed)
        results = {key: explain(agent, episode, method, **options) for key, (method, options) in METHODS.items()}
        moments = key_moments(results["z+"].outputs, episode.observations, 5)
        step = moments[len(moments) // 2]
        panels = {key: panel(panels_for([result])[0], step) for key, result in results.items()}
        screen = enlarged(episode[step : step + 1].frames[0])
        titles = strip(screen.shape[1], 16, (game, BRIGHT)), strip(screen.shape[1], 13, ("the screen", DIM))
        row = [stack([*titles, screen], 0), panels["gradient"], panels["z+"], panels["argmax"]]
        _save(row, folder / f"figure-{figure}-{game}.png")
        thresholds.append(stack([panels["top"], panels["argmax"]], 0))
        numbers[game] = _claims(results)
    _save(thresholds, folder / "figure-5-threshold.png")
    rows = [[claim, *(_text(numbers[game][claim]) for game in FIGURES)] for claim in numbers["enduro"]]
    claims = table(f"{steps:,} states a game", ["", *FIGURES], rows)
    return write_results(folder, {"states": steps, "games": numbers}, [claims])


def _claims(results: dict[str, Explanation]) -> dict[str, Any]:
    argmax, z_plus = results["argmax"], results["z+"]
    q = argmax.outputs[np.arange(len(argmax)), argmax.actions]
    pixels = {key: selectivity(results[key].maps) * argmax.maps[0].size for key in ("gradient", "z+", "argmax")}
    assert argmax.unassigned is not None
    total, whole = argmax.maps.sum((1, 2), dtype=float), z_plus.maps.sum((1, 2))
    with np.errstate(invalid="ignore", divide="ignore"):
        each = {
            **{f"pixels that hold 90% of the map: {key}": count for key, count in pixels.items()},
            "how many times as selective as z+ argmax is": pixels["z+"] / pixels["argmax"],
            "share of Q in the argmax map": total / q,
            "share of Q in the advantage stream": argmax.streams["advantage"].sum((1, 2)) / q,
            f"share of z+ in its top {TOP} pixels": results["top"].maps.sum((1, 2)) / whole,
            "pixels that z+ needs for half of Q": selectivity(z_plus.maps, 0.5) * z_plus.maps[0].size,
            f"correlation of the top {TOP} with argmax": correlation(results["top"].maps, argmax.maps),
        }
    worst = float((np.abs(total + argmax.unassigned - q) / np.abs(q).mean()).max())
    return {
        **{claim: summarise([values]) for claim, values in each.items()},
        "worst error of map + unassigned, over mean Q": worst,
    }


def _text(value: Any) -> str:
    if not isinstance(value, dict):
        return f"{value:.1g}"
    mean, low, high = (_rounded(value[key]) for key in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def _rounded(number: float | None) -> str:
    if number is None:
        return "-"
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _save(panels: list[np.ndarray], path: Path) -> None:
    with atomic(path) as draft:
        Image.fromarray(stack(panels, 1, GAP)).save(draft, "png")
