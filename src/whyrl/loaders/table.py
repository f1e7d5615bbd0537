"""A table of numbers under a header, as programs and spreadsheets save it."""

import csv
import math
import re
from collections.abc import Mapping

import numpy as np

from whyrl.core.errors import WhyrlError

DELIMITERS = ",;\t|"
SAMPLE = 50  # The lines in which the header is looked for.
TRUTHS = {"true": 1, "false": 0}
Row = tuple[int, list[str]]  # With its line's number.


class Table:
    """A title above the header, units below it, comments and empty rows are passed over."""

    def __init__(self, text: str) -> None:
        lines = text.split("\n")
        sample = [line for line in lines if line.strip()][:SAMPLE]
        delimiter = max(DELIMITERS, key=lambda each: sum(map(_count_numbers, _cells(sample, each))))
        rows = [(line, row) for line, row in enumerate(_cells(lines, delimiter), 1) if any(row)]
        first = _first_of_the_data(rows)
        header = _header(rows[:first], _width(rows[first][1]))
        self.header = [header[0].removeprefix("# "), *header[1 : _width(header)]]  # As np.savetxt writes it.
        self.rows = [(line, row) for line, row in rows[first:] if row != header and not re.match("# |```", row[0])]
        cells = (cell for _, row in self.rows for cell in row)
        self.decimal_commas = delimiter != "," and any(re.fullmatch(r"[-+\d]+,[-+\deE]+", cell) for cell in cells)
        for line, row in self.rows:
            if _width(row) > len(self.header):
                raise WhyrlError(f"line {line} has {_width(row)} cells, but the header has {len(self.header)} names.")

    def has_numbers(self, column: int) -> bool:
        cells = (row[column] for _, row in self.rows if column < len(row))
        return any(cell.lower() in TRUTHS or _number(cell) is not None for cell in cells)

    def numbers(self, columns: list[int], words: Mapping[str, int] = TRUTHS) -> np.ndarray:
        """`words`, in lower case, may stand for numbers."""
        return np.array([[self._number(row, column, words) for column in columns] for row in self.rows], float)

    def _number(self, row: Row, column: int, words: Mapping[str, int]) -> float:
        line, cells = row
        cell = cells[column] if column < len(cells) else ""
        other_mark = "." if self.decimal_commas else ","  # It would be one between thousands.
        number = None if other_mark in cell else _number(cell)
        if number is not None and math.isfinite(number):
            return number
        if cell.lower() in words:
            return words[cell.lower()]
        held = f"holds {cell[:40]!r}" if cell else "is empty"
        needed = "a plain number with a decimal comma" if self.decimal_commas else "a plain, finite number"
        raise WhyrlError(f"in line {line}, {self.header[column][:40]!r} {held}. It must be {needed}.")


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    """Line by line, so that a stray quote cannot swallow the rows after it."""
    rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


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
    for place, (_, row) in enumerate(rows[:SAMPLE]):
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
