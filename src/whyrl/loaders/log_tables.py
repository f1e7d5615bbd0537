"""A log as a table with a row for each step: which columns are features, and which say what was done."""

import re
from math import prod
from pathlib import Path
from typing import Any

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, array_name, as_given
from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size
from whyrl.levels.text import decoded
from whyrl.loaders.log_roles import plain, role_of
from whyrl.loaders.table import TRUTHS, Table

MAX_BYTES = 2**28
COUNTERS = r"|unnamed: \d+|index|row|#|t|time|(time ?)?step|timestamp|frame"  # Features only if the agent needs them.
PARTS = r"(actions?|(?:action )?masks?) ?[.\[]?\d+\]?"  # Such as action_0 and mask[2].
STEP_ROLES = ("actions", "rewards", "ends", "starts", "games")


def table_arrays(path: Path, agent: Agent, most: int | None) -> dict[str, Any]:
    """The arrays that an `.npz` of the same log, or of its first `most` rows, would hold."""
    check_size("as a table, it", path.stat().st_size, MAX_BYTES)
    table = Table(decoded(path.read_bytes()), most)
    roles, rest = _roles(table, agent)
    arrays: dict[str, Any] = {name: table.numbers(columns) for name, columns in roles.items() if name != "actions"}
    if "actions" in roles:
        named = {name.lower(): number for number, name in enumerate(agent.actions.names if agent.actions else ())}
        actions = table.numbers(roles["actions"], TRUTHS | named)
        arrays["actions"] = actions[:, 0] if actions.shape[1] == 1 else actions
    names = {}
    for entry, columns in _entries(table.header, rest, agent).items():
        shape = agent.sensors[entry].shape if agent.sensors else (len(columns),)
        arrays[array_name("observations", entry)] = table.numbers(columns).reshape(-1, *shape)
        own = [_own_name(table.header[column], entry) for column in columns]
        if len(shape) <= 1 and not all(name.isdigit() for name in own):
            names[entry] = own
    return arrays | {"feature_names": as_given(names)} if names else arrays


def _roles(table: Table, agent: Agent) -> tuple[dict[str, list[int]], list[int]]:
    """The columns that say what was done and what followed, and the other columns of numbers."""
    roles: dict[str, list[int]] = {}
    header, rest = table.header, []
    for column, name in enumerate(header):
        if part := re.fullmatch(PARTS, plain(name)):
            roles.setdefault(str(role_of(part[1])), []).append(column)
        elif role_of(name) in STEP_ROLES:
            roles.setdefault("actions" if role_of(name) == "actions" else name, []).append(column)
        elif table.has_numbers(column):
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
