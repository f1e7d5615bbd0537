"""What both solvers start from."""

import numpy as np

from whyrl.kernels.jit import kernel
from whyrl.levels.game import WALL
from whyrl.levels.games.sokoban import CRATE, PLAYER, TARGET
from whyrl.levels.walks import OUTSIDE, tally


@kernel
def lay_out(grid: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The grid with wall around it, the player's cell and the number of crates, which is 0 if it cannot be played."""
    board, player = np.empty(len(grid), np.int8), 0
    for cell in range(len(grid)):
        board[cell] = WALL if grid[cell] == OUTSIDE else grid[cell]
        if grid[cell] == PLAYER:
            player = cell
    crates = tally(grid, 1 << CRATE)
    playable = tally(grid, 1 << PLAYER) == 1 and tally(grid, 1 << TARGET) == crates
    return board, player, crates if playable else 0
