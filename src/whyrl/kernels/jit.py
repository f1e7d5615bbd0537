"""How whyrl compiles its Numba kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "nnan"}}
FROM_PYTHON: dict[str, Any] = {"no_cfunc_wrapper": True}
INLINED: dict[str, Any] = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Serial, free of the interpreter lock, and cached on disk wherever Numba may write.

    Users wait for it to compile. Sorting, fancy indexing, assigning one array to another and calling another kernel
    each add seconds, so leave those to Python.
    """
    try:
        return numba.njit(cache=True, **FROM_PYTHON, **OPTIONS)(function)
    except RuntimeError:  # Both the package and the home folder are read-only.
        return numba.njit(**OPTIONS)(function)


def helper(function: F) -> F:
    """A part of a kernel that allocates nothing, and so need not count references to its arrays."""
    return numba.njit(**INLINED, **OPTIONS)(function)
