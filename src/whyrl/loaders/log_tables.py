"""A log as a table: a header of names, and then a row for each step, as programs and spreadsheets save it."""

import csv
import re
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, array_name, as_given
from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size
from whyrl.levels.text import decoded
from whyrl.loaders.log_roles import plain, role_of

MAX_BYTES = 2**28
DELIMITERS = ",;\t|"
SAMPLE = 50  # The lines in which the header is looked for.
WORDS = {"true": "1", "false": "0"}
COUNTERS = r"|unnamed: \d+|index|row|#|t|time|(time ?)?step|timestamp|frame"  # Features only if the agent needs them.
PARTS = r"(actions?|(?:action )?masks?) ?[.\[]?\d+\]?"  # Such as action_0 and mask[2].
STEP_ROLES = ("actions", "rewards", "ends", "starts", "games")
Row = tuple[int, list[str]]  # With its line's number.


def table_arrays(path: Path, agent: Agent) -> dict[str, Any]:
    """The arrays that an `.npz` of the same log would hold."""
    check_size("as a table, it", path.stat().st_size, MAX_BYTES)
    table = Table(decoded(path.read_bytes()))
    roles, rest = _roles(table.header, agent)
    arrays: dict[str, Any] = {name: table.numbers(columns) for name, columns in roles.items() if name != "actions"}
    if "actions" in roles:
        actions = table.numbers(roles["actions"], agent.actions.names if agent.actions else ())
        arrays["actions"] = actions[:, 0] if actions.shape[1] == 1 else actions
    names = {}
    for entry, columns in _entries(table.header, rest, agent).items():
        shape = agent.sensors[entry].shape if agent.sensors else (len(columns),)
        arrays[array_name("observations", entry)] = table.numbers(columns).reshape(-1, *shape)
        if len(shape) <= 1:
            names[entry] = [_own_name(table.header[column], entry) for column in columns]
    return arrays | {"feature_names": as_given(names)} if names else arrays


class Table:
    """Its header is the first row that is as wide as the steps. A title above it, and empty rows, are passed over."""

    def __init__(self, text: str) -> None:
        lines = text.split("\n")
        sample = [line for line in lines if line.strip()][:SAMPLE]
        delimiter = max(DELIMITERS, key=lambda each: sum(map(_count_numbers, _cells(sample, each))))
        rows = [(n, row) for n, row in enumerate(_cells(lines, delimiter), 1) if any(row)]
        first = next((n for n, (_, row) in enumerate(rows[:SAMPLE]) if _is_step(row)), None)
        if first is None:
            raise WhyrlError("it has no rows of numbers. Give an .npz, or a CSV file with a row for each step.")
        if first == 0:
            raise WhyrlError("it has no header. Put a row of feature names above the first step.")
        width = max(_width(row) for _, row in rows[first - 1 : first + 1])
        line, header = rows[first - 1]
        if _width(header) < width:
            raise WhyrlError(f"the header in line {line} has {_width(header)} names, but a step has {width} cells.")
        self.rows: list[Row] = [(n, row) for n, row in rows[first:] if row != header and not row[0].startswith("#")]
        self.header = [header[0].removeprefix("# "), *header[1:width]]  # As np.savetxt writes it.
        self.commas = delimiter != "," and any(re.fullmatch(r"[-+\d]+,[-+\deE]+", c) for _, r in self.rows for c in r)
        for line, row in self.rows:
            if _width(row) > width:
                raise WhyrlError(f"line {line} has {_width(row)} cells, but the header has {width} names.")

    def numbers(self, columns: list[int], names: tuple[str, ...] = ()) -> np.ndarray:
        """`names` may stand for the numbers from 0."""
        words = {plain(name): str(number) for number, name in enumerate(names)} | WORDS
        return np.array([[self._number(row, column, words) for column in columns] for row in self.rows])

    def _number(self, row: Row, column: int, words: dict[str, str]) -> float:
        line, cells = row
        cell = cells[column] if column < len(cells) else ""
        text = words.get(plain(cell), cell) if cell[:1].isalpha() else cell
        number = None if ("." if self.commas else ",") in text else _number(text)
        if number is None or not np.isfinite(number):
            held = f"holds {cell[:40]!r}" if cell else "is empty"
            needed = "a number with a decimal comma, as in the other lines" if self.commas else "a finite number"
            raise WhyrlError(f"in line {line}, {self.header[column][:40]!r} {held}. It must be {needed}.")
        return number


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


def _is_step(row: list[str]) -> bool:
    return 2 * _count_numbers(row) > sum(bool(cell) and cell.lower() not in WORDS for cell in row)


def _roles(header: list[str], agent: Agent) -> tuple[dict[str, list[int]], list[int]]:
    """The columns that say what was done and what followed, and the others."""
    roles: dict[str, list[int]] = {}
    rest = []
    for column, name in enumerate(header):
        if part := re.fullmatch(PARTS, plain(name)):
            roles.setdefault(str(role_of(part[1])), []).append(column)
        elif role_of(name) in STEP_ROLES:
            roles.setdefault("actions" if role_of(name) == "actions" else name, []).append(column)
        else:
            rest.append(column)
    needed = sum(prod(sensor.shape) for sensor in agent.sensors.values())
    counters = [column for column in rest if re.fullmatch(COUNTERS, plain(header[column]))]
    keeps_time = len(rest) == needed and all(plain(header[column]) in ("t", "time") for column in counters)
    return roles, rest if keeps_time else [column for column in rest if column not in counters]


def _entries(header: list[str], columns: list[int], agent: Agent) -> dict[str, list[int]]:
    """Each sensor's columns. In a dict, their names begin with the sensor's."""
    entries = {}
    for entry, sensor in agent.sensors.items():
        own = [column for column in columns if entry == ONLY or _own_name(header[column], entry) != header[column]]
        named = {plain(_own_name(header[column], entry)): column for column in own}
        known = [plain(name) for name in getattr(sensor, "names", ())]
        entries[entry] = [named[name] for name in known] if known and named.keys() >= set(known) else own
        if len(entries[entry]) != prod(sensor.shape):
            raise WhyrlError(_miscount([header[column] for column in own], entry, prod(sensor.shape), agent.name))
    return entries or {ONLY: columns}


def _own_name(name: str, entry: str) -> str:
    """`goal.x` is the feature x of the entry goal."""
    return name if entry == ONLY else re.sub(rf"^{re.escape(entry)}[./:](?=.)", "", name)


def _miscount(names: list[str], entry: str, count: int, agent: str) -> str:
    if entry != ONLY:
        return f"{len(names)} columns are named like {entry}.NAME, but {agent} takes {count} numbers as {entry!r}."
    listed = ", ".join(names[:12])[:300] + ", ..." * (len(names) > 12)
    return (
        f"it has {len(names)} features ({listed}), but {agent} takes {count}. Keep a column for each, in the agent's "
        "order. Those named step, episode, action, reward and done are not counted."
    )
