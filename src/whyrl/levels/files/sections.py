"""Where one level ends and the next begins, in a file of rows, gaps and lines of text."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial

from whyrl.levels.entries import shown
from whyrl.levels.files.found import Entry, Found
from whyrl.levels.game import Size
from whyrl.levels.words import abridged

Kind = Enum("Kind", "ROW GAP TEXT")
Row = Sequence[str]


@dataclass
class Line:
    kind: Kind
    cells: Row
    text: str


def split(lines: list[Line], size: Size | None, make: Callable[[list[Row]], Found]) -> tuple[list[Entry], list[str]]:
    """The levels, and notes on what lay between them. Text ends a level, and so does a gap unless `size` mends it."""
    entries: list[Entry] = []
    notes, title = [], ""
    for is_text, group in itertools.groupby(lines, lambda line: line.kind is Kind.TEXT):
        run = list(group)
        if is_text:
            title = " ".join(line.text.lstrip(";#/ ") for line in run[-2:])
            after = [line.text[6:].strip() for line in run if line.text.lower().startswith("title:")]
            if after and entries and not entries[-1].title:  # As in .sok files.
                entries[-1].title, title = after[0], ""
            continue
        blocks = [
            [line.cells for line in block]
            for kind, block in itertools.groupby(run, lambda line: line.kind)
            if kind is Kind.ROW
        ]
        if _is_one_level(blocks, size):
            blocks, notes = [[row for block in blocks for row in block]], ["Empty lines between rows were skipped."]
        entries += [Entry("" if n else title, partial(make, block)) for n, block in enumerate(blocks)]
        title = ""
    texts = [line.text for line in lines if line.kind is Kind.TEXT]
    if texts:
        notes.append(f"Text that is no row of tiles was skipped: {abridged(map(shown, texts), 2)}.")
    return entries, notes


def _is_one_level(blocks: list[list[Row]], size: Size | None) -> bool:
    """Rows with a gap after each are one level, and so are pieces that add up to just the expected size."""
    widths = {len(row) for block in blocks for row in block}
    if size is None or len(blocks) < 2 or len(widths) > 1:
        return False
    height, (width,) = sum(map(len, blocks)), widths
    return height == len(blocks) or size in ((height, width), (height - 2, width - 2))


def without_margins(rows: list[Row]) -> list[str]:
    texts = ["".join(row).rstrip() for row in rows]
    indent = min(len(text) - len(text.lstrip()) for text in texts)
    return [text[indent:] for text in texts]
