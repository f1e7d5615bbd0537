"""What a page or a video says of an episode, beside the maps: why, what happened, and where to look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.core.hindsight import LOSSES, Loss, losses_of, moments_of
from whyrl.core.phrases import phrase
from whyrl.core.reason import Part
from whyrl.show.choices import MOST_NAMED, Choices, action_words
from whyrl.show.highlights import diverse, gaps
from whyrl.show.marks import Box, screen_box
from whyrl.show.panels import Panel
from whyrl.show.text import percent, short

MOMENTS = 5
MOST_TOTALS = 8
AT_STAKE = "More is at stake here than at most steps."
MARKS = {  # What each mark on a timeline is called.
    "life": "lost a life",
    "end": "end of a game",
    "random": "random move",
    "edit": "changed by hand",
}


@dataclass(frozen=True)
class Moment:
    step: int
    sentence: str
    mistake: bool


@dataclass(frozen=True)
class Curve:
    name: str
    meaning: str
    values: np.ndarray


class Story:
    """It follows the first of the panels, which is one with reasons if `panels_for` was given any."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        self.panels, self.lead = panels, panels[0]
        self.result, self.episode = self.lead.explanation, self.lead.explanation.episode
        self.space, self.losses = self.result.action_space, losses_of(self.episode)
        self.played = self.episode.actions is not None
        self.best = self.space.best(self.result.outputs, self.episode.masks)
        self.actions = self.space.read("action", self.episode.actions, len(self)) if self.played else self.best

    def __len__(self) -> int:
        return len(self.result)

    # Why.

    def is_random(self, step: int) -> bool:
        return self.episode.explored is not None and bool(self.episode.explored[step])

    def headline(self, step: int) -> str:
        if self.result.reasons:
            return str(self.result.reasons[step])
        if len(self.space.spans) > MOST_NAMED:
            return "This move was random." if self.is_random(step) else f"It sets {len(self.space.spans)} controls."
        action, best = (phrase(self.space, each[step], env=self.episode.env) for each in (self.actions, self.best))
        if self.is_random(step):
            return f"This move was random. By choice it would {best.do}."
        if not self.played:
            return f"Here it would {action.do}."
        if self.space.differ(self.actions[step], self.best[step]):
            return f"It {action.does}, though its first choice is to {best.do}."
        return f"It {action.does}."

    @cached_property
    def by_length(self) -> list[str]:
        """Its headlines, or a sample of them, from the shortest. A layout keeps room for the long ones."""
        return sorted(map(self.headline, range(len(self)) if self.result.reasons else self.spread(200)), key=len)

    def screen(self, step: int) -> np.ndarray | None:
        """What a person would watch."""
        return self.episode.screens[step] if self.episode.screens else self.lead.adapters[0].scene(self.episode, step)

    def parts(self, step: int) -> list[Part]:
        return self.result.reasons[step].parts if self.result.reasons else []

    def box(self, part: Part) -> Box | None:
        """On the screen."""
        adapter = self.lead.adapters[0]
        return adapter.box(part) if adapter.shows_screen and adapter.owns(part) else screen_box(part, self.episode)

    def outlines(self, step: int) -> list[Box]:
        return [box for box in map(self.box, self.parts(step)) if box]

    @cached_property
    def totals(self) -> list[tuple[str, float]]:
        return shares_of(self.result) if self.result.reasons and not self.episode.levels else []

    @cached_property
    def choices(self) -> dict[str, Choices]:
        """For each agent."""
        found = {self.lead.agent: Choices(self.result, self.actions)}
        for panel in self.panels:
            if panel.agent not in found:
                result = panel.explanation
                found[panel.agent] = Choices(result, result.action_space.best(result.outputs, self.episode.masks))
        return found

    # What happened.

    @cached_property
    def marks(self) -> dict[str, list[int]]:
        """The steps of each kind in MARKS."""
        episode, never = self.episode, np.zeros(len(self), bool)
        ends = never if episode.ends is None or episode.levels else episode.ends
        lost = never if episode.lives is None else np.append(np.diff(episode.lives.astype(int)) < 0, False) & ~ends
        random = never if episode.explored is None else episode.explored
        found = {"life": lost, "end": ends, "random": random}
        return {kind: np.flatnonzero(steps).tolist() for kind, steps in found.items()} | {"edit": list(self._edits)}

    @cached_property
    def _edits(self) -> dict[int, str]:
        """What a designer did before some steps, in a run from the studio."""
        notes = self.episode.origin.get("step_notes", {})
        moved = {int(step) - self.episode.first_step: note for step, note in notes.items()}
        return {step: note for step, note in moved.items() if 0 <= step < len(self)}

    def edited(self, step: int) -> list[list[int]]:
        """The row and column of each tile that was changed by hand."""
        cells = self.episode.extras.get("edited")
        return [] if cells is None else np.argwhere(cells[step]).tolist()

    @cached_property
    def _games(self) -> np.ndarray:
        """The number of each step's game, from 0."""
        return np.searchsorted(self.marks["end"], np.arange(len(self)))

    @cached_property
    def running_totals(self) -> np.ndarray:
        """Of the rewards, anew in each game."""
        games = np.split(self.episode.rewards, np.add(self.marks["end"], 1).astype(int))
        return np.concatenate([game.cumsum() for game in games])

    def facts(self, step: int) -> list[tuple[str, str]]:
        episode = self.episode
        facts = [("Action" if self.played else "Best action", action_words(self.space, self.actions[step]))]
        if episode.rewards is not None:
            game = f"Total in game {self._games[step] + 1}" if self._games[-1] else "Total so far"
            facts += [
                ("Reward (points) for it", short(episode.rewards[step])),
                (game, short(self.running_totals[step])),
            ]
        if episode.lives is not None:
            facts.append(("Lives", str(episode.lives[step])))
        if self.result.from_memory is not None:
            facts.append(("Decided by memory", percent(self.result.from_memory[step])))
        return facts

    def events(self, step: int) -> list[tuple[str, str]]:
        """Each with its kind."""
        texts = {kind: text.capitalize() for kind, text in MARKS.items()}
        texts |= {"edit": self._edits.get(step, ""), "mistake": "Last chance"}
        return [(kind, text) for kind, text in texts.items() if step in self._marked[kind]]

    @cached_property
    def _marked(self) -> dict[str, set[int]]:
        last_chances = [loss.step for loss in self.losses if loss.step is not None]
        return {kind: set(steps) for kind, steps in (self.marks | {"mistake": last_chances}).items()}

    def loss_at(self, step: int) -> Loss | None:
        """The loss that this step leads up to or follows. A later one takes over from an earlier."""
        return next((loss for loss in reversed(self.losses) if step in self.steps_of(loss)), None)

    def steps_of(self, loss: Loss) -> range:
        start = loss.lost_at if loss.step is None else loss.step
        return range(start, min(len(self), max(loss.lost_at + 1, start + len(loss.frames or ()))))

    def other_screen(self, step: int, loss: Loss | None = None) -> np.ndarray | None:
        """What would have happened, had the agent taken its last chance."""
        loss = loss or self.loss_at(step)
        if not loss or not loss.frames or loss.step is None or not self.episode.screens:
            return None
        return loss.frames[min(step - loss.step, len(loss.frames) - 1)]

    # Where to look.

    def moments(self, count: int | None = None) -> list[Moment]:
        """Those that a review found. If there are none, or fewer than `count`, HIGHLIGHTS adds some."""
        steps = found = moments_of(self.episode, count or MOMENTS) or []
        if len(found) < (count or 1):
            states = self.episode.states[self.lead.adapters[0].name]
            steps = diverse(self._importance, states, count or MOMENTS, found)
        mistakes = {loss.step: told(loss) for loss in self.losses}
        usual = "It acts unusually strongly." if self.space.outputs == "actions" else "Its best action stands out."
        sentences = dict.fromkeys(steps, usual) | dict.fromkeys(found, AT_STAKE) | mistakes
        return [Moment(step, sentences[step], step in mistakes) for step in steps]

    @property
    def moments_meaning(self) -> str:
        meaning = "The steps at which its choice mattered most. Press one to go there."
        if self.losses:
            return f"{meaning} At a mistake, another action would have avoided a loss. {left_out(self.episode)}".strip()
        if self.played and LOSSES not in self.episode.extras and not self.episode.levels:
            return f"{meaning} Mistakes are not marked, because this run was not played again to find them."
        return meaning

    @cached_property
    def _allowed_outputs(self) -> np.ndarray:
        outputs, masks = self.result.outputs, self.episode.masks
        return outputs if masks is None else np.where(masks, outputs, -np.inf)

    @property
    def _importance(self) -> np.ndarray:
        outputs = self._allowed_outputs
        if self.space.outputs == "actions":
            return np.linalg.norm(outputs - outputs.mean(0), axis=1)
        return np.mean([gaps(outputs[:, span]) for span in self.space.spans], 0)

    def spread(self, count: int) -> list[int]:
        """Up to `count` steps, evenly from the first to the last."""
        return np.linspace(0, len(self) - 1, min(len(self), count)).round().astype(int).tolist()

    @cached_property
    def curve(self) -> Curve | None:
        """How things stand at each step, as the agent sees it."""
        result, outlook = self.result, "the reward that it still expects"
        if "critic" in result.arrays:
            return Curve("outlook", outlook, result.arrays["critic"])
        if self.space.outputs == "actions":
            return None if self.episode.rewards is None else Curve("total", "its reward so far", self.running_totals)
        tops = np.mean([self._allowed_outputs[:, span].max(1) for span in self.space.spans], 0)
        if self.space.policy:
            return Curve("confidence", "the chance of its likeliest action", tops)
        if self.space.outputs == "q":
            return Curve("outlook", outlook, tops)
        return Curve("top rating", "its rating of its best action", tops)


