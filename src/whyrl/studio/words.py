"""An agent's moves and the maps' names, in a designer's words."""

import numpy as np

from whyrl.levels.game import EMPTY
from whyrl.levels.nouns import indefinite
from whyrl.levels.stepping import NO_TILE
from whyrl.levels.words import change_text, tile_text
from whyrl.methods.table import METHODS
from whyrl.studio.draft import Draft


def title(method: str) -> str:
    return METHODS[method].caption.partition(": ")[0]


def caption(method: str) -> str:
    return METHODS[method].caption.partition(": ")[2]


def move(draft: Draft, action: int) -> str:
    (cell, tile), game, tiles = draft.effect(action), draft.brief.facts, draft.level.tiles
    if tile == NO_TILE:
        return "skip this tile" if draft.view.representation == "narrow" else draft.view.action_names[action]
    old = game.words[tiles[cell]]
    if tile == tiles[cell]:
        return f"leave {tile_text(game, tiles, cell) if draft.view.wide else f'this {old}'} as it is"
    if draft.view.wide:
        return change_text(game, tiles, cell, tile)
    if tile == EMPTY:
        return f"erase this {old}"
    new = indefinite(game.words[tile])
    return f"put {new} here" if tiles[cell] == EMPTY else f"replace this {old} with {new}"


def best_change(draft: Draft, gains: np.ndarray, best: np.ndarray) -> str:
    cell = divmod(int(gains.argmax()), gains.shape[1])
    if gains[cell] <= 0:
        return "No single change improves this level."
    change = change_text(draft.brief.facts, draft.level.tiles, cell, best[cell])
    return f"Best single change: {change} (+{gains[cell]:g} points)."
