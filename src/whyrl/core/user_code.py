"""Code that the user names, as `FILE.py:name`. No name that comes from a checkpoint may reach this."""

import re
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whyrl.core.errors import WhyrlError, unknown


def names_code(text: str) -> bool:
    return bool(re.search(r"\.py(:[^/\\]*)?$", text.strip()))


def find(spec: str, what: str) -> Any:
    file, _, name = spec.strip().rpartition(":")
    path, name = Path(file).expanduser(), name.removesuffix("()")
    if not file or not name.isidentifier():
        raise WhyrlError(f"The {what} is given as {spec!r}; write it as FILE.py:Name.")
    if not path.is_file():
        raise WhyrlError(f"Cannot read the {what} file {file}: there is no such file.")
    sys.path.insert(0, str(path.resolve().parent))  # It may import its neighbours.
    try:
        with running(f"run {file}"):
            names = runpy.run_path(str(path), run_name=f"whyrl_{what}")
    finally:
        sys.path.pop(0)
    if name not in names:
        own = [key for key, value in names.items() if getattr(value, "__module__", None) == f"whyrl_{what}"]
        raise unknown(f"name in {file}:", name, own)
    return names[name]


@contextmanager
def running(task: str) -> Iterator[None]:
    """Whatever the user's code raises becomes one message."""
    try:
        yield
    except WhyrlError:
        raise
    except (Exception, SystemExit) as error:
        raise WhyrlError(f"Cannot {task}: {type(error).__name__}: {error}") from error
