"""An agent's moves, and the reason for one, in a designer's words."""

import numpy as np

from whyrl.levels.edits import NO_TILE
from whyrl.studio.draft import Draft

NOTICEABLE = 0.02  # A change in probability that is worth a sentence.
ALMOST = 0.9


def percent(p: float) -> str:
    return "under 1%" if p < 0.005 else "over 99%" if p >= 0.995 else f"{p:.0%}"


def tile_name(board: Draft, tile: int) -> str:
    return board.view.rules.facts.words[tile]


def place(cell: tuple[int, ...]) -> str:
    return f"row {cell[0] + 1}, column {cell[1] + 1}"


def move(board: Draft, action: int) -> str:
    (cell, tile), wide = board.effect(action), board.view.wide
    if tile == NO_TILE:
        return "skip this tile" if board.view.representation == "narrow" else board.view.action_names[action]
    old, new = tile_name(board, board.level.tiles[cell]), tile_name(board, tile)
    it = f"the {old} at {place(cell)}" if wide else f"this {old}"
    if old == new:
        return f"leave {it} as it is"
    if old == "floor":
        return f"place a {new} {f'at {place(cell)}' if wide else 'here'}"
    return f"erase {it}" if new == "floor" else f"turn {it} into a {new}"


def reason(board: Draft, action: int, probability: float, drops: np.ndarray) -> str:
    """`drops` is how far the action's probability falls when each cell is hidden."""
    first = f"It will most likely {move(board, action)} ({percent(probability)})."
    cell = tuple(int(n) for n in np.unravel_index(np.abs(drops).argmax(), drops.shape))
    if abs(drops[cell]) < NOTICEABLE:
        return f"{first} No single tile decides this: hiding any one changes that by less than {NOTICEABLE:.0%}."
    tiles, acted_on = board.level.tiles, board.effect(action)[0]
    name = tile_name(board, tiles[cell])
    if cell == board.level.position:
        subject = f"The {name} that it stands on"
    elif (
        board.changes(action)
        and cell != acted_on
        and tiles[cell] == tiles[acted_on]
        and (tiles == tiles[cell]).sum() == 2
    ):
        subject = f"The other {name}, at {place(cell)},"
    else:
        subject = f"The {name} at {place(cell)}"
    change = f"{'falls' if drops[cell] > 0 else 'rises'} to {percent(probability - drops[cell])}"
    rivals = int((np.abs(drops) >= ALMOST * abs(drops[cell])).sum()) - 1
    others = {0: "", 1: " One other tile matters almost as much."}.get(
        rivals, f" {rivals} other tiles matter almost as much."
    )
    return f"{first} {subject} matters most: without seeing it, that {change}.{others}"


def suggestion(board: Draft, gains: np.ndarray, best: np.ndarray) -> str:
    cell = np.unravel_index(gains.argmax(), gains.shape)
    if gains[cell] <= 0:
        return "No single change improves this level."
    old, new = tile_name(board, board.level.tiles[cell]), tile_name(board, best[cell])
    target = new if new == "floor" else f"a {new}"
    return (
        f"Best single change: turn the {old} at {place(tuple(map(int, cell)))} into {target} (+{gains[cell]:g} points)."
    )
