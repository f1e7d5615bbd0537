"""Where a wandering agent makes its next change, solved exactly.

The level stays as it is until that change, so the agent's position is a Markov chain that the change ends.
"""

import numpy as np

from whyrl.kernels.jit import kernel

NEVER = 1e-100  # The chance of ending that every cell is given, so that an endless round has a finite solution.


def turtle_visits(moves: np.ndarray, ending: np.ndarray, start: tuple[int, int]) -> np.ndarray:
    """The expected steps on each cell before the first change.

    moves: `(rows, columns, 4)`, the chances of going left, right, up and down.
    ending: `(rows, columns)`, the chance of changing the tile. What is left over is the chance of staying.
    """
    rows, columns = ending.shape
    if columns > rows:  # The work grows with the square of a row's length.
        return turtle_visits(moves.transpose(1, 0, 2)[..., [2, 3, 0, 1]], ending.T, start[::-1]).T
    flows = np.zeros((rows, columns, 2 * columns + 1))  # To the cells from one row back to one row on.
    flows[:, 1:, columns - 1] += moves[:, 1:, 0]
    flows[:, :-1, columns + 1] += moves[:, :-1, 1]
    flows[1:, :, 0] += moves[1:, :, 2]
    flows[:-1, :, -1] += moves[:-1, :, 3]
    visits = _eliminate(flows.reshape(rows * columns, -1), ending.ravel() + NEVER, start[0] * columns + start[1])
    return visits.reshape(rows, columns)


def narrow_visits(ending: np.ndarray, start: tuple[int, int]) -> np.ndarray:
    """The same for an agent that is put on a random cell after every step."""
    visits = np.full(ending.shape, max(1 - ending[start], 0) / (ending.sum() + NEVER))
    visits[start] += 1
    return visits


@kernel
def _eliminate(flows: np.ndarray, ending: np.ndarray, start: int) -> np.ndarray:
    """Take the cells out one at a time, passing their flows on, as Grassmann, Taksar and Heyman do.

    Nothing is subtracted, so it stays accurate where an agent wanders for ages and a linear solver would not.
    """
    count, reach = len(flows), flows.shape[1] // 2
    visits, leaving = np.zeros(count), np.empty(count)
    visits[start] = 1
    for cell in range(count):
        later = min(reach, count - 1 - cell)
        onward = flows[cell, reach + 1 : reach + 1 + later]
        leaving[cell] = ending[cell] + onward.sum()
        for ahead in range(1, later + 1):
            visits[cell + ahead] += visits[cell] * onward[ahead - 1] / leaving[cell]
            share = flows[cell + ahead, reach - ahead] / leaving[cell]
            ending[cell + ahead] += share * ending[cell]
            for step in range(1, later + 1):
                flows[cell + ahead, reach + step - ahead] += share * onward[step - 1]
    for cell in range(count - 1, -1, -1):
        for ahead in range(1, min(reach, count - 1 - cell) + 1):
            visits[cell] += visits[cell + ahead] * flows[cell + ahead, reach - ahead]
        visits[cell] /= leaving[cell]
    return visits
