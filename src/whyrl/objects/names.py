"""The user's `names=` for kinds of object."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from whyrl.core.errors import WhyrlError, unknown, whole_number

MOST_NAMES, LONGEST_NAME = 1000, 100
FORMS = (
    'names must be a dict from kinds to your names for them, such as {"white dot": "ball"}, '
    'or text such as "white dot:ball;red block:bat".'
)


def read_names(names: Any, kinds: Iterable[str], unmet: Iterable[str] = ()) -> dict[str, str]:
    """By kind. `unmet` are kinds that were not seen, but may turn up. A kind's case and spacing do not matter."""
    if names is None:
        return {}
    if not isinstance(names, str | Mapping):
        raise WhyrlError(FORMS)
    pairs = _pairs(names) if isinstance(names, str) else list(names.items())
    whole_number("The number of names", len(pairs), 0, MOST_NAMES)
    seen = sorted(set(kinds))
    spellings = {_spaced(kind).casefold(): kind for kind in (*unmet, *seen)}
    read: dict[str, str] = {}
    for given, name in pairs:
        if not isinstance(name, str) or not name.strip():
            raise WhyrlError(FORMS)
        whole_number("The length of a name", len(name), 1, LONGEST_NAME)
        if (kind := spellings.get(_spaced(str(given)).casefold())) is None:
            raise unknown("kind of object", given, seen)
        if read.setdefault(kind, _spaced(name)) != _spaced(name):
            raise WhyrlError(f"names calls {kind!r} both {read[kind]!r} and {name!r}. Give it one name.")
    return read


def _pairs(text: str) -> list[tuple[str, str]]:
    """The command gives text. An entry ends at a semicolon or at the end of its line."""
    pairs = []
    for entry in filter(str.strip, re.split(r"[;\r\n]", text)):
        kind, _, name = entry.partition(":")
        if entry.count(":") != 1:
            raise WhyrlError(f"{entry.strip()[:LONGEST_NAME]!r} is not one kind and its name. {FORMS}")
        pairs.append((kind.strip(), name.strip()))
    return pairs


def _spaced(text: str) -> str:
    return " ".join(text.split())
