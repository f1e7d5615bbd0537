"""What single edits do to a block's figure, where that follows from one look at the level.

Measuring a level anew for an edit of every cell costs the square of its size. These settle most edits for much less.
"""

from itertools import pairwise

import numpy as np

from whyrl.levels import paths
from whyrl.levels.blocks import Areas, Count, Difference, Distance, Walk
from whyrl.levels.cuts import labels, pieces
from whyrl.levels.game import FAR, Block, Tiles, mask
from whyrl.levels.walks import UNREACHED, walled

UNKNOWN = FAR  # The edit has to be measured.
KERNELS = "whyrl.levels.figures:"


def differences(block: Block, tiles: np.ndarray, tile_count: int) -> np.ndarray:
    """`(rows, columns, tile types)`: what each edit adds to the block's first figure, leaving any others as they are.

    That holds if the block's needs are met both before and after the edit.
    """
    old, new = tiles[..., None], np.arange(tile_count)

    def gained(kinds: Tiles) -> np.ndarray:
        return np.isin(new, kinds).astype(int) - np.isin(old, kinds)

    match block if is_plain(block) else None:
        case Count(kind=kind):
            return gained(kind.tiles)
        case Difference(first=first, second=second):
            lead = np.isin(tiles, first.tiles).sum() - np.isin(tiles, second.tiles).sum()
            return np.asarray(abs(lead + gained(first.tiles) - gained(second.tiles)) - abs(lead))
        case Areas(tiles=passable):
            return np.where(gained(passable) == 0, 0, _areas_gained(tiles, passable)[..., None])
        case Walk(stops=stops, passable=passable):
            return _walk_kept(tiles, new, [stop.tiles for stop in stops], passable)
        case Distance(start=start, end=end, passable=passable):
            return _walk_kept(tiles, new, [start.tiles, end.tiles], passable)
    return np.full((*tiles.shape, tile_count), UNKNOWN)


def is_plain(block: Block) -> bool:
    """Whether it is measured by one of our own walks or counts, and not by a solver or by someone's own kernel."""
    return str(type(block).kernel).startswith(KERNELS)


def _areas_gained(tiles: np.ndarray, passable: Tiles) -> np.ndarray:
    """For each cell, by closing it if it is passable, and by opening it if not."""
    grids, (rows, columns) = walled(tiles[None]), tiles.shape
    split, areas = (
        found.reshape(rows + 2, columns + 2)[1:-1, 1:-1]
        for found in (pieces(grids, columns + 2, mask(passable)), labels(grids[0], columns + 2, mask(passable)))
    )
    beside = np.sort(_neighbours(areas, UNREACHED), 0)
    joined = (np.diff(beside, axis=0, prepend=UNREACHED) > 0).sum(0)
    return np.where(areas == UNREACHED, 1 - joined, split - 1)


def _walk_kept(tiles: np.ndarray, new: np.ndarray, stops: list[Tiles], passable: Tiles) -> np.ndarray:
    """0 for the edits that cannot change the shortest walk, and `UNKNOWN` for the rest."""
    if any(set(stop) & set(following) for stop, following in pairwise(stops)):  # Only Python can make such a walk.
        return np.full((*tiles.shape, len(new)), UNKNOWN)
    old, every_stop = tiles[..., None], sum(stops, ())
    route, visited = paths.walk(tiles, stops, passable)
    off_route = np.ones(tiles.shape, bool)
    for cell in route:
        off_route[cell] = False
    length = len(route) - 1 if visited == len(stops) else FAR
    no_shortcut, too_far = np.ones((2, *tiles.shape), bool)
    solid = ~np.isin(tiles, passable + every_stop)
    for steps in _legs(tiles, stops, passable):
        nearest = _neighbours(steps, FAR).min(0)
        no_shortcut &= _neighbours(np.where(solid, 0, steps), 0).max(0) - nearest <= 2
        too_far &= nearest >= length
    is_ground = ~np.isin(old, every_stop) & ~np.isin(new, every_stop)
    is_start = np.isin(old, stops[0]) | np.isin(new, stops[0])
    harmless = np.where(np.isin(tiles, passable), off_route, no_shortcut)
    return np.where((is_ground & harmless[..., None]) | (~is_start & too_far[..., None]), 0, UNKNOWN)


def _legs(tiles: np.ndarray, stops: list[Tiles], passable: Tiles) -> np.ndarray:
    """For each leg of a walk, the steps from the very start to every cell that the leg can get to, or else `FAR`."""
    ground, starts = set(paths.holding(tiles, passable)), dict.fromkeys(paths.holding(tiles, stops[0]), 0)
    legs = np.full((len(stops) - 1, *tiles.shape), FAR)
    for leg, stop in zip(legs, stops[1:], strict=True):
        ends = set(paths.holding(tiles, stop))
        for cell, (steps, _) in paths.reach(starts, ground, ends).items():
            leg[cell] = steps
        starts = {cell: int(leg[cell]) for cell in ends if leg[cell] < FAR}
    return legs


def _neighbours(values: np.ndarray, outside: int) -> np.ndarray:
    """`(4, rows, columns)`."""
    padded = np.pad(values, 1, constant_values=outside)
    return np.stack([padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]])
