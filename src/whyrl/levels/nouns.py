"""Enough English to put a tile's name into a sentence. A game file can give a plural that this gets wrong."""

import re

STUFF = (  # These are not counted.
    *("acid", "dirt", "fog", "glass", "gold", "grass", "gravel", "ground", "ice", "lava"),
    *("moss", "mud", "oil", "poison", "rubble", "sand", "smoke", "snow", "water", "wood"),
)
ENDINGS = {  # The first that fits decides.
    r"([^aeiou])y$": r"\1ies",
    r"(s|x|z|ch|sh|hero|tato|cano)$": r"\1es",
    r"(l|ar|ea|thie)f$": r"\1ves",
    r"$": "s",
}


def indefinite(noun: str) -> str:
    if _is_stuff(noun):
        return noun
    return f"an {noun}" if noun[0].lower() in "aeiou" else f"a {noun}"


def singular(noun: str) -> str:
    """As it stands after the number 1."""
    return f"tile of {noun}" if _is_stuff(noun) else noun


def plural(noun: str) -> str:
    if _is_stuff(noun):
        return f"tiles of {noun}"
    ending = next(ending for ending in ENDINGS if re.search(ending, noun))
    return re.sub(ending, ENDINGS[ending], noun)


def _is_stuff(noun: str) -> bool:
    return noun.lower().rpartition(" ")[2] in STUFF
