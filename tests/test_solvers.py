"""Sokoban's two solvers, each against a slow twin."""

import heapq
from collections import deque
from dataclasses import dataclass, field

import gymnasium
import numpy as np
import pytest

from whyrl import Level
from whyrl.levels import paths
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import checklist
from whyrl.levels.measure import Meter

STEPS = ((0, -1), (0, 1), (-1, 0), (1, 0))
ANY_AREAS = {"regions": (1, None)}


def grid(rows):
    return Level.parse(rows.replace(" ", "\n"), "sokoban")


def puzzle(rng):
    """One to three crates away from the edges, and four walls."""
    tiles, crates = np.zeros((5, 5), int), rng.integers(1, 4)
    tiles[1:-1, 1:-1].flat[rng.choice(9, crates, replace=False)] = 3
    others = [2, *[4] * crates, 1, 1, 1, 1]
    tiles.flat[rng.choice(np.flatnonzero(tiles == 0), len(others), replace=False)] = others
    return tiles


@dataclass(order=True)
class Node:
    priority: float
    player: tuple = field(compare=False)
    crates: tuple = field(compare=False)
    moves: int = field(compare=False)


class SlowPcgrl:
    """gym-pcgrl's solver, with sets, tuples and heapq."""

    def __init__(self, tiles):
        self.floor, self.targets = set(paths.holding(tiles, (0, 2, 3, 4))), paths.holding(tiles, (4,))
        self.start = Node(0, paths.holding(tiles, (2,))[0], tuple(paths.holding(tiles, (3,))), 0)
        corners = [cell for cell in self.floor if self.hugs_wall(cell, (0, 1)) and self.hugs_wall(cell, (1, 0))]
        self.dead = set()
        for (top, left), (bottom, right) in ((a, b) for a in corners for b in corners if a <= b):
            run = [(row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)]
            across = (1, 0) if top == bottom else (0, 1)
            if (top == bottom or left == right) and all(self.hugs_wall(cell, across) for cell in run):
                self.dead.update(run)

    def hugs_wall(self, cell, across):
        sides = {tuple(np.add(cell, across)), tuple(np.subtract(cell, across))}
        return cell in self.floor and cell not in self.targets and not sides <= self.floor

    def distance(self, crates):
        free, total = list(self.targets), 0
        for row, column in crates:
            gaps = [abs(row - r) + abs(column - c) for r, c in free]
            total += min(gaps)
            del free[gaps.index(min(gaps))]
        return total

    def children(self, node, weight):
        for down, right in STEPS:
            near = node.player[0] + down, node.player[1] + right
            beyond = near[0] + down, near[1] + right
            crates = tuple(beyond if crate == near else crate for crate in node.crates)
            blocked = beyond not in self.floor or beyond in node.crates or not self.dead.isdisjoint(crates)
            if near in self.floor and not (near in node.crates and blocked):
                yield Node(self.distance(crates) + weight * (node.moves + 1), near, crates, node.moves + 1)

    def search(self, weight):
        """Breadth first if `weight` is None. The least distance seen, and the moves of a win."""
        breadth_first = weight is None
        queue = deque([self.start]) if breadth_first else [self.start]
        take, put = (deque.popleft, deque.append) if breadth_first else (heapq.heappop, heapq.heappush)
        seen, least = set(), self.distance(self.start.crates)
        for _ in range(5000):
            if not queue:
                break
            node = take(queue)
            if set(node.crates) == set(self.targets):
                return 0, node.moves
            if (node.player, node.crates) not in seen:
                seen.add((node.player, node.crates))
                least = min(least, self.distance(node.crates))
                for child in self.children(node, weight or 0):
                    put(queue, child)
        return least, 0

    def solve(self):
        """The figures, and how many searches they took."""
        for searches, weight in enumerate((None, 1, 0.5, 0), 1):  # noqa: B007
            least, moves = self.search(weight)
            if moves:
                break
        return (least, moves), searches


def test_gym_pcgrls_solver_equals_its_slow_twin(rng):
    meter, wins = Meter(Brief("sokoban", criteria=ANY_AREAS)), set()
    hard = [grid(rows).tiles for rows in ("..#T. T.... ..CC. .#.CP ....T", ".#..T .C.C. T.... .C..P #...T")]
    for tiles in [*hard, *(puzzle(rng) for _ in range(12))]:
        figures, ((least, moves), searches) = meter.figures(tiles), SlowPcgrl(tiles).solve()
        assert (figures["dist-win"], figures["sol-length"]) == (least, moves)
        wins.add(searches if moves else None)
    assert wins > {1, None}


def fewest_moves(tiles):
    """Breadth first over every position of the player and the crates."""
    floor, targets = set(paths.holding(tiles, (0, 2, 3, 4))), frozenset(paths.holding(tiles, (4,)))
    states = {(paths.holding(tiles, (2,))[0], frozenset(paths.holding(tiles, (3,))))}
    seen, moves = set(states), 0
    while states:
        if any(crates == targets for _, crates in states):
            return moves
        following = set()
        for (row, column), crates in states:
            for down, right in STEPS:
                near, beyond = (row + down, column + right), (row + 2 * down, column + 2 * right)
                if near in floor and near not in crates:
                    following.add((near, crates))
                elif near in crates and beyond in floor and beyond not in crates:
                    following.add((near, crates - {near} | {beyond}))
        states, moves = following - seen, moves + 1
        seen |= states
    return 0


def shortest(level):
    return checklist(level.tiles, Brief("sokoban", criteria=ANY_AREAS))[-1].figure


def test_the_shortest_solution_equals_its_slow_twin(rng):
    solvable = 0
    for _ in range(60):
        tiles = puzzle(rng)
        moves = fewest_moves(tiles)
        assert shortest(Level("sokoban", tiles)) == moves
        solvable += moves > 0
    assert 15 < solvable < 55


def test_problems_are_exact_where_gym_pcgrls_solver_is_not():
    short, long = grid("..#T. T.... ..CC. .#.CP ....T"), grid(".#..T .C.C. T.... .C..P #...T")
    assert (short.stats()["sol-length"], long.stats()["sol-length"]) == (18, 0)
    assert short.problems() == ["The shortest solution takes 15 steps; a level needs at least 18."]
    assert (long.problems(), shortest(long)) == ([], 24)
    assert grid("C.P ..T").problems() == ["The level has no solution."]
    for level, ends in ((short, False), (long, True)):
        env = gymnasium.make("whyrl/Sokoban-Narrow-v0")
        env.reset(options={"level": level})
        assert env.step(0)[2] == ends


@pytest.mark.parametrize("side", [12, 64])
def test_a_level_that_is_too_large_to_solve_says_so(side):
    tiles = np.zeros((side, side), int)
    tiles[2:-2:2, 2:-2:2], tiles[3:-1:2, 3:-1:2], tiles[0, 0] = 3, 4, 2
    (problem,) = Level("sokoban", tiles).problems({"crate": (1, None), "target": (1, None)})
    assert "too large to tell" in problem


def test_a_level_with_no_solution_is_not_a_short_one():
    assert grid("C.P ..T").problems({"sol-length": (0, 10)}) == ["The level has no solution."]
    assert grid("PCT").problems({"sol-length": (0, 10)}) == []
