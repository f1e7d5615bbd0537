"""Checked access to the tables of a game file. Every refusal names its key."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from whyrl.core.errors import WhyrlError

MAX_NAME = 40
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
HINTS = {  # For keys whose nearest spelling would not help.
    **dict.fromkeys(("name", "size"), " It goes at the top of the file, above every [table]."),
    **dict.fromkeys(("min", "minimum"), " Did you mean 'least'?"),
    **dict.fromkeys(("max", "maximum"), " Did you mean 'most'?"),
    **dict.fromkeys(("image", "sprite"), " Did you mean 'picture'?"),
}


class Entry:
    """One table, such as `[tiles.rock]`."""

    def __init__(self, path: str, data: Any, keys: Sequence[str]) -> None:
        self.path = path
        if not isinstance(data, dict):
            raise WhyrlError(f"{path} must be a table with keys such as {keys[0]}, not {shown(data)}.")
        self.data = {str(key).strip().lower().replace("color", "colour"): value for key, value in data.items()}
        if len(self.data) < len(data):
            raise WhyrlError(f"{path or 'the top of the file'} has one key twice, spelt in two ways. Keep one.")
        for key in self.data:
            if key not in keys:
                hint = HINTS.get(key) or nearest(key, keys)
                raise self.fault(key, f"is not a key here.{hint} The keys are {', '.join(keys)}")

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def key(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key

    def fault(self, key: str, cause: str) -> WhyrlError:
        return WhyrlError(f"{self.key(key)} {cause}.")

    def name(self, key: str, default: str | None = None) -> str:
        return check_name(self.key(key), self.data.get(key, default))

    def flag(self, key: str, default: bool) -> bool:
        value = self.data.get(key, default)
        if not isinstance(value, bool):
            raise self.fault(key, f"must be true or false, without quotes, not {shown(value)}")
        return value

    def number(self, key: str, default: float, low: float, high: float) -> float:
        value = self.data.get(key, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
            unquoted = ", without quotes" if isinstance(value, str) else ""
            raise self.fault(key, f"must be a number from {low:,} to {high:,}{unquoted}, not {shown(value)}")
        return value

    def whole(self, key: str, default: int, low: int, high: int) -> int:
        value = self.number(key, default, low, high)
        if value != int(value):
            raise self.fault(key, f"must be a whole number, not {value}")
        return int(value)

    def tables(self, key: str, keys: Sequence[str], most: int) -> dict[str, "Entry"]:
        """The tables under `key` by name, whether written `[key.NAME]` or as `[[key]]` with a `name`."""
        given = self.data.get(key)
        if isinstance(given, dict):
            pairs = list(given.items())
        elif isinstance(given, list) and all(isinstance(table, dict) for table in given):
            pairs = [(table.get("name"), {k: v for k, v in table.items() if k != "name"}) for table in given]
        else:
            raise self.fault(key, f"is missing. Add a table such as [{key}.NAME] for each")
        if not 1 <= len(pairs) <= most:
            raise self.fault(key, f"has {len(pairs)} entries, and a game takes 1 to {most}")
        entries: dict[str, Entry] = {}
        for given_name, table in pairs:
            name = check_name(f"A name in {key}", given_name)
            if plain(name) in map(plain, entries):
                raise self.fault(f"{key}.{name}", "is there twice, but for case, spaces or dashes. Rename one")
            entries[name] = Entry(f"{key}.{name}", table, keys)
        return entries


def check_name(what: str, value: Any) -> str:
    """A name that stays a name in a level file, and that no spreadsheet takes for a number or a formula."""
    if not isinstance(value, str) or not 0 < len(value.strip()) <= MAX_NAME or UNPRINTABLE.search(value):
        raise WhyrlError(f"{what} must be one line of 1 to {MAX_NAME} characters in quotes, not {shown(value)}.")
    if value.strip()[0] in "=+-@" or not any(map(str.isalpha, value)):
        raise WhyrlError(f"{what} must hold a letter and not start with =, +, - or @, unlike {shown(value)}.")
    return value.strip()


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """What names are compared by, since editors spell "dark wall" as Dark_wall or DarkWall."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).lower()


def nearest(word: str, known: Sequence[str]) -> str:
    near = difflib.get_close_matches(word[:100], known, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def shown(value: Any) -> str:
    if value is None:
        return "nothing"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
