"""A run as a viewer file, with each step explained under the locks and criteria that it was taken under."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.explanation import Explanation
from whyrl.levels.batch import LevelBatch
from whyrl.levels.game import Game
from whyrl.levels.locks import cells_of
from whyrl.levels.words import place_text
from whyrl.methods.explaining import explain
from whyrl.sensors import Tiles
from whyrl.show.viewer import whole_page
from whyrl.studio import words
from whyrl.studio.answers import MOST_STEPS
from whyrl.studio.draft import Data, Draft

MOST_TILES = 640_000  # Over all steps, which is the longest run at 16x20.


def export(game: Game, agent: Agent | None, data: Data) -> Data:
    """`run` lists requests as for `analyse`. Each but the last has the `action` that the agent took there."""
    run = data.get("run")
    if not isinstance(run, list) or not 0 < len(run) <= MOST_STEPS + 1 or not all(isinstance(s, dict) for s in run):
        raise WhyrlError(f'Send the run as "run": a list of 1 to {MOST_STEPS + 1:,} levels.')
    drafts = [Draft.read(game, agent, step) for step in run]
    if sum(draft.level.tiles.size for draft in drafts[1:]) > MOST_TILES:
        raise WhyrlError(f"The run is too long to export: its steps may have {MOST_TILES:,} tiles in all.")
    if len({draft.level.tiles.shape for draft in drafts}) > 1:
        raise WhyrlError("The levels of a run must all have one size.")
    last = len(drafts[0].view.action_names) - 1
    actions = [whole_number("action", step.get("action"), 0, last) for step in run[:-1]]
    greedy = [bool(step.get("greedy")) for step in run]
    steps = range(len(actions) or 1)
    stretches = [list(group) for _, group in itertools.groupby(steps, lambda t: (drafts[t].view, greedy[t]))]
    episodes = [_episode(drafts, actions, stretch) for stretch in stretches]
    whole = _whole_run(episodes, drafts, actions)
    results = []
    for method in drafts[0].maps:
        parts = [
            _explained(drafts[stretch[0]], episode, method, greedy[stretch[0]])
            for stretch, episode in zip(stretches, episodes, strict=True)
        ]
        results.append(_joined(parts, whole))
    return {"text": whole_page(results)}


def _episode(drafts: list[Draft], actions: list[int], steps: list[int]) -> Episode:
    episode = Tiles.of(drafts[steps[0]].view).episode([drafts[t].level for t in steps])
    return episode.changed(actions=np.array([actions[t] for t in steps])) if actions else episode


def _explained(draft: Draft, episode: Episode, method: str, greedy: bool) -> Explanation:
    options: dict[str, Any] = {"greedy": greedy} if method == "forecast" else {}
    result = explain(draft.generator, episode, method, **options)
    if method == "reward-based":
        result.arrays["maps"][:, draft.locks] = 0
    return result


def _joined(parts: list[Explanation], episode: Episode) -> Explanation:
    first = parts[0]
    arrays = {name: np.concatenate([part.arrays[name] for part in parts]) for name in first.arrays}
    reasons = [reason for part in parts for reason in part.reasons or ()] or None
    about = {**first.about, "title": words.title(first.method)}
    return replace(first, arrays=arrays, reasons=reasons, episode=episode, about=about)


def _whole_run(episodes: list[Episode], drafts: list[Draft], actions: list[int]) -> Episode:
    count = len(actions) or 1
    # It needs no masks: the chances that the viewer shows have had them already.
    whole = episodes[-1].changed(
        states={ONLY: np.concatenate([episode.observations for episode in episodes])},
        masks=None,
        levels=[draft.level for draft in drafts],
        extras={"locks": np.stack([draft.locks for draft in drafts[:count]])},
    )
    if not actions:
        return whole
    rewards, edited, notes = [], [np.zeros_like(drafts[0].locks)], {}
    for step, (before, action, after) in enumerate(zip(drafts, actions, drafts[1:], strict=False), 1):
        reward, played = _played(before, action)
        rewards.append(reward)
        edited.append(played.tiles[0] != after.level.tiles)
        moved = before.view.representation == "turtle" and played.level(0).position != after.level.position
        if note := _note(before, after, edited[-1], moved=moved):
            notes[str(step)] = note
    whole.extras["edited"] = np.stack(edited[:count])
    origin = {**whole.origin, "step_notes": notes}
    return whole.changed(actions=np.array(actions), rewards=np.array(rewards), origin=origin)


def _played(draft: Draft, action: int) -> tuple[float, LevelBatch]:
    boards, rng = LevelBatch(draft.view, 1, 1), np.random.default_rng(0)
    boards.start(np.array([0]), draft.level.tiles, rng)
    boards.positions[0] = draft.level.position or (0, 0)
    return float(boards.step(np.array([action]), rng)[0][0]), boards


def _note(before: Draft, after: Draft, edited: np.ndarray, *, moved: bool) -> str:
    """What the designer did between two of the agent's moves."""
    cells, done = cells_of(edited), []
    if cells:
        done.append(f"painted {place_text(cells[0])}" if len(cells) == 1 else f"painted {len(cells)} tiles")
    if moved:
        done.append("moved the agent")
    if (before.locks != after.locks).any():
        done.append("changed the locks")
    if before.brief.ranges != after.brief.ranges:
        done.append("changed the criteria")
    return f"Here the designer {' and '.join(done)}." if done else ""
