"""Trajectories that were logged elsewhere, as an episode: `.npz`, `.npy`, or a table with a header."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, Named, as_given
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, reading
from whyrl.loaders.log_roles import role_of
from whyrl.loaders.log_tables import table_arrays
from whyrl.storage.archive import EPISODE
from whyrl.storage.npz import open_zip

MAX_BYTES = 8 * 2**30


def read_log(path: PathLike, agent: Agent, steps: int | None = None) -> Episode:
    """All of it, or its first `steps`. The agent says which arrays or columns are its states."""
    with reading(path, "a log of states", MAX_BYTES) as file:
        with file.open("rb") as stream:
            start = stream.read(6)
        if start == b"\x93NUMPY":
            return Episode(np.load(file, mmap_mode="r")[:steps])
        if not start.startswith(b"PK"):  # The row after the last may show that a game ended there.
            return _episode(table_arrays(file, agent, steps and steps + 1), agent)[:steps]
        with open_zip(file, MAX_BYTES), np.load(file) as archive:
            if "meta" not in archive or not any(name.startswith(EPISODE) for name in archive):
                return _episode(archive, agent)[:steps]
    return Episode.load(path)[:steps]


def _episode(arrays: Mapping[str, Any], agent: Agent) -> Episode:
    roles: dict[str, Any] = {}
    for name in arrays:
        role = None if name in agent.sensors else role_of(name)
        if role in roles and role != "ends":  # Such as "terminated" and "truncated".
            raise WhyrlError(f"{name!r} and an array before it both stand for the {role}. Keep one of them.")
        if role:
            array = _array(arrays, name)
            roles[role] = np.logical_or(roles[role], array) if role in roles else array
    states = _states(arrays, roles, agent)
    extras = {role: roles[role] for role in ("frames", "masks") if role in roles}
    names = {role: np.array(roles[role]).tolist() for role in ("action_names", "feature_names") if role in roles}
    return Episode(states, roles.get("actions"), roles.get("rewards"), _ends(roles), **extras, **names, copy=False)


def _array(arrays: Mapping[str, Any], name: str) -> Any:
    """An archive's arrays are read one by one, so that those of no use, such as pickled infos, do no harm."""
    try:
        return arrays[name]
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise WhyrlError(
            f"{name!r} holds Python objects, and reading those would run code. Save it as an array of numbers, and "
            "each entry of a dict as an array of its own, named by its key."
        ) from error


def _states(arrays: Mapping[str, Any], roles: Named, agent: Agent) -> Any:
    """A dict's entries are arrays of their own, named as the agent names them, or `observations/NAME`."""
    entries = {}
    for name in arrays:
        role, _, entry = name.partition("/")
        if entry and role_of(role) == "observations":
            entries[entry] = _array(arrays, name)
        elif name in agent.sensors:
            entries[name] = _array(arrays, name)
    if entries:
        return {name: entries[name] for name in agent.sensors if name in entries} or entries
    if "observations" in roles:
        return roles["observations"]
    unused = [name for name in arrays if not role_of(name)]
    if len(unused) == 1 and len(agent.sensors) < 2:
        return as_given({next(iter(agent.sensors), ONLY): _array(arrays, unused[0])})
    needed = ", ".join(map(repr, agent.sensors)) if agent.sensors.keys() - {ONLY} else "'observations'"
    raise WhyrlError(f"it holds {', '.join(map(repr, list(arrays)[:12]))}. Save the states as {needed}.")


def _ends(roles: Named) -> np.ndarray | None:
    if "ends" in roles:
        return roles["ends"]
    if "starts" in roles:
        return np.append(np.ravel(roles["starts"])[1:], False)
    if "games" in roles:
        return np.append(np.diff(np.ravel(roles["games"])) != 0, False)
    return None
