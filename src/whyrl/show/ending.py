"""How an episode ends: why play stopped and, for a level, what was made and what is still wrong with it."""

from typing import Any

from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.levels.checklist import Problem
from whyrl.sensors import Tiles


def remaining_problems(episode: Episode) -> list[Problem]:
    """Of the last level, by the criteria that it was designed to."""
    sensor = episode.sensors.get(ONLY)
    if not episode.levels or not isinstance(sensor, Tiles):
        return []
    return episode.levels[-1].problems(sensor.view.rules.criteria)


def ending(episode: Episode) -> dict[str, Any] | None:
    if not episode.levels:
        return {"outcome": episode.outcome} if episode.outcome else None
    problems = [{"sentence": str(problem), "cells": problem.cells} for problem in remaining_problems(episode)]
    return {"outcome": episode.outcome, "tiles": episode.levels[-1].tiles.ravel(), "problems": problems}
