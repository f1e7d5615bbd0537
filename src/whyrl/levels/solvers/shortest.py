"""The fewest moves that solve a Sokoban level, by A* from push to push.

A state is where the crates and the player are just after a push, and is known by a 64-bit hash. Going from one to the
next costs the walk to a crate and the push. The estimate never exceeds the pushes that remain, so the first solved
state to leave the queue is a shortest solution.
"""

import heapq

import numpy as np

from whyrl.kernels.jit import helper, kernel
from whyrl.levels.game import EMPTY, WALL
from whyrl.levels.games.sokoban import CRATE, TARGET, TOO_LARGE
from whyrl.levels.solvers.board import lay_out
from whyrl.levels.walks import DISTANCE, QUEUE, UNREACHED, clear, flood

STATE_EFFORT = 30  # What it costs to look a state up and queue it, in cells visited.
MAX_CRATES = 64
NEVER = 1 << 20  # The pushes from a cell to a target that a crate cannot get to.


def solve(grid: np.ndarray, pitch: int, settings: np.ndarray, work: np.ndarray, figures: np.ndarray) -> None:
    board, player, crates = lay_out(grid)
    if crates == 0:
        figures[0] = 0
    elif crates > MAX_CRATES:
        figures[0] = TOO_LARGE
    else:
        figures[0] = _search(board, pitch, player, crates, settings[0], work)


@kernel
def _search(board: np.ndarray, pitch: int, player: int, count: int, most_effort: int, work: np.ndarray) -> int:
    """The fewest moves, 0 if there is no solution, or `TOO_LARGE`."""
    pushes = np.empty((len(board), count), np.int32)
    crates: np.ndarray = np.empty(count, np.int64)
    _set_up(board, pitch, pushes, crates, work)
    estimate = _estimate(crates, pushes)
    if estimate >= NEVER:
        return 0
    states = [player]  # One after another: the player's cell, then the crates'.
    for crate in crates:
        states.append(crate)
    queue = [(estimate, estimate, 0)]  # The least moves in all, the least that remain, and the state's place.
    fewest = {_hash(player, crates): 0}
    distance, effort = work[DISTANCE], 0
    while queue:
        least, remaining, place = heapq.heappop(queue)
        player, moves = states[place], least - remaining
        if remaining == 0:
            return moves
        if effort > most_effort:
            return TOO_LARGE
        for i in range(count):
            crates[i] = states[place + 1 + i]
        if moves > fewest[_hash(player, crates)]:
            continue
        _put(board, crates, CRATE)
        clear(distance)
        effort += len(board) // 8 + flood(board, pitch, player, 1 << EMPTY, distance, work[QUEUE])
        for i in range(count):
            cell = crates[i]
            for step in (-1, 1, -pitch, pitch):
                if distance[cell - step] == UNREACHED or board[cell + step] != EMPTY:
                    continue
                crates[i] = cell + step
                effort += STATE_EFFORT + count * count // 2
                estimate, after, key = _estimate(crates, pushes), moves + distance[cell - step] + 1, _hash(cell, crates)
                if estimate < NEVER and (key not in fewest or after < fewest[key]):
                    fewest[key] = after
                    heapq.heappush(queue, (after + estimate, estimate, len(states)))
                    states.append(cell)
                    for crate in crates:
                        states.append(crate)
            crates[i] = cell
        _put(board, crates, EMPTY)
    return 0


@helper
def _set_up(board: np.ndarray, pitch: int, pushes: np.ndarray, crates: np.ndarray, work: np.ndarray) -> None:
    """List the crates, count the pushes from each cell to each target, and leave only floor and wall on the board."""
    crate = target = 0
    for cell in range(len(board)):
        if board[cell] == CRATE:
            crates[crate] = cell
            crate += 1
        elif board[cell] == TARGET:
            _pull(board, pitch, cell, pushes[:, target], work[QUEUE])
            target += 1
        if board[cell] != WALL:
            board[cell] = EMPTY


@helper
def _pull(board: np.ndarray, pitch: int, target: int, pushes: np.ndarray, queue: np.ndarray) -> None:
    """Pull a lone crate away from a target, to find how many pushes bring it back from each cell."""
    for cell in range(len(board)):
        pushes[cell] = NEVER
    pushes[target], queue[0] = 0, target
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        for step in (-1, 1, -pitch, pitch):
            near = cell + step
            if pushes[near] == NEVER and board[near] != WALL and board[near + step] != WALL:
                pushes[near], queue[tail] = pushes[cell] + 1, near
                tail += 1


@helper
def _estimate(crates: np.ndarray, pushes: np.ndarray) -> int:
    """Every crate must get to some target, and every target must get some crate. It is 0 only when solved."""
    by_crate = by_target = 0
    for i in range(len(crates)):
        nearest_target = nearest_crate = NEVER
        for j in range(len(crates)):
            nearest_target = min(nearest_target, pushes[crates[i], j])
            nearest_crate = min(nearest_crate, pushes[crates[j], i])
        by_crate += nearest_target
        by_target += nearest_crate
    return max(by_crate, by_target)


@helper
def _put(board: np.ndarray, crates: np.ndarray, tile: int) -> None:
    for i in range(len(crates)):
        board[crates[i]] = tile


@helper
def _hash(player: int, crates: np.ndarray) -> int:
    """It does not depend on the order of the crates."""
    digest = _scramble(2 * player + 1)
    for i in range(len(crates)):
        digest ^= _scramble(2 * crates[i])
    return np.int64(digest)  # type: ignore[return-value]


@helper
def _scramble(number: int) -> np.uint64:
    """SplitMix64's mixing function."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
