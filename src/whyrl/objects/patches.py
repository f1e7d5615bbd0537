"""Split a screen into patches: connected pixels of one colour."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from whyrl.kernels.jit import helper, kernel
from whyrl.objects.tables import BOX, first_rows

RUN = np.dtype([(name, np.int32) for name in ("row", "left", "right", "patch")])  # Right is exclusive.
PATCH = np.dtype(
    [
        ("shape", np.int64),  # A hash of its pixels, wherever it lies.
        *BOX,
        ("area", np.int32),
        ("anchor", np.int32),  # The column of its first pixel.
        ("colour", np.uint8),
        ("ground", np.uint8),  # The colour of the large patch beside it.
        ("figure", np.bool_),  # Small enough for a sprite, and no mere hole in one.
    ],
    align=True,
)
WIDEST, TALLEST, LARGEST = 48, 64, 640  # The most that a patch of a sprite measures, in pixels.
HASH = 1_000_003


class Split(NamedTuple):
    screen: np.ndarray
    runs: np.ndarray  # Of one colour, in reading order.
    patches: np.ndarray  # Those that the runs form, also across corners.


def split(screen: np.ndarray) -> Split:
    runs, parents = np.empty(screen.size, RUN), np.empty(screen.size, np.int32)
    runs = first_rows(runs, _find_runs(screen, runs, parents))
    patches = np.empty(len(runs), PATCH)
    patches = first_rows(patches, _measure(screen, runs, parents, patches))
    _find_figures(runs, patches)
    return Split(screen, runs, patches)


@kernel
def _find_runs(screen: np.ndarray, runs: np.ndarray, parents: np.ndarray) -> int:
    rows, columns = screen.shape
    count = above = 0
    for y in range(rows):
        line, first, left = screen[y], count, 0
        while left < columns:
            colour, right = line[left], left + 1
            while right < columns and line[np.uint64(right)] == colour:
                right += 1
            run = runs[count]
            run.row, run.left, run.right, parents[count] = y, left, right, count
            while above < first and runs[above].right < left:
                above += 1
            other = above
            while other < first and runs[other].left <= right:
                if screen[y - 1, runs[other].left] == colour:
                    unite(parents, other, count)
                other += 1
            count, left = count + 1, right
        above = first
    return count


@helper
def root(parents: np.ndarray, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@helper
def unite(parents: np.ndarray, a: int, b: int) -> None:
    """A set's root is its first member."""
    a, b = root(parents, a), root(parents, b)
    parents[max(a, b)] = min(a, b)


@kernel
def _measure(screen: np.ndarray, runs: np.ndarray, parents: np.ndarray, patches: np.ndarray) -> int:
    count = 0
    for i in range(len(runs)):
        run, first = runs[i], root(parents, i)
        if first == i:
            run.patch, patch = count, patches[count]
            patch.top, patch.left, patch.right, patch.anchor = run.row, run.left, run.right, run.left
            patch.colour, patch.area, patch.shape = screen[run.row, run.left], 0, 0
            count += 1
        run.patch = runs[first].patch
        patch = patches[run.patch]
        patch.left, patch.right, patch.bottom = min(patch.left, run.left), max(patch.right, run.right), run.row + 1
        patch.area += run.right - run.left
        stroke = ((run.row - patch.top) << 20) + ((run.left - patch.anchor) << 10) + run.right - run.left
        patch.shape = patch.shape * HASH + stroke
    return count


@kernel
def _find_figures(runs: np.ndarray, patches: np.ndarray) -> None:
    """A small patch that mostly has the colour of the large ones beside it is a hole, such as an eye."""
    small, clear = np.empty(len(patches), np.bool_), np.zeros(len(patches), np.int32)
    for p in range(len(patches)):
        patch = patches[p]
        small[p] = patch.right - patch.left <= WIDEST and patch.bottom - patch.top <= TALLEST and patch.area <= LARGEST
        patch.ground = patch.colour
    for i in range(len(runs)):
        run = runs[i]
        if small[run.patch]:
            before, after = flanks(runs, small, i)
            if before >= 0:
                patch, left, right = patches[run.patch], patches[runs[before].patch], patches[runs[after].patch]
                patch.ground = right.colour
                if left.colour == patch.colour and right.colour == patch.colour:
                    clear[run.patch] += run.right - run.left
    for p in range(len(patches)):
        patches[p].figure = small[p] and 2 * clear[p] < patches[p].area


@helper
def flanks(runs: np.ndarray, skipped: np.ndarray, i: int) -> tuple[int, int]:
    """The nearest runs left and right of run `i` whose patches are not `skipped`.

    Where one side has none, the other stands for both. Where neither has, both are -1.
    """
    row, before, after = runs[i].row, i, i
    while before >= 0 and runs[before].row == row and skipped[runs[before].patch]:
        before -= 1
    while after < len(runs) and runs[after].row == row and skipped[runs[after].patch]:
        after += 1
    if before < 0 or runs[before].row != row:
        before = -1
    if after == len(runs) or runs[after].row != row:
        return before, before
    return (after if before < 0 else before), after


@register_jitable
def look_of(shape: Any, colour: Any) -> Any:
    return shape * HASH + colour


@kernel
def neighbours(runs: np.ndarray, reach: int) -> np.ndarray:
    """Each pair of patches, and the gap, where two runs have at most a row and `reach` columns between them."""
    pairs, count = np.empty(((5 * reach + 7) * len(runs), 3), np.int32), 0  # Enough for runs of single pixels.
    nearest = np.zeros(3, np.int64)  # In this row and the next two, the first run that is not too far left.
    for i in range(len(runs)):
        a = runs[i]
        for down in range(3):
            row, j = a.row + down, max(nearest[down], i + 1)
            while j < len(runs) and (runs[j].row < row or (runs[j].row == row and runs[j].right + reach < a.left)):
                j += 1
            nearest[down] = j
            while j < len(runs) and runs[j].row == row and runs[j].left <= a.right + reach:
                b, j = runs[j], j + 1
                if a.patch != b.patch:
                    pairs[count, 0], pairs[count, 1] = a.patch, b.patch
                    pairs[count, 2] = max(a.left, b.left) - min(a.right, b.right)
                    count += 1
    return pairs[:count]
