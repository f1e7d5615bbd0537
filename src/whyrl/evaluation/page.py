"""The report as one HTML file: for each agent, example maps, then tables and curves."""

from dataclasses import replace
from html import escape
from itertools import cycle

import numpy as np

from whyrl.core.explanation import Explanation
from whyrl.core.phrases import listed
from whyrl.evaluation.catalogue import HIGHER_IS_BETTER, METRICS
from whyrl.evaluation.writing import Row, number
from whyrl.show import charts
from whyrl.show.pages import data_url, png_url, report_page
from whyrl.show.panels import panels_for
from whyrl.show.pictures import panel

Rows = list[Row]
CONTROLS = {"random": "--", "edges": ":", "size": "-."}  # With the style of each one's curve.
WON_BY_NOISE = ("sanity", "action-sensitivity")
TERMS = {  # The words in the names of columns.
    "top": "the share of states in which the map names the object that matters most",
    "rank": "whether it ranks all objects as the emulator does, from -1 to 1",
    "agreement": "the share of its sentences about another action that the emulator bears out",
    "black": "hidden pixels are set to zero",
    "noise": "hidden pixels are filled with noise",
    "q": "it reads the action's own output, as a share of that on the whole state",
    "advantage": "it reads the action's lead over the average action",
    "spearman": "whether the two maps rank the pixels alike, from 0 to 1",
    "ssim": "whether they have the same local structure, up to 1",
    "hog": "whether their edges run the same way, up to 1",
}
PREFACE = (
    "Each number is a mean over states, with its 95% interval in brackets. ★ marks the best method in a column, and ☆ "
    "any whose interval overlaps the best one's. The <i>controls</i> know nothing of the agent, so a method is worth "
    "what it gains over them. A state that cannot be scored, as when its map is empty, is left out."
)
STYLE = """
body { max-width: 1100px; }
section { margin-bottom: 14px; }
h1.agent { margin: 22px 0 10px; }
h1.agent span { font-size: 14px; font-weight: 400; }
.maps { display: flex; flex-wrap: wrap; align-items: start; gap: 8px; }
.maps img { max-width: 100%; max-height: 330px; border-radius: 8px; }
.curves { max-width: 100%; max-height: 330px; margin-top: 10px; border-radius: 8px; }
.wide { overflow-x: auto; }
table { margin: 8px 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 18px 5px 8px; border-bottom: 1px solid var(--line); text-align: left; white-space: nowrap; }
tr.control { color: var(--soft); }
td.best { background: var(--tint); }
td.best b { color: var(--accent); }
.warning { margin-top: 8px; }
"""


def page(rows: Rows, examples: dict[str, dict[str, Explanation]]) -> str:
    """`examples` has a map for each agent and method."""
    parts = [f'<p class="soft">{PREFACE}</p>']
    for agent, own in _by("agent", rows).items():
        maps, unit = "".join(_example(*each) for each in examples[agent].items()), _unit(examples[agent])
        states = max((row["n"] + row["undefined"] for row in own if not row["metric"].startswith("truth")), default=0)
        count = f' <span class="soft">on {states:,} states</span>' if states else ""
        parts.append(f'<h1 class="agent">{escape(agent)}{count}</h1><section class="card maps">{maps}</section>')
        for metric in METRICS:
            if of_metric := [row for row in own if row["metric"].startswith(metric)]:
                parts.append(_section(metric, of_metric, unit))
    return report_page("Evaluation", "How far to trust each map", STYLE, parts)


def _unit(examples: dict[str, Explanation]) -> str:
    """What the places of this agent's maps are called."""
    units = {sensor.unit for example in examples.values() for sensor in example.episode.sensors.values()}
    return units.pop() if len(units) == 1 else "input"


def _example(label: str, example: Explanation) -> str:
    (shown,) = panels_for([example])
    return f'<img src="{png_url(panel(replace(shown, title=label), 0))}" alt="{escape(label)}">'


