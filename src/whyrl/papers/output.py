"""A reproduction's numbers, as JSON and as tables to read."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from whyrl.core.files import atomic
from whyrl.evaluation.writing import number

VERSION = 1


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(number, row))} |" for row in [header, ["---"] * len(header), *rows]]
    return "\n".join([f"## {title}\n", *lines])


def write_results(folder: Path, results: dict[str, Any], tables: Sequence[str]) -> str:
    text = "\n\n".join(tables) + "\n"
    files = {"results.json": json.dumps({"version": VERSION, **results}, indent=1), "results.md": text}
    for name, content in files.items():
        with atomic(folder / name) as draft:
            draft.write_text(content, encoding="utf-8")
    return text
