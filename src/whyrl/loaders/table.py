"""A table of numbers under a header, as programs and spreadsheets save it."""

import csv
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from math import nan

import numpy as np

from whyrl.core.errors import WhyrlError

DELIMITERS = ",;\t|"
SAMPLE = 50  # The rows in which the header is looked for.
TRUTHS = {"true": 1, "false": 0}
DECIMAL_COMMA = re.compile(r"[-+\d]+,[-+\deE]+")
Row = tuple[int, list[str]]  # With its line's number.


class Table:
    """A title above the header, units below it, comments and empty rows are passed over, as are rows after `most`."""

    def __init__(self, text: str, most: int | None = None) -> None:
        lines = text.split("\n")
        samples = {delimiter: list(islice(_rows(lines, delimiter), SAMPLE)) for delimiter in DELIMITERS}
        delimiter = max(samples, key=lambda each: sum(_count_numbers(row) for _, row in samples[each]))
        top = samples[delimiter]
        first = _first_of_the_data(top)
        header = _header(top[:first], _width(top[first][1]))
        self.header = [header[0].removeprefix("# "), *header[1 : _width(header)]]  # As np.savetxt writes it.

        def data() -> Iterator[Row]:
            rows = islice(_rows(lines, delimiter), first, None)
            return islice(((n, row) for n, row in rows if row != header and not row[0].startswith(("# ", "```"))), most)

        cells = (cell for _, row in data() for cell in row if "," in cell)
        self._decimal_commas = delimiter != "," and any(map(DECIMAL_COMMA.fullmatch, cells))
        self._lines: list[int] = []
        self._words: dict[int, dict[int, str]] = defaultdict(dict)  # By column and row: cells that are not numbers.
        values = array("d")
        for line, row in data():
            values.extend(self._read(line, row))
            self._lines.append(line)
        self._values = np.frombuffer(values).reshape(len(self._lines), len(self.header))

    def has_numbers(self, column: int) -> bool:
        words = self._words[column].values()
        return len(words) < len(self._lines) or any(w.lower() in TRUTHS or _number(w) is not None for w in set(words))

    def numbers(self, columns: list[int], meanings: Mapping[str, int] = TRUTHS) -> np.ndarray:
        """`meanings` has the words, in lower case, that may stand for numbers."""
        values = self._values[:, columns]
        for row, place in np.argwhere(~np.isfinite(values)).tolist():
            cell = self._words[columns[place]].get(row, str(values[row, place]))
            if cell.lower() not in meanings:
                held = f"holds {cell[:40]!r}" if cell else "is empty"
                needed = "a plain number with a decimal comma" if self._decimal_commas else "a plain, finite number"
                name = self.header[columns[place]][:40]
                raise WhyrlError(f"in line {self._lines[row]}, {name!r} {held}. It must be {needed}.")
            values[row, place] = meanings[cell.lower()]
        return values

    def _read(self, line: int, row: list[str]) -> list[float]:
        """A cell that is no number is NaN, and is kept among the words."""
        width = len(self.header)
        if any(row[width:]):
            raise WhyrlError(f"line {line} has {_width(row)} cells, but the header has {width} names.")
        cells = row[:width] + [""] * (width - len(row))
        if not self._decimal_commas:
            with suppress(ValueError):
                return list(map(float, cells))
        thousands_mark, numbers = "." if self._decimal_commas else ",", []
        for column, cell in enumerate(cells):
            number = None if thousands_mark in cell else _number(cell)
            if number is None:
                self._words[column][len(self._lines)] = cell
            numbers.append(nan if number is None else number)
        return numbers


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Those that are not empty. Line by line, so that a stray quote cannot swallow the rows after it."""
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        if any(cells):
            yield number, cells


def _number(text: str) -> float | None:
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


def _count_numbers(row: list[str]) -> int:
    return sum(_number(cell) is not None for cell in row)


def _width(row: list[str]) -> int:
    """Without the empty cells at its end."""
    return max(number for number, cell in enumerate(row, 1) if cell)


def _first_of_the_data(rows: list[Row]) -> int:
    """Most of its cells are numbers. pandas heads unnamed columns with 0, 1, 2 and so on."""
    for place, (_, row) in enumerate(rows):
        filled = [cell for cell in row if cell and cell.lower() not in TRUTHS]
        counts_up = place == 0 and len(filled) > 2 and filled == [str(number) for number in range(len(filled))]
        if 2 * _count_numbers(row) > len(filled) and not counts_up:
            return place
    raise WhyrlError("it has no rows of numbers. Give an .npz, or a CSV file with a row for each step.")


def _header(above: list[Row], width: int) -> list[str]:
    """The first of the fullest rows above the data."""
    if not above:
        raise WhyrlError("it has no header. Put a row of feature names above the first step.")
    line, header = max(above, key=lambda row: sum(map(bool, row[1][1:])))
    if _width(header) < width:
        raise WhyrlError(f"the header in line {line} has {_width(header)} names, but a step has {width} cells.")
    return header
