"""Zelda: the player fetches a key and takes it to the door, past enemies that start at a distance."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from whyrl.levels import paths
from whyrl.levels.blocks import Areas, Count, Distance, Kind, Walk
from whyrl.levels.game import EMPTY, Cell, Finding, Game, Range, Size, Stat, Tile

PLAYER, KEY, DOOR, BAT, SCORPION, SPIDER = range(2, 8)
ENEMY_TILES = (BAT, SCORPION, SPIDER)
WALKABLE = (EMPTY, PLAYER, KEY, *ENEMY_TILES)
PLAYERS = Kind((PLAYER,), "player", "players")
KEYS = Kind((KEY,), "key", "keys")
DOORS = Kind((DOOR,), "door", "doors")
ENEMIES = Kind(ENEMY_TILES, "enemy", "enemies")
ONE = (1, 1)


@dataclass(frozen=True)
class NearestEnemy(Distance):
    def waiting(self, name: str) -> str:
        return "The distance to enemies needs one player, an enemy and one connected area"

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        if figures[name] == tiles.size:
            return Finding("No enemy can reach the player")
        return super().describe(name, tiles, figures, wanted)


@dataclass(frozen=True)
class WalkToTheDoor(Walk):
    """gym-pcgrl's figure, in which a walled-in door only costs one step, and whether the door can be reached."""

    kernel = "whyrl.levels.figures:partial_walk"

    def limits(self, wanted: Range, size: Size) -> Range:
        return wanted

    def waiting(self, name: str) -> str:
        subject = "The path" if name == "path-length" else "Reaching the door"
        return f"{subject} needs one player, one key, one door and one connected area"

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        doors = paths.holding(tiles, DOORS.tiles)
        if figures["door-reachable"]:
            if name == "door-reachable":
                return Finding("The door can be reached", doors, complete=True)
            return super().describe(name, tiles, figures, wanted)
        if name == "path-length":
            return Finding("The path needs a door that can be reached", doors, measured=False)
        if doors and self._walk(tiles)[1] == 2:
            return Finding("The door is walled in", doors, complete=True)
        return super().describe(name, tiles, figures, wanted)

    def route(self, tiles: np.ndarray) -> list[Cell]:
        one_of_each = all(len(paths.holding(tiles, stop.tiles)) == 1 for stop in self.stops)
        return super().route(tiles) if one_of_each else []


ZELDA = Game(
    "zelda",
    palette=(
        Tile("empty", "._- ", 0.58, picture="floor"),
        Tile("wall", "#w", 0.30, walkable=False, aliases=("solid",), picture="wall"),
        Tile("player", "P@a", 0.02, picture="player"),
        Tile("key", "K+", 0.02, picture="key"),
        Tile("door", "Dg", 0.02, walkable=False, picture="door"),
        Tile("bat", "Be", 0.02, aliases=("enemy",), picture="bat"),
        Tile("scorpion", "S", 0.02, picture="scorpion"),
        Tile("spider", "X", 0.02, picture="spider"),
    ),
    size=(7, 11),
    crop=22,
    blocks=(
        Count((Stat("player", 3, ONE, label="players"),), PLAYERS),
        Count((Stat("key", 3, ONE, label="keys"),), KEYS),
        Count((Stat("door", 3, ONE, label="doors"),), DOORS),
        Count((Stat("enemies", 1, (2, 5)),), ENEMIES),
        Areas((Stat("regions", 5, ONE, label="separate areas"),), WALKABLE),
        NearestEnemy(
            (Stat("nearest-enemy", 2, (4, None), label="steps to an enemy"),),
            PLAYERS,
            ENEMIES,
            passable=(EMPTY, PLAYER, *ENEMY_TILES),  # Enemies cannot pass the key.
            needs=(("player", ONE), ("regions", ONE), ("enemies", (1, None))),
        ),
        WalkToTheDoor(
            (
                Stat("path-length", 1, (16, None), trend=1, label="length of the path"),
                Stat("door-reachable", 0, ONE, public=False),
            ),
            (PLAYERS, KEYS, DOORS),
            WALKABLE,
            needs=(("player", ONE), ("key", ONE), ("door", ONE), ("regions", ONE)),
        ),
    ),
    loose_goal=("nearest-enemy", "path-length"),
)
