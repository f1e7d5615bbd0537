"""The result of an audit, as text, CSV, JSON or a page."""

from dataclasses import dataclass
from html import escape

from whyrl.core.files import PathLike
from whyrl.evaluation.audit.findings import Findings, amount
from whyrl.evaluation.audit.page import page
from whyrl.evaluation.writing import Row, aligned, save_report

VERSION = 1


@dataclass(frozen=True, repr=False)
class Audit:
    """`str(report)` opens with the sentences.

    Each of the `rows` has the `agent`; the hidden `part`, first "nothing"; the mean `score`, with its 95% interval
    from `low` to `high`; the share of `actions_changed`; the mean `change` of score on the same seeds, from
    `change_low` to `change_high`; a `verdict`; and the number of `episodes`. One episode gives no interval.
    """

    findings: list[Findings]  # For each agent.

    @property
    def rows(self) -> list[Row]:
        return [row for own in self.findings for row in own.rows]

    @property
    def sentences(self) -> dict[str, list[str]]:
        """By agent."""
        return {own.agent: own.sentences for own in self.findings}

    def __repr__(self) -> str:
        return "\n\n".join(self._text(own) for own in self.findings)

    def _text(self, own: Findings) -> str:
        lines = [("hidden", "score", "95% interval", "actions changed", "verdict"), *map(_cells, own.rows)]
        heading = [f"{own.agent}:"] if len(self.findings) > 1 else []
        return "\n".join([*heading, *own.sentences, "", aligned(lines)])

    def _repr_html_(self) -> str:
        height = sum(240 + 24 * len(own.sentences) + 52 * len(own.rows) for own in self.findings)
        style = f"width:100%;height:{min(height, 900)}px;border:0"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(page(self.findings))}"></iframe>'

    def save(self, path: PathLike) -> None:
        """Write `.html`, `.csv` or `.json`."""
        data = {"format": "whyrl-audit", "version": VERSION, "sentences": self.sentences, "rows": self.rows}
        save_report(path, list(self.rows[0]), data, lambda: page(self.findings))


def _cells(row: Row) -> tuple[str, ...]:
    spread = "-" if row["low"] is None else f"{amount(row['low'])} to {amount(row['high'])}"
    return row["part"], amount(row["score"]), spread, f"{row['actions_changed']:.0%}", row["verdict"]
