"""An agent's outputs at one step, as bars: a rating or a chance for each action, or each component in its range."""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whyrl.actions import Continuous
from whyrl.core.actions import Actions
from whyrl.core.explanation import Explanation
from whyrl.core.hindsight import MOVES
from whyrl.show.text import percent, short

MOST_BARS = 18
FEW_BARS = 6  # Of more actions than that, only the best are shown.
MOST_NAMED = 3  # Components in a sentence.
WORDS = {  # A heading, and what the numbers are.
    "q": ("How it rates each action", "Each rating is a Q-value: the reward that it expects from here on."),
    "scores": (
        "How it rates each action",
        "These are its network's own numbers, not the game's score. Higher is better.",
    ),
    "logits": ("How likely each action is", "The chance that the agent picks it in this situation."),
    "actions": ("What it sets each control to", "Each bar starts at zero, within the range that is allowed."),
}


class Bar(NamedTuple):
    name: str
    text: str
    aside: str  # How far it lies behind the best, or its range.
    start: float  # As shares of the whole width.
    end: float
    state: str  # "chosen", "masked", "gap" or "".


GAP = Bar("", "", "", 0, 0, "gap")  # Between the options of two components.


def action_words(space: Actions, action: Any, component: int | None = None) -> str:
    if component is None and len(space.spans) > MOST_NAMED:
        return f"all {len(space.spans)} controls"
    return space.describe(action, component)


class Choices:
    """One agent's outputs. `actions` are the ones to mark as chosen."""

    def __init__(self, explanation: Explanation, actions: np.ndarray) -> None:
        self.explanation, self.space, self.actions = explanation, explanation.action_space, actions
        self.heading, self.meaning = WORDS[self.space.outputs]
        if self.space.outputs in ("q", "scores"):
            self.meaning += " Bars start at zero, and the small number is the gap to the best."
        if any(span.stop - span.start > MOST_BARS for span in self.space.spans):
            self.meaning += " Of so many actions, only the best few are listed."
        if "NOOP" in self.space.names:
            self.meaning += " Actions are named after the joystick: NOOP is no press, and FIRE is the button."
        if _any_same(explanation.episode.extras.get(MOVES)):
            self.meaning += " Actions joined by = were tried, and have the same result at this step. Others may too."

    def bars(self, step: int) -> list[Bar]:
        if isinstance(self.space, Continuous):
            return [self._setting(step, component) for component in range(self.space.size)]
        bars = []
        for span, option in zip(self.space.spans, np.atleast_1d(self.actions[step]), strict=True):
            bars += [*self._ratings(step, span, span.start + option), GAP]
        return bars[:-1]

    @cached_property
    def _ranges(self) -> np.ndarray:
        """Where an action has no bound, the episode's own extremes stand in."""
        assert isinstance(self.space, Continuous)
        outputs, bounds = self.explanation.outputs, np.array([self.space.low, self.space.high])
        return np.where(np.isfinite(bounds), bounds, [outputs.min(0).clip(max=0), outputs.max(0).clip(min=0)])

    def _setting(self, step: int, component: int) -> Bar:
        assert isinstance(self.space, Continuous)
        value, (low, high) = float(self.explanation.outputs[step, component]), self._ranges[:, component]
        bounded = np.isfinite([self.space.low[component], self.space.high[component]]).all()
        aside = f"{short(low)} to {short(high)}" if bounded else "no bounds"
        return Bar(self.space.names[component], f"{value:+.2f}", aside, *_extent(value, low, high), "chosen")

    def _ratings(self, step: int, span: slice, chosen: int) -> list[Bar]:
        outputs, masks = self.explanation.outputs[step], self.explanation.episode.masks
        allowed = np.ones(len(outputs), bool) if masks is None else masks[step]
        candidates = np.arange(len(outputs))[span]
        if len(candidates) > MOST_BARS:
            ranked = candidates[np.argsort(-outputs[span], kind="stable")]
            candidates = np.array(list(dict.fromkeys([*ranked[allowed[ranked]][:FEW_BARS], chosen])))
        values = outputs[candidates[allowed[candidates]]]
        low, best = float(values.min()), float(values.max())
        bars = []
        for group in self._same_moves(step, candidates.tolist(), allowed):
            name, state = self._name(group), "chosen" if chosen in group else ""
            if not allowed[group[0]]:
                bars.append(Bar(name, "not allowed", "", 0, 0, "masked"))
            elif self.space.policy:
                chance = float(outputs[group].sum())
                bars.append(Bar(name, percent(chance), "", *_extent(chance, 0, 1), state))
            else:
                value = float(outputs[group].max())
                gap = "best" if value == best else f"{value - best:.2g}"
                text = f"{value:.2f}" if 0.1 <= abs(value) < 1000 else short(value)
                bars.append(Bar(name, text, gap, *_extent(value, min(low, 0), max(best, 0)), state))
        return bars

    def _name(self, group: list[int]) -> str:
        if len(group) == self.space.size > 2:
            return "any action"
        return " = ".join(self.space.names[action] for action in group)

    def _same_moves(self, step: int, actions: list[int], allowed: np.ndarray) -> list[list[int]]:
        moves = self.explanation.episode.extras.get(MOVES)
        if moves is None:
            return [[action] for action in actions]
        groups: dict[int, list[int]] = defaultdict(list)
        for action in actions:
            known = moves[step, action] >= 0 and allowed[action]
            groups[moves[step, action] if known else -1 - action].append(action)
        return list(groups.values())


def _any_same(moves: np.ndarray | None) -> bool:
    if moves is None:
        return False
    ordered = np.sort(moves, 1)
    return bool(((np.diff(ordered) == 0) & (ordered[:, 1:] >= 0)).any())


def _extent(value: float, low: float, high: float) -> tuple[float, float]:
    """From zero to the value, as shares of the range."""
    start, end = sorted(round(float(min(max((x - low) / (high - low or 1), 0), 1)), 3) for x in (0, value))
    return start, end
