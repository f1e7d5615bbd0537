"""Gym and Gymnasium spaces, from what Stable-Baselines3 saves of them."""

import base64
import re
import warnings
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from whyrl.core.errors import WhyrlError
from whyrl.loaders.inert import Inert, array, as_dict, number, read_pickle
from whyrl.loaders.networks import check_input


def unpickled(entry: Any) -> Any:
    """An entry of a zip's `data` as inert records, or None if its pickle was taken out."""
    text = entry.get(":serialized:") if isinstance(entry, dict) else None
    return read_pickle(base64.b64decode(text)) if text else None


def saved_space(entry: dict[str, Any]) -> Any:
    record = unpickled(entry)
    return _printed_space(entry) if record is None else pickled_space(record)


def pickled_space(record: Inert, nested: bool = False) -> Any:
    fields, kind = record.state, record.name.rpartition(".")[2]
    if kind == "Dict" and not nested:
        return spaces.Dict([(name, pickled_space(each, True)) for name, each in as_dict(fields["spaces"]).items()])
    if kind == "Box":
        return _box(array(fields["low"]), array(fields["high"]))
    if kind == "Discrete":
        return spaces.Discrete(_counts([number(fields["n"])])[0])
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(_counts(array(fields["nvec"])))
    if kind == "MultiBinary":
        return spaces.MultiBinary(_shape(fields))
    raise WhyrlError(f"it has a space of the kind {kind[:40]}, which Stable-Baselines3's own policies do not take.")


def _printed_space(entry: dict[str, Any]) -> Any:
    """Beside each pickle are printed copies of its fields, in which long arrays are abridged."""
    kind = entry[":type:"].strip("<>'").rpartition(".")[2]
    if kind == "Box":
        low, high = (_printed_array(entry[side], _shape(entry)).astype(entry["dtype"]) for side in ("low", "high"))
        return _box(low, high)
    if kind == "Discrete":
        return spaces.Discrete(_counts([int(entry["n"])])[0])
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(_counts(_printed_array(entry["nvec"], _shape(entry)).astype(int)))
    if kind == "MultiBinary":
        return spaces.MultiBinary(_shape(entry))
    raise WhyrlError(f"the saved description of its {kind[:40]} space has been emptied. Use the file as it was saved.")


def _printed_array(text: str, shape: tuple[int, ...]) -> np.ndarray:
    values = np.array(re.findall(r"[^\s\[\],]+", text.replace("...", "")), float)
    if values.size == prod(shape):
        return values.reshape(shape)
    return np.full(shape, values[0] if len(set(values)) == 1 else np.copysign(np.inf, values.sum()))


def _shape(fields: dict[str, Any]) -> tuple[int, ...]:
    return check_input([number(side) for side in fields["_shape" if "_shape" in fields else "shape"]])


def _counts(counts: Any) -> Any:
    check_input([sum(map(int, np.ravel(counts)))])
    return counts


def _box(low: np.ndarray, high: np.ndarray) -> spaces.Box:
    with warnings.catch_warnings(action="ignore"):
        return spaces.Box(low.copy(), high.copy(), low.shape, low.dtype.type)
