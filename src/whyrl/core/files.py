"""Atomic writing, and the checks that every file we read goes through."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from whyrl.core.errors import WhyrlError

PathLike = str | os.PathLike[str]


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, gone again afterwards unless it was renamed."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on long names.)
        raise WhyrlError(f"Cannot write {path}: it is a folder. Give a file name.")
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WhyrlError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def check_output(path: PathLike, suffixes: Sequence[str]) -> str:
    """Fail now, before any long work, if `path` could not be written. Returns its suffix."""
    with _draft(Path(os.path.realpath(path))):
        suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise WhyrlError(f"Cannot write {path}: its name must end in {', '.join(suffixes)}.")
    return suffix


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a file to fill. It replaces `path` only once it is whole and on disk, and is never more readable."""
    path = Path(os.path.realpath(path))  # A link stays a link.
    with _draft(path) as draft:
        if path.exists():
            shutil.copymode(path, draft)
            draft.chmod(draft.stat().st_mode | stat.S_IWUSR)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def printable(path: PathLike) -> str:
    """A file's name as text for pages and reports, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def make_folder(path: PathLike) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WhyrlError(f"Cannot make the folder {path}: {error.strerror}. Choose another place.") from error
    return Path(path)


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        unit, name = (2**20, "MiB") if limit >= 2**20 else (2**10, "KiB")
        raise WhyrlError(f"{what} takes {size / unit:,.1f} {name}, over the limit of {limit / unit:,.0f} {name}.")


@contextmanager
def reading(path: PathLike, kind: str, limit: int) -> Iterator[Path]:
    """Whatever goes wrong while reading `path` as a `kind` becomes one message that names the file."""
    file = Path(path)
    try:
        if not file.is_file():
            raise WhyrlError("it is a folder, not a file." if file.is_dir() else "there is no such file.")
        if not file.stat().st_size:
            raise WhyrlError("the file is empty.")
        check_size("it", file.stat().st_size, limit)
        yield file
    except WhyrlError as error:
        raise WhyrlError(f"Cannot read {file}: {error}") from error
    except MemoryError as error:
        raise WhyrlError(f"Cannot read {file}: there is not enough memory for it.") from error
    except Exception as error:  # Parsers answer damaged bytes with every exception there is.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:120]}"
        raise WhyrlError(f"Cannot read {file}: it is cut short, damaged or not {kind} ({cause}).") from error


def check_version(found: object, newest: int) -> None:
    if str(found).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise WhyrlError(f"its format is version {found}, and this whyrl reads up to {newest}. Upgrade whyrl.")
