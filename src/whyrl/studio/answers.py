"""What the studio says of one draft. All of it comes from the library."""

import secrets
from itertools import pairwise

import numpy as np

from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.levels.checklist import checklist, route
from whyrl.levels.edits import best_edits
from whyrl.levels.level import Level
from whyrl.levels.search import suggest as search
from whyrl.methods.explaining import explain
from whyrl.play.design import FINISHED, LOCKED, STOPPED
from whyrl.play.recording import record
from whyrl.play.stalls import scope_of
from whyrl.show.pages import insets
from whyrl.studio import words
from whyrl.studio.draft import Data, Draft

MOST_STEPS = 2000
MOST_AT_ONCE = 2_000_000  # Steps times tiles. A longer run is played in pieces, which bounds its memory.
SHOWN_MOVES = 4
TOO_LARGE = "At this size that map is too slow to follow your edits. Save the level, and give it to “whyrl explain”."


def check(draft: Draft, _: Data) -> Data:
    """The checklist. It needs no agent, and never waits for a slow map."""
    tiles = draft.level.tiles
    checks = [vars(each) for each in checklist(tiles, draft.brief)]
    return {"checks": checks, "route": route(tiles, draft.brief.facts), "pinned": draft.pinned}


def analyse(draft: Draft, data: Data) -> Data:
    """What the agent will do and why, with the forecast's map."""
    nothing: Data = {"moves": [], "sentence": "", "parts": []}
    if draft.agent is None:
        return nothing
    if draft.locks.all():
        return {**nothing, "sentence": LOCKED}
    try:
        forecast = explain(draft.agent, draft.episode(), "forecast", greedy=bool(data.get("greedy")))
    except WhyrlError as error:  # The agent cannot take this level, but the designer can go on painting it.
        return {**nothing, "sentence": str(error)}
    (reason,), (chances,) = forecast.reasons or [], forecast.outputs
    likeliest = [int(a) for a in np.argsort(-chances, kind="stable")[:SHOWN_MOVES] if chances[a] > 0]
    departures = scope_of(draft.agent, draft.view).departures(draft.brief, draft.brief.ranges)
    return {
        "sentence": str(reason),
        "parts": [part.where["box"][:2] for part in reason.parts],
        "moves": [{"words": words.move(draft, action), "probability": float(chances[action])} for action in likeliest],
        "untrained": " ".join(f"This agent was trained {departure}." for departure in departures),
        "map": _flat(forecast.maps),
        "insets": insets(forecast.maps[0], forecast.arrays["best_tiles"][0]),
    }


def survey(draft: Draft, data: Data) -> Data:
    """One of the other maps, or a `note` on why there is none. They can be slow, so the reason does not wait."""
    shown = data.get("map")
    if not isinstance(shown, str) or shown not in SURVEYS:
        raise unknown("map", shown, SURVEYS)
    try:
        if shown not in draft.maps:
            raise WhyrlError(TOO_LARGE)
        return {"shown": shown, **SURVEYS[shown](draft)}
    except WhyrlError as error:
        return {"shown": shown, "note": str(error)}


def _looking(draft: Draft) -> Data:
    if draft.locks.all():
        raise WhyrlError(LOCKED)
    result = explain(draft.generator, draft.episode(), "action-based")
    return {"map": _flat(result.maps), "unseen": _flat(result.arrays["unseen"])}


def _worth_changing(draft: Draft) -> Data:
    (gains,), (best,) = best_edits(draft.level.tiles[None], draft.brief)
    gains = np.where(draft.locks, 0, gains)
    return {"map": _flat(gains), "insets": insets(gains, best), "note": words.best_change(draft, gains, best)}


SURVEYS = {"action-based": _looking, "reward-based": _worth_changing}


def _flat(values: np.ndarray) -> list[float]:
    return list(values.ravel().tolist())


def preview(draft: Draft, data: Data) -> Data:
    """For a tile that the designer holds over the board."""
    return {**check(draft, data), **analyse(draft, data)}


def run(draft: Draft, data: Data) -> Data:
    """Up to `steps` moves, for the page to play back, and why they stop. With `more`, the agent would go on."""
    steps = whole_number("steps", data.get("steps", MOST_STEPS), 1, MOST_STEPS)
    if draft.locks.all():
        return {"moves": [], "outcome": LOCKED, "more": False}
    if steps > 1 and all(each.met for each in checklist(draft.level.tiles, draft.brief)):
        return {"moves": [], "outcome": "", "more": False}
    steps = min(steps, MOST_AT_ONCE // draft.level.tiles.size)
    episode = record(
        draft.generator,
        level=draft.level,
        criteria=draft.brief.criteria,
        locks=draft.locks,
        steps=steps,
        greedy=bool(data.get("greedy")),
        seed=data.get("seed", secrets.randbits(32)),
        goal="criteria",
        change_percentage=1,
    )
    levels = episode.levels or []
    moves = [
        _move(draft.at(before), action, after)
        for (before, after), action in zip(pairwise(levels), episode.actions.tolist(), strict=True)
    ]
    more = episode.outcome.startswith(STOPPED.format(steps))
    return {"moves": moves, "outcome": "" if more or episode.outcome == FINISHED else episode.outcome, "more": more}


def _move(draft: Draft, action: int, after: Level) -> Data:
    change = draft.effect(action) if draft.changes(action) else None
    return {"action": action, "words": words.move(draft, action), "change": change, "position": after.position}


def suggest(draft: Draft, data: Data) -> Data:
    found = search(draft.level, criteria=draft.brief.criteria, locks=draft.locks, seed=data.get("seed", 0))
    return {"levels": [level.tiles.tolist() for level in found]}
