"""A batch of states is one array, or a dict of arrays. Inside whyrl it is always a dict, by sensor."""

from collections.abc import Mapping
from contextlib import suppress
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


def column_names(states: Any) -> Any:
    """Those of a data frame, or of each in a dict, unless they are mere numbers."""
    columns = {name: list(batch.columns) for name, batch in by_name(states).items() if hasattr(batch, "columns")}
    named = {name: own for name, own in columns.items() if any(isinstance(column, str) for column in own)}
    return as_given(named) or ()


def numbers(what: str, given: Any, *, copy: bool = True) -> np.ndarray:
    plain = [_untensored(each) for each in given] if isinstance(given, list | tuple) else _untensored(given)
    try:
        array = np.array(plain) if copy else np.asarray(plain)
    except ValueError as error:
        raise WhyrlError(f"The entries of the {what} differ in shape. Give them all the same one.") from error
    if array.dtype == object and hasattr(given, "columns"):  # A data frame with true and false beside its numbers.
        with suppress(TypeError, ValueError):
            array = array.astype(float)
    if array.dtype.kind not in "buif":
        held = "text" if array.dtype.kind in "SU" else f"values of type {array.dtype}"
        raise WhyrlError(f"For the {what}, numbers are needed, but a {type(given).__name__} of {held} was given.")
    return array


def _untensored(given: Any) -> Any:
    """A tensor may need gradients, be on a GPU, or have a precision that NumPy lacks."""
    if not hasattr(given, "detach"):
        return given
    tensor = given.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def with_tuples(settings: Mapping[str, Any]) -> dict[str, Any]:
    """JSON gives a frozen type's tuples back as lists."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in settings.items()}
