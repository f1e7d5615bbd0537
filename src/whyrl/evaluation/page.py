"""The report as one HTML file: for each agent, example maps, then tables and curves."""

from dataclasses import replace
from html import escape
from typing import Any

import numpy as np

from whyrl.evaluation.catalogue import METRICS
from whyrl.evaluation.report import Report, number
from whyrl.show import charts
from whyrl.show.drawing import Drawing
from whyrl.show.pages import asset, data_url, png_url
from whyrl.show.pictures import panel

Rows = list[dict[str, Any]]
CONTROLS = {"random": "--", "edges": ":"}
STYLE = """
section { margin-bottom: 14px; overflow-x: auto; }
h1.agent { margin: 22px 0 10px; }
.maps { display: flex; flex-wrap: wrap; gap: 8px; }
.maps img { max-width: 100%; max-height: 330px; border-radius: 8px; }
.curves { max-width: 100%; max-height: 330px; margin-top: 10px; border-radius: 8px; }
table { margin-top: 8px; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 28px 5px 0; border-bottom: 1px solid var(--line); text-align: left; }
tr.control { color: var(--soft); font-style: italic; }
"""


def page(report: Report) -> str:
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f'<link rel="icon" href="data:,"><title>Evaluation · whyrl</title><style>{asset("base.css")}{STYLE}</style>',
        '<header><span class="brand">whyrl</span><h1>How far to trust each map</h1></header>',
        '<p class="soft">Means with 95% intervals. <i>random</i> and <i>edges</i> know nothing of the agent: '
        "a method is worth what it gains over them. Empty and constant maps are counted as undefined and left out.</p>",
    ]
    for agent, examples in report.examples.items():
        pictures = (png_url(panel(Drawing(replace(e, method=label, options={})), 0)) for label, e in examples.items())
        maps = "".join(
            f'<img src="{url}" alt="{escape(label)}">' for url, label in zip(pictures, examples, strict=True)
        )
        parts.append(f'<h1 class="agent">{escape(agent)}</h1><section class="card maps">{maps}</section>')
        for metric, meaning in METRICS.items():
            if rows := [row for row in report.rows if row["agent"] == agent and row["metric"].startswith(metric)]:
                heading = f"<h2>{metric}</h2><p>{escape(meaning)}</p>"
                parts.append(f'<section class="card">{heading}{_table(rows)}{_curves(rows)}</section>')
    return "\n".join([*parts, "</html>"])


def _by(key: str, rows: Rows) -> dict[str, Rows]:
    return {name: [row for row in rows if row[key] == name] for name in dict.fromkeys(row[key] for row in rows)}


def _table(rows: Rows) -> str:
    lines = ["<tr><th>method</th>" + "".join(f"<th>{metric}</th>" for metric in _by("metric", rows))]
    for method, own in _by("method", rows).items():
        lines.append(
            f'<tr class="{"control" * (method in CONTROLS)}"><td>{escape(method)}</td>{"".join(map(_cell, own))}'
        )
    return f"<table>{''.join(lines)}</table>"


def _cell(row: dict[str, Any]) -> str:
    spread = "" if row["low"] is None else f"{number(row['low'])} to {number(row['high'])}"
    notes = "; ".join(filter(None, [spread, f"{row['undefined']} undefined" * bool(row["undefined"])]))
    return f'<td><b>{number(row["mean"])}</b> <span class="soft small">{notes}</span></td>'


def _curves(rows: Rows) -> str:
    if "curve" not in rows[0]:
        return ""
    metrics = _by("metric", rows)
    made, plots = charts.figure(len(metrics))
    for plot, (metric, own) in zip(plots, metrics.items(), strict=True):
        stages = metric.startswith("sanity")
        for n, row in enumerate(own):
            y, control = np.array(row["curve"], float), row["method"] in CONTROLS
            x = np.arange(1, len(y) + 1) if stages else np.linspace(0, 100, len(y))
            colour = charts.CONTROL if control else charts.COLOURS[n % len(charts.COLOURS)]
            plot.plot(x, y, CONTROLS.get(row["method"], ".-" if stages else "-"), color=colour)
        plot.set_title(metric, fontsize=10)
        plot.set_xlabel("layers randomised, from the top" if stages else "% of the input", fontsize=9)
        plot.locator_params("x", integer=True)
    labels = [method.replace("$", r"\$") for method in _by("method", rows)]
    made.legend(plots[0].lines, labels, loc="outside right upper", frameon=False, fontsize=9)
    return f'<img class="curves" alt="Curves" src="{data_url(charts.as_png(made))}">'
