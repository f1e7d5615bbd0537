"""What the bundled controllable generators were trained for, and with which settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from whyrl.levels.brief import Brief
from whyrl.levels.scope import Scope, Span


class Recipe(NamedTuple):
    scope: Scope
    settings: dict[str, Any]  # Where they differ from `controllable.Settings`.


RECIPES = {
    "zelda-controllable": Recipe(
        Scope(
            Brief("zelda"),
            (5, 5),
            (16, 20),
            {"enemies": Span(0, 24, 0.2), "nearest-enemy": Span(1, 8, 0.14), "path-length": Span(6, 80, 0.45)},
        ),
        {"steps": 800_000},
    ),
    "binary-controllable": Recipe(
        Scope(Brief("binary"), (5, 5), (16, 20), {"path-length": Span(4, 160, 0.5)}),
        {"steps": 700_000, "tries": 48, "locked_faults": 0},
    ),
    "sokoban-controllable": Recipe(
        Scope(Brief("sokoban"), (5, 5), (7, 7), {"crate": Span(1, 3, 1), "sol-length": Span(6, 40, 0.9)}),
        {
            "steps": 500_000,
            "width": 48,
            "cells": 1600,
            "tries": 4,
            "locked_faults": 0,
            "imitation": 0.3,
            "reinforcement": 1.0,
            "entropy": 0.04,
        },
    ),
}


def recipe_for(name: str, rules: Mapping[str, Any]) -> Recipe:
    """For a bundled generator's name or a game file. With a size or criteria of one's own, it trains around those."""
    if name.lower() not in RECIPES:
        return Recipe(Scope.around(Brief(name, **rules)), {})
    scope, settings = RECIPES[name.lower()]
    return Recipe(Scope.around(Brief(scope.brief.game, **rules)) if rules else scope, settings)