def shares_of(result: Explanation) -> list[tuple[str, float]]:
    """The largest kinds' shares of the whole episode's effects."""
    totals = result.totals
    whole = sum(totals.values())
    shares = [(kind, total / whole) for kind, total in totals.items()] if whole else []
    if len(shares) <= MOST_TOTALS:
        return shares
    rest = shares[MOST_TOTALS - 1 :]
    return [*shares[: MOST_TOTALS - 1], (f"{len(rest)} others", sum(share for _, share in rest))]


def left_out(episode: Episode) -> str:
    """A review looks into only the first few losses. An episode does not show whether a game's end took a life."""
    if episode.lives is None or LOSSES not in episode.extras:
        return ""
    lost = np.flatnonzero(np.diff(episode.lives.astype(int)) < 0)
    count = sum(not episode.extras[LOSSES][step] for step in lost)
    lives = "1 more lost life was" if count == 1 else f"{count:,} more lost lives were"
    return f"At least {lives} not looked into: whyrl.mistakes looks into all." if count else ""


def told(loss: Loss) -> str:
    """Without its reason, which is set apart."""
    return str(replace(loss, reason=None))


def its_reason(loss: Loss) -> str:
    return f"Its reason at step {loss.step}: {loss.reason}" if loss.reason and not loss.random else ""


def futures(loss: Loss) -> tuple[str, str]:
    """What to write over the future that happened, and over the one that would have."""
    return f"It {loss.action_text}", f"Made to {loss.instead_text}"
