"""Read a pickle or a joblib file as data. Every class and function in it becomes an inert record."""

import io
import pickle
import re
from collections.abc import Callable
from math import prod
from typing import Any, ClassVar

import numpy as np

from whyrl.core.errors import WhyrlError

MAX_NAMES, MAX_ITEMS = 100_000, 1_000_000  # Of classes and functions, and in all its lists and dicts together.


class Inert:
    """What would have been called, with which arguments, and the state that it would have been given."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any]  # If it is a kind of list,
    entries: dict[Any, Any]  # or of dict.

    def __new__(cls, *args: Any, **_: Any) -> "Inert":
        self = super().__new__(cls)
        self.args, self.items, self.entries = args, [], {}
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "Inert":
        """cloudpickle calls what an earlier call gave."""
        return Inert(self, *args)

    def append(self, item: Any) -> None:
        self.items.append(item)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value


def as_dict(value: Any) -> dict[Any, Any]:
    """The dict or `OrderedDict` that a value stands for."""
    if not isinstance(value, Inert):
        return dict(value)
    return value.entries or dict(*value.args)


def number(value: Any) -> Any:
    """The Python or NumPy number that a value stands for."""
    if not isinstance(value, Inert):
        return value
    if value.name.endswith(".scalar"):
        return np.frombuffer(value.args[1], _dtype(value.args[0])).item()
    return array(value).item()


def array(value: Any) -> np.ndarray:
    """The NumPy array that a record stands for."""
    if isinstance(value, np.ndarray):
        return value
    if value.name.endswith("_frombuffer"):
        data, dtype, shape, order = value.args[:4]
    else:
        _, shape, dtype, fortran, data = value.state
        order = "F" if fortran else "C"
    return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order)


def _dtype(record: Inert) -> np.dtype[Any]:
    code, byte_order = record.args[0], record.state[1]
    if not re.fullmatch("[<>|=][fiub][1248]", byte_order + code):
        raise WhyrlError("it holds an array of something other than numbers.")
    return np.dtype(byte_order + code)


def _flat_tuples(load: Callable[[Any], None]) -> Callable[[Any], None]:
    """Hashing deeply nested tuples can hang or crash Python, so an outer tuple becomes a list."""

    def guarded(self: Any) -> None:
        load(self)
        if any(isinstance(item, tuple) for item in self.stack[-1]):
            self.stack[-1] = list(self.stack[-1])

    return guarded


class _Reader(pickle._Unpickler):
    """The pure-Python unpickler, since joblib puts raw bytes in the middle of the stream."""

    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, data: bytes) -> None:
        self.file = io.BytesIO(data)
        self.names = self.items = 0
        super().__init__(self.file)

    def find_class(self, module: str, name: str) -> type[Inert]:
        self.names += 1
        if self.names > MAX_NAMES:
            raise WhyrlError(f"it names more than {MAX_NAMES:,} Python objects.")
        return type("Inert", (Inert,), {"name": f"{module}.{name}"})

    def pop_mark(self) -> list[Any]:
        """Called for each batch of a list's or a dict's items."""
        items: list[Any] = super().pop_mark()  # type: ignore[misc]
        self.items += len(items)
        if self.items > MAX_ITEMS:
            raise WhyrlError(f"it is a pickle of more than {MAX_ITEMS:,} Python objects, and no agent's file is.")
        return items

    def load_build(self) -> None:
        state, record = self.stack.pop(), self.stack[-1]
        if not isinstance(record, Inert):
            raise pickle.UnpicklingError("state for something that is not an object")
        record.state = state
        if record.name.endswith("NumpyArrayWrapper"):
            self.stack[-1] = self._raw_array(state)

    def _raw_array(self, state: dict[str, Any]) -> np.ndarray:
        dtype, shape = _dtype(state["dtype"]), state["shape"]
        if len(shape) > 8 or not all(isinstance(side, int) and 0 <= side < 2**62 for side in shape):
            raise pickle.UnpicklingError("an array without a shape")
        if state.get("numpy_array_alignment_bytes"):
            self.file.read(self.file.read(1)[0])
        size = prod(shape) * dtype.itemsize
        if size > len(self.file.getvalue()) - self.file.tell():
            raise WhyrlError(
                f"it is cut short, or an array's header is wrong: it claims {size:,} bytes that are not there."
            )
        return np.frombuffer(self.file.read(size), dtype).reshape(shape, order=state["order"])

    dispatch[pickle.BUILD[0]] = load_build
    # This one reads what is there, and does not first allocate what the file claims.
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]
    for _code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:
        dispatch[_code] = _flat_tuples(dispatch[_code])


def read_pickle(data: bytes) -> Any:
    return _Reader(data).load()
