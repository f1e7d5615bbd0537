"""Sokoban: the player pushes every crate onto a target. Its two solvers are blocks added in Python."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from whyrl.levels import paths
from whyrl.levels.blocks import Areas, Count, Difference, Kind, steps
from whyrl.levels.game import EMPTY, Block, Finding, Game, Range, Size, Stat, Tile

PLAYER, CRATE, TARGET = range(2, 5)
CRATES = Kind((CRATE,), "crate", "crates")
TARGETS = Kind((TARGET,), "target", "targets")
PLAYABLE = (("player", (1, 1)), ("regions", (1, 1)), ("crate", (1, None)), ("ratio", (0, 0)))
TOO_LARGE = -1  # The shortest solution's figure where the search gave up.
EFFORT = 30_000_000  # In cells visited. It gives up after this much, which takes about a tenth of a second.


@dataclass(frozen=True)
class Solver(Block):
    def waiting(self, name: str) -> str:
        return "A solution needs one player, a target for each crate and one connected area"


@dataclass(frozen=True)
class PcgrlSolver(Solver):
    """gym-pcgrl's figures, for `Level.stats` and rewards. It can miss a solution, or find a roundabout one."""

    kernel = "whyrl.levels.solvers.pcgrl:solve"

    def idle(self, size: Size) -> tuple[int, ...]:
        rows, columns = size
        return rows * columns * (rows + columns), 0

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        fact = f"gym-pcgrl's solver leaves the crates {steps(figures[name])} from their targets"
        return Finding(fact, paths.holding(tiles, CRATES.tiles))


@dataclass(frozen=True)
class ShortestSolution(Solver):
    """The fewest moves that solve the level, which is what the criterion is tested on. 0 means that none do."""

    kernel = "whyrl.levels.solvers.shortest:solve"

    def settings(self) -> list[int]:
        return [EFFORT]

    def hasty_settings(self) -> list[int]:
        return [EFFORT // 200]

    def limits(self, wanted: Range, size: Size) -> Range:
        return max(wanted[0], 1), wanted[1]

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        crates = paths.holding(tiles, CRATES.tiles)
        if figures["player"] != 1 or figures["ratio"] or not crates:
            return Finding(self.waiting(name), measured=False)
        if figures[name] == TOO_LARGE:
            return Finding("The level is too large to tell how short a solution it has, if any", measured=False)
        if figures[name] == 0:
            return Finding("The level has no solution", crates, complete=True, blame="none")
        return Finding(f"The shortest solution takes {steps(figures[name])}", crates, blame="none")


SOKOBAN = Game(
    "sokoban",
    palette=(
        Tile("empty", "._- ", 0.45, picture="floor"),
        Tile("wall", "#w", 0.40, walkable=False, aliases=("solid",), picture="wall"),
        Tile("player", "P@", 0.05, picture="player"),
        Tile("crate", "C$b", 0.05, aliases=("box",), picture="crate"),
        Tile("target", "Txo", 0.05, aliases=("goal",), picture="target"),
    ),
    size=(5, 5),
    crop=10,
    blocks=(
        Count((Stat("player", 3, (1, 1), label="players"),), Kind((PLAYER,), "player", "players")),
        Count((Stat("crate", 2, (1, 3), label="crates"),), CRATES),
        Count((Stat("target", 2, (1, 3), label="targets"),), TARGETS),
        Difference((Stat("ratio", 2, (0, 0), public=False),), CRATES, TARGETS),
        Areas((Stat("regions", 5, (1, 1), label="separate areas"),), (EMPTY, PLAYER, CRATE, TARGET)),
        PcgrlSolver(
            (Stat("dist-win", 0, trend=-1), Stat("sol-length", 1, (18, None), trend=1, label="steps to solve")),
            needs=PLAYABLE,
        ),
        ShortestSolution((Stat("shortest", 0, public=False, corrects="sol-length"),), needs=PLAYABLE),
    ),
    loose_goal=("sol-length",),
)
