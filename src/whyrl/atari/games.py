"""The Atari games by name."""

import re
from functools import lru_cache

from whyrl.core.errors import WhyrlError

TWO_PLAYER_GAMES = ("combat", "joust", "maze_craze", "warlords")  # Loading one ends the interpreter.


def games() -> list[str]:
    from ale_py import roms

    return list(roms.get_all_rom_ids())


@lru_cache(maxsize=64)
def find_game(name: str) -> str | None:
    """The ROM behind `enduro`, `ALE/Enduro-v5`, `EnduroNoFrameskip-v4` and the like.

    The name only picks the game. Frame skip and sticky actions come from `Preprocessing`.
    """
    bare = re.sub(r"^(ale_py:)?(ale/)?|(noframeskip|deterministic)?-v\d+$|[\s_.]", "", name.lower())
    roms = {rom.replace("_", ""): rom for rom in games()}
    if bare.removesuffix("-ram") in roms and bare.endswith("-ram"):
        raise WhyrlError(f"{name} shows the console's memory, not its screen. Pass it as an environment object.")
    return roms.get(bare.replace("-", ""))
