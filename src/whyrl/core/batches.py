"""A batch of states is one array, or a dict of arrays. Inside whyrl it is always a dict, by sensor."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError

ONLY = ""  # The sensor's name where observations are not a dict.
Named = dict[str, np.ndarray]


def by_name(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {ONLY: value}


def as_given(named: Mapping[str, Any]) -> Any:
    """The reverse of `by_name`."""
    return named[ONLY] if ONLY in named else dict(named)


def array_name(what: str, sensor: str) -> str:
    """Such as `maps`, or `maps/image` for one entry of a dict."""
    return what if sensor == ONLY else f"{what}/{sensor}"


def read_states(states: Any, *, copy: bool) -> Named:
    """Arrays, tensors or lists, a dict of them, or a list of dicts, as checked arrays of one length."""
    if isinstance(states, list | tuple) and states and all(isinstance(state, Mapping) for state in states):
        if any(state.keys() != states[0].keys() for state in states):
            raise WhyrlError("The states are dicts with different keys. Every state needs the same ones.")
        states = {key: [state[key] for state in states] for key in states[0]}
    named = {str(name): numbers("states", batch, copy=copy) for name, batch in by_name(states).items()}
    shapes = as_given({name: batch.shape for name, batch in named.items()})
    if not named or not all(batch.size for batch in named.values()):
        raise WhyrlError(f"There are no states: their shape is {shapes}.")
    if len({batch.shape[:1] for batch in named.values()}) > 1 or not all(batch.ndim for batch in named.values()):
        raise WhyrlError(f"The states have shape {shapes}, but a batch needs one entry for each state, first.")
    return named


def numbers(what: str, given: Any, *, copy: bool = True) -> np.ndarray:
    if hasattr(given, "detach"):  # A tensor, which may be on a GPU or in a precision that NumPy lacks.
        given = given.detach().cpu()
        given = (given.float() if given.is_floating_point() else given).numpy()
    try:
        array = np.array(given) if copy else np.asarray(given)
    except ValueError as error:
        raise WhyrlError(f"The {what} differ in shape. Give a batch of equally shaped {what}.") from error
    if array.dtype.kind not in "buif":
        raise WhyrlError(f"The {what} are a {type(given).__name__} of {array.dtype}, and numbers are needed.")
    return array


def with_tuples(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON gives a frozen type's tuples back as lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}
