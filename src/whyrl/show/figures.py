"""Figures for papers, in Matplotlib: one step on the user's axes, or a light sheet with real text."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from whyrl.core.errors import WhyrlError
from whyrl.core.explanation import Explanation
from whyrl.show.adapters.base import Adapter
from whyrl.show.panels import Panel, panels_for
from whyrl.show.story import Story

REAL_TEXT: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "whyrl"}
SHEET_INCHES = 13
SHADES = 255  # Of a colour bar.


def plot(explanation: Explanation, step: int, ax: Any, palette: str) -> Any:
    """See `Explanation.plot`."""
    (panel,) = panels_for([explanation], palette)
    if ax is None:
        from matplotlib import pyplot  # It opens windows, which nothing else here needs.

        width, height = panel.adapters[0].inches
        count = len(panel.adapters)
        ax = pyplot.subplots(1, count, figsize=(width * count, height), layout="constrained")[1]
    axes = np.ravel(ax)
    if len(axes) != len(panel.adapters):
        names = ", ".join(adapter.name or "the observation" for adapter in panel.adapters)
        raise WhyrlError(f"ax holds {len(axes)} axes, and one is needed for each of: {names}.")
    _draw(panel, step, axes)
    return ax


def sheet(story: Story, steps: Sequence[int], path: Path, kind: str) -> None:
    """Each step has its sentence above its maps. `kind` is "pdf" or "svg"."""
    adapters = [adapter for panel in story.panels for adapter in panel.adapters]
    widths, height = [adapter.inches[0] for adapter in adapters], max(a.inches[1] for a in adapters) + 0.6
    across = min(len(steps), max(1, int(SHEET_INCHES // sum(widths))))
    down = -(-len(steps) // across)
    figure = Figure((sum(widths) * across, height * down), layout="constrained", facecolor="white")
    for step, part in zip(steps, figure.subfigures(down, across, squeeze=False).flat, strict=False):
        sentence = f"Step {step}. {story.headline(step)}" if len(story) > 1 else story.headline(step)
        part.suptitle(textwrap.fill(sentence, int(13 * sum(widths))), size=9, parse_math=False)
        axes = iter(part.subplots(1, len(adapters), squeeze=False, width_ratios=widths)[0])
        for panel in story.panels:
            _draw(panel, step, [next(axes) for _ in panel.adapters])
    with matplotlib.rc_context(REAL_TEXT):
        figure.savefig(path, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})


def _draw(panel: Panel, step: int, axes: Any) -> None:
    for adapter, ax in zip(panel.adapters, axes, strict=True):
        scales = [_scale(adapter, step, track) for track in range(len(adapter.tracks(step)))]
        adapter.plot(ax, step, scales)
        title = f"{panel.title}: {adapter.name}" if adapter.name else panel.title
        lines = title, panel.subject(step), panel.note(step) or adapter.note(step)
        ax.set_title("\n".join(textwrap.fill(line, 42) for line in lines if line), size=9, parse_math=False)
        ax.tick_params(labelsize=8)
        for track, scale in enumerate(scales):
            names = [adapter.layer_name(layer, step) for layer in reversed(adapter.layers) if layer.track == track]
            _colour_bar(ax, scale, " ←  → ".join(names), adapter.ground)


def _colour_bar(ax: Any, scale: ScalarMappable, label: str, ground: str) -> None:
    """Its colours are one small image. For each bar of its own, Matplotlib would rasterise the whole sheet."""
    bar = ax.figure.colorbar(scale, ax=ax, fraction=0.05, pad=0.03, shrink=0.8, aspect=24)
    bar.solids.remove()
    colours = scale.to_rgba(np.linspace(bar.vmax, bar.vmin, SHADES)[:, None])
    bar.ax.imshow(colours, extent=(0, 1, bar.vmin, bar.vmax), aspect="auto", interpolation="none")
    bar.set_label(label, size=8, parse_math=False)
    bar.ax.tick_params(labelsize=7)
    bar.ax.set_facecolor(ground)
    bar.outline.set_linewidth(0.4)


def _scale(adapter: Adapter, step: int, track: int) -> ScalarMappable:
    """The colours that pictures give to a track's values."""
    layers = [layer for layer in adapter.layers_at(step) if layer.track == track]
    top = layers[0].scale
    values = np.linspace(-top if len(layers) > 1 else 0, top, SHADES)
    colours = []
    for value in values:
        layer = layers[0] if value >= 0 else layers[-1]
        colours.append(adapter.rgba(layer, float(layer.strength(value))))
    return ScalarMappable(Normalize(values[0], top), ListedColormap(colours))
