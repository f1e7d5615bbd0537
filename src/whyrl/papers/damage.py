"""Finished Zelda levels, each spoilt by one tile in one of Tian and Liao's seven ways."""

from dataclasses import dataclass

import numpy as np

from whyrl.levels.brief import Brief
from whyrl.levels.game import EMPTY, WALL
from whyrl.levels.games.zelda import DOOR, ENEMY_TILES, KEY, PLAYER
from whyrl.levels.measure import statistics

KINDS = {  # The tile replaced, what may replace it, and the criterion that must then fail.
    "multiple regions": (EMPTY, [WALL], "regions"),
    "multiple doors": (EMPTY, [DOOR], "door"),
    "multiple keys": (EMPTY, [KEY], "key"),
    "multiple players": (EMPTY, [PLAYER], "player"),
    "too many enemies": (EMPTY, ENEMY_TILES, "enemies"),
    "short path": (WALL, [EMPTY], "path-length"),
    "enemy too close": (EMPTY, ENEMY_TILES, "nearest-enemy"),
}
FOLLOWERS = ("nearest-enemy", "path-length", "door-reachable")  # These fall to 0 when a count or the regions are wrong.


@dataclass
class Cases:
    tiles: np.ndarray
    cells: np.ndarray  # The damaged one, as a flat index.
    kinds: np.ndarray
    bases: np.ndarray  # Which finished level each came from.


def damage(finished: np.ndarray, each: int, rng: np.random.Generator) -> Cases:
    """Up to `each` cases of every kind, at most one from a level, that break only what their kind names."""
    rules, cases = Brief("zelda", finished.shape[1:]), []
    names = [stat.name for stat in rules.facts.stats]
    for kind, (old, new, criterion) in KINDS.items():
        free = [name in FOLLOWERS and criterion not in (*FOLLOWERS, "enemies") for name in names]
        found = 0
        for base in rng.permutation(len(finished)):
            cells = np.flatnonzero(finished[base] == old)
            if not len(cells):
                continue
            tries = np.repeat(finished[base][None], len(cells), 0)
            tries.reshape(len(cells), -1)[np.arange(len(cells)), cells] = rng.choice(new, len(cells))
            stats = statistics(rules, tries)
            wanted = rules.goal_ranges(stats)
            unmet = (stats < wanted[..., 0]) | (stats > wanted[..., 1])
            fitting = np.flatnonzero(((unmet == [name == criterion for name in names]) | free).all(1))
            if len(fitting):
                chosen, found = rng.choice(fitting), found + 1
                cases.append((tries[chosen], cells[chosen], kind, base))
            if found == each:
                break
    return Cases(*map(np.array, zip(*cases, strict=True)))