def _section(metric: str, rows: Rows, unit: str) -> str:
    def worded(text: str) -> str:
        return escape(text if unit == "pixel" else text.replace("pixel", unit).replace("blacked out", "hidden"))

    sign = 1 if metric in HIGHER_IS_BETTER else -1
    words = dict.fromkeys(word for name in _by("metric", rows) for word in name.removeprefix(metric).split("-"))
    terms = " ".join(f"<b>{word}</b>: {worded(TERMS[word])}." for word in words if word in TERMS)
    warning = _warning(metric, rows, sign)
    return "".join(
        [
            f'<section class="card"><h2>{metric}</h2><p>{worded(METRICS[metric])}</p>',
            f'<p class="warning">{escape(warning)}</p>' if warning else "",
            f'<div class="wide">{_table(rows, sign)}</div><p class="soft small">{terms}</p>',
            f"{_curves(rows, unit)}</section>",
        ]
    )


def _by(key: str, rows: Rows) -> dict[str, Rows]:
    return {name: [row for row in rows if row[key] == name] for name in dict.fromkeys(row[key] for row in rows)}


def _best(column: Rows, sign: int, *, controls: bool = False) -> Row | None:
    rivals = [row for row in column if row["mean"] is not None and (row["method"] in CONTROLS) == controls]
    return max(rivals, key=lambda row: sign * row["mean"], default=None)


def _warning(metric: str, rows: Rows, sign: int) -> str:
    if metric in WON_BY_NOISE:
        return (
            "Noise wins this metric, because it is never alike twice. "
            "It can rule a method out, but a good number here does not make a method good."
        )
    if all(row["mean"] is None for row in rows):
        return "None of these states could be scored. Evaluate more steps."
    unbeaten: dict[str, list[str]] = {}
    for name, column in _by("metric", rows).items():
        method, control = _best(column, sign), _best(column, sign, controls=True)
        if metric != "time" and method and control and sign * control["mean"] >= sign * method["mean"]:
            unbeaten.setdefault(control["method"], []).append(name)
    return " ".join(
        f"No method beats the control “{control}” in {listed(names)}." for control, names in unbeaten.items()
    )


def _table(rows: Rows, sign: int) -> str:
    columns = _by("metric", rows)
    lines = ["<tr><th>method</th>" + "".join(f"<th>{escape(name)}</th>" for name in columns)]
    for method, own in _by("method", rows).items():
        found = {row["metric"]: row for row in own}
        cells = (_cell(found[name], _best(columns[name], sign)) if name in found else "<td>" for name in columns)
        start = f'<tr class="control"><td>{method} (control)' if method in CONTROLS else f"<tr><td>{escape(method)}"
        lines.append(start + "".join(cells))
    return f"<table>{''.join(lines)}</table>"


def _cell(row: Row, best: Row | None) -> str:
    spread = row["low"] is not None and number(row["low"]) != number(row["high"])
    notes = [f"({number(row['low'])} to {number(row['high'])})"] if spread else []
    if row["undefined"]:
        notes.append(f"{row['undefined']} left out")
    text = f'<b>{number(row["mean"])}</b> <span class="soft small">{", ".join(notes)}</span>'
    if row is best:
        return f'<td class="best">{text} ★</td>'
    return f"<td>{text} ☆</td>" if best and _ties(row, best) else f"<td>{text}</td>"


def _ties(row: Row, best: Row) -> bool:
    if row["method"] in CONTROLS or None in (row["low"], best["low"]):
        return False
    return bool(row["low"] <= best["high"] and best["low"] <= row["high"])


def _curves(rows: Rows, unit: str) -> str:
    if "curve" not in rows[0]:
        return ""
    metrics, lines = _by("metric", rows), {}
    colours = dict(zip(_by("method", rows), cycle(charts.COLOURS))) | dict.fromkeys(CONTROLS, charts.CONTROL)
    made, plots = charts.figure(len(metrics))
    for plot, (metric, own) in zip(plots, metrics.items(), strict=True):
        stages = metric.startswith("sanity")
        for row in own:
            y, method = np.array(row["curve"], float), row["method"]
            x = np.arange(1, len(y) + 1) if stages else np.linspace(0, 100, len(y))
            (lines[method],) = plot.plot(x, y, CONTROLS.get(method, ".-" if stages else "-"), color=colours[method])
        plot.set_title(metric, fontsize=10)
        plot.set_xlabel("layers randomised, from the top" if stages else f"% of the {unit}s", fontsize=9)
        plot.locator_params("x", integer=True)
    labels = [method.replace("$", r"\$") for method in lines]
    made.legend(list(lines.values()), labels, loc="outside right upper", frameon=False, fontsize=9)
    return f'<img class="curves" alt="Curves" src="{data_url(charts.as_png(made))}">'
