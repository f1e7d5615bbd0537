"""An audit as one HTML file: for each agent the sentences, then a row and a bar for each part."""

from collections.abc import Sequence
from html import escape

from whyrl.evaluation.audit.findings import MISLED, NEEDS, NOTHING, SMALL, SURE, UNCLEAR, Findings, amount
from whyrl.evaluation.writing import Row
from whyrl.show.pages import png_url, report_page

COLOURS = {NEEDS: "--bad", MISLED: "--gold", UNCLEAR: "--soft"}
STYLE = """
body { max-width: 1060px; }
section { margin-bottom: 14px; overflow-x: auto; }
section h1 { margin-bottom: 8px; }
.told p { margin: 5px 0; font-size: 16px; }
.told p:last-child { color: var(--soft); font-size: 14px; }
table { width: 100%; margin-top: 14px; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 6px 16px 6px 0; border-bottom: 1px solid var(--line); text-align: left; }
th { color: var(--soft); font-size: 12.5px; font-weight: 600; }
td span { white-space: nowrap; }
td img { display: block; width: 56px; height: 40px; padding: 3px; border-radius: 6px; background: #3a3d4a;
  object-fit: contain; image-rendering: pixelated; }
svg { display: block; width: 100%; min-width: 180px; height: 22px; overflow: visible; }
"""
METHOD = (
    "Each part was hidden alone, with what is usual there, in games from the same seeds. Lines are 95% intervals. "
    f"As many parts are tried, a need must be {SURE:.0%} sure. "
    f"The band is {SMALL:.0%} of what the agent earns over random play. Parts that stand in for each other can each "
    "look needless. An action counts as changed if the agent's best one would be another with nothing hidden."
)


def page(findings: Sequence[Findings]) -> str:
    parts = [*map(_section, findings), f'<p class="soft small">{METHOD}</p>']
    return report_page("Audit", "What does it rely on?", STYLE, parts)


def _section(own: Findings) -> str:
    told = "".join(f"<p>{escape(sentence)}</p>" for sentence in own.sentences)
    headings = ("", "Hidden", "Verdict", "Score", "Change of score", "", "Actions changed")
    rows = [own.rows[0], *sorted(own.rows[1:], key=lambda row: row["change"])]
    reach = [SMALL * own.earned, -SMALL * own.earned]
    reach += [row[key] for row in rows for key in ("change", "change_low", "change_high") if row[key] is not None]
    left, right = min(reach), max(reach)
    lines = "".join(_line(own, row, left, right) for row in rows)
    table = f"<table><tr>{''.join(f'<th>{heading}</th>' for heading in headings)}</tr>{lines}</table>"
    place = "" if own.env.replace("_", "") == own.agent else f' <span class="soft">in {escape(own.env)}</span>'
    title = f"<h1>{escape(own.agent)}{place}</h1>"
    return f'<section class="card">{title}<div class="told">{told}</div>{table}</section>'


def _line(own: Findings, row: Row, left: float, right: float) -> str:
    picture, colour = own.pictures[row["part"]], f"var({COLOURS.get(row['verdict'], '--good')})"
    spread = "" if row["low"] is None else f"({amount(row['low'])} to {amount(row['high'])})"
    cells = [
        "" if picture is None else f'<img alt="" src="{png_url(picture)}">',
        f"<b>{escape(row['part'])}</b>",
        f'<span style="color:{colour}">{row["verdict"]}</span>',
        f'{amount(row["score"])} <span class="soft small">{spread}</span>',
    ]
    if row["part"] == NOTHING:
        cells += ["", "", ""]
    else:
        bar = _bar(row, SMALL * own.earned, left, right, colour)
        cells += [bar, amount(row["change"]), f"{row['actions_changed']:.0%}"]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _bar(row: Row, small: float, left: float, right: float, colour: str) -> str:
    width = right - left or 1

    def x(value: float) -> str:
        return f"{(value - left) / width:.2%}"

    low, high = (row["change"] if row[key] is None else row[key] for key in ("change_low", "change_high"))
    return (
        f'<svg aria-hidden="true"><rect x="{x(-small)}" width="{2 * small / width:.2%}" height="22" '
        f'fill="var(--well)"/><line x1="{x(0)}" x2="{x(0)}" y2="22" stroke="var(--soft)"/>'
        f'<line x1="{x(low)}" x2="{x(high)}" y1="11" y2="11" stroke="{colour}" stroke-width="2"/>'
        f'<circle cx="{x(row["change"])}" cy="11" r="4.5" fill="{colour}"/></svg>'
    )
