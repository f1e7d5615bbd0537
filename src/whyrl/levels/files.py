"""Levels from files and text."""

from typing import Any

from whyrl.core.files import PathLike
from whyrl.levels import formats
from whyrl.levels.formats import as_text
from whyrl.levels.level import Level

__all__ = ["as_text", "parse", "read"]


def read(path: PathLike, game: Any, size: tuple[int, int] | None = None) -> Level:
    return Level(*formats.read(path, game, size))


def parse(text: str, game: Any, size: tuple[int, int] | None = None) -> Level:
    return Level(*formats.parse(text, game, size))
