"""Spread chunks of work over the threads that PyTorch is allowed."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")


def in_threads(function: Callable[[A], B], items: Sequence[A]) -> Iterator[B]:
    """`map`, in order and with few results waiting. `torch.set_num_threads` sets the width."""
    threads = torch.get_num_threads()
    if threads == 1 or len(items) == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[B]] = deque()
    # A new thread's first call to PyTorch gives it the width that is set here.
    with one_thread(), ThreadPoolExecutor(threads, initializer=torch.get_num_threads) as pool:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def one_thread() -> Iterator[None]:
    """For small steps. On a busy machine, PyTorch's threads spend them waiting for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
