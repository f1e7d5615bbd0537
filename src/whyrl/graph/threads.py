"""Spread chunks of work over the threads that PyTorch is allowed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")
_changing = Lock()


def width() -> int:
    """How many threads PyTorch may use from this one."""
    with _changing:
        return torch.get_num_threads()


def in_threads(function: Callable[[A], B], items: Sequence[A]) -> Iterator[B]:
    """`map`, in order and with few results waiting. `torch.set_num_threads` sets the width."""
    threads = width()
    if threads == 1 or len(items) == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads, initializer=_set_width, initargs=(1,)) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def one_thread() -> Iterator[None]:
    """For small steps. On a busy machine, PyTorch's threads spend them waiting for each other."""
    threads = width()
    _set_width(1)
    try:
        yield
    finally:
        _set_width(threads)


def _set_width(count: int) -> None:
    """For this thread alone. PyTorch also makes it the width of every later thread, so another thread undoes that.

    A thread whose very first use of PyTorch falls in between keeps `count`, unless that use is `width`.
    """
    with _changing:
        if torch.get_num_threads() == count:
            return
        with ThreadPoolExecutor(1) as other:
            usual = other.submit(torch.get_num_threads).result()
            torch.set_num_threads(count)
            other.submit(torch.set_num_threads, usual).result()
