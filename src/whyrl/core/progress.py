"""Progress bars on a terminal's standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
QUIET_SECONDS = 0.5


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`. A bar appears only if the work turns out to be long."""
    rest, start = iter(items), time.monotonic()
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() - start > QUIET_SECONDS and done != total:
            yield from _with_bar(rest, description, done, total)


def _with_bar(rest: Iterator[T], description: str, done: int, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=sys.stderr)
    with Progress(console=console, transient=True, disable=not (console.is_terminal or console.is_jupyter)) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in rest:
            yield item
            bar.advance(task)
