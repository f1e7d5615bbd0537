"""Finished levels near a designer's, found by search and with no agent.

A descent makes the edits that bring the level nearest to its criteria. Where no single edit helps, it tries pairs of
edits and straight lines. Failing those it clears away things that make no difference, or steps sideways. In the end
it undoes every edit that was not needed.
"""

import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from whyrl.core.errors import WhyrlError, whole_number
from whyrl.levels.brief import Brief
from whyrl.levels.game import EMPTY, WALL
from whyrl.levels.goal import Goal
from whyrl.levels.level import Level
from whyrl.levels.locks import read_locks
from whyrl.levels.proposals import Changes, Proposals

MAX_COUNT = 100
EFFORT = 20_000_000  # For each level asked for, in cells measured. It keeps the result the same on every machine.
CALL_EFFORT = 30_000  # What measuring a list of changes costs besides, in the same unit.
SECONDS = 0.3  # Of CPU time for each level asked for. Mostly it is a solver on a large level that runs into this.
PERSISTENCE = 3  # It takes this many times as long before it comes back with nothing.
USUAL_COUNT, USUAL_CELLS = 3, 16 * 20  # Asking for more, or on a larger level, gets more effort and time in proportion,
MOST_SHARES = 100  # up to this many levels' worth.
THOROUGH = 1000  # On a level of more cells than this, finding nothing may only mean that there was too much to mend.
SPARE = 3  # Descents for each level asked for, of which the nearest results are kept,
PLENTY = 0.6  # as long as this share of the effort is left.
MOST_TRIES = 60  # Descents for each level asked for, where they keep failing or ending in the same place.
GLANCE, LARGEST_BATCH = 0.005, 256  # The seconds and the changes between two looks at the clock.
SHORTLIST = 64  # The helpful changes that are measured again after the best has been made.
SIDESTEPS = 8  # The random changes of which a step sideways is the least harmful.
PATIENCE = 30  # Steps without progress before a descent is given up.


def suggest(level: Level, *, criteria: Any = None, locks: Any = None, count: int = 3, seed: int = 0) -> list[Level]:
    """Up to `count` different finished levels close to this one, nearest first. Empty if the search finds none.

    criteria: ranges by statistic, as for `Level.problems`.
    locks: booleans in the level's shape, true where a tile must not change.

    For a level that is finished already, they are small variations of it.
    """
    if not isinstance(level, Level):
        raise WhyrlError(f"suggest needs a whyrl.Level, not {type(level).__name__}. Open a file with Level.load.")
    level.check()
    brief = Brief(level.game, level.tiles.shape).adjusted(criteria)
    count, seed = whole_number("count", count, 1, MAX_COUNT), whole_number("seed", seed, 0, 2**63 - 1)
    search = Search(level.tiles, brief, read_locks(locks, brief.size), seed)
    return [Level(level.game, tiles, level.position) for tiles in search.nearest(count)]


class Draft(NamedTuple):
    tiles: np.ndarray
    stats: np.ndarray
    shortfall: float


class Trial(NamedTuple):
    """Changes to a draft, and its shortfall after each. That is infinite for those that were not measured."""

    changes: Changes
    after: np.ndarray


class Search:
    def __init__(self, tiles: np.ndarray, brief: Brief, locks: np.ndarray, seed: int = 0) -> None:
        self.brief, self.goal, self.rng = brief, Goal(brief), np.random.default_rng(seed)
        self.start = self._draft(tiles.astype(np.int8))
        self.proposals = Proposals(brief.facts, locks, self.rng)
        self._effort = self._deadline = 0.0  # What is left to spend, and the CPU time by which to stop.

    def first(self) -> np.ndarray | None:
        """Any one finished level."""
        return next(iter(self.nearest(1, spare=1)), None)

    def nearest(self, count: int, spare: int = SPARE) -> list[np.ndarray]:
        if not len(self.proposals.free):
            return []
        no_changes = np.zeros((0, 1), int)
        self.goal.after(self.start.tiles, self.start.stats, no_changes, no_changes)  # It compiles before it is timed.
        shares = min(max(count, USUAL_COUNT) * max(1, self.start.tiles.size / USUAL_CELLS), MOST_SHARES)
        effort, seconds, began = EFFORT * shares, SECONDS * shares, time.thread_time()
        self._effort, self._deadline = effort, began + seconds / 3
        found = {tiles.tobytes(): tiles for tiles in self._one_edit_away(count)}
        if len(found) == count:
            return list(found.values())
        self.goal = Goal(self.brief, hasty=True)  # Beyond one edit, a level that is quick to solve will do.
        self.start = self._draft(self.start.tiles)
        for descent in range(MOST_TRIES * count):
            self._deadline = began + seconds * (1 if found else PERSISTENCE)
            has_spares = descent >= spare * count or self._effort < PLENTY * effort
            if self._spent() or (len(found) >= count and has_spares):
                break
            kept = sorted(map(self._edit_count, found.values()))[:count]
            draft = self._descend(daring=descent > 0, farthest=kept[-1] if len(kept) == count else np.inf)
            if draft.shortfall == 0 and self._edit_count(tiles := self._tidied(draft)):
                found[tiles.tobytes()] = tiles
        return sorted(found.values(), key=self._edit_count)[:count]

    def _edit_count(self, tiles: np.ndarray) -> int:
        return int(np.count_nonzero(tiles != self.start.tiles))

    def _spent(self) -> bool:
        return self._effort <= 0 or time.thread_time() > self._deadline

    def _draft(self, tiles: np.ndarray) -> Draft:
        stats = self.goal.statistics(tiles)
        return Draft(tiles, stats, float(self.goal.shortfall(stats)))

    def _one_edit_away(self, count: int) -> list[np.ndarray]:
        """Edits of different cells come first, and floor before other tiles."""
        edits = self.proposals.edits(self.start.tiles)
        finishing = edits.take(self._measure(self.start, edits) == 0)
        finishing = finishing.take(np.argsort(finishing.new[:, 0], kind="stable"))
        first_in_cell = np.zeros(len(finishing.cells), bool)
        first_in_cell[np.unique(finishing.cells, return_index=True)[1]] = True
        order = np.argsort(~first_in_cell, kind="stable")[:count]
        return [finishing.made(row, self.start.tiles) for row in order]

    def _descend(self, *, daring: bool, farthest: float) -> Draft:
        """A `daring` descent does not always take the best change, so that it ends somewhere else.

        It is given up at `farthest` edits, where it is unlikely to beat the levels that were found before.
        """
        draft, least, idle = self.start, self.start.shortfall, 0
        while draft.shortfall and idle < PATIENCE and self._edit_count(draft.tiles) < farthest and not self._spent():
            draft = self._step(draft, idle, daring)
            idle = 0 if draft.shortfall < least else idle + 1
            least = min(least, draft.shortfall)
        return draft

    def _step(self, draft: Draft, idle: int, daring: bool) -> Draft:
        edits = self._opening if draft is self.start else self._try(draft, self.proposals.edits(draft.tiles))
        trials = [edits]
        for propose in (self.proposals.pairs, self.proposals.lines):
            if (trials[-1].after < draft.shortfall).any():
                break
            trials.append(self._try(draft, propose(draft.tiles)))
        if (trials[-1].after < draft.shortfall).any():
            return self._improve(draft, trials[-1], daring)
        return self._cleared(draft, trials[1]) or self._strayed(draft, trials, 1 + idle)

    @cached_property
    def _opening(self) -> Trial:
        """Every descent starts with the same edits."""
        edits = self.proposals.edits(self.start.tiles)
        return Trial(edits, self._measure(self.start, edits))

    def _try(self, draft: Draft, changes: Changes) -> Trial:
        return Trial(changes, self._measure(draft, changes, until_finished=True))

    def _improve(self, draft: Draft, trial: Trial, daring: bool) -> Draft:
        """Make the best of the changes that help, measure the others again, and so on while any still helps."""
        while (helps := trial.after < draft.shortfall).any():
            changes = trial.changes.take(helps)
            preference = np.where(changes.new[:, 0] > WALL, 0.99, 1)  # Plain tiles win ties.
            gains = (draft.shortfall - trial.after[helps]) * preference
            chosen = np.argmax(gains * self.rng.uniform(0.5, 1, len(gains)) if daring else gains)
            draft = self._draft(changes.made(chosen, draft.tiles))
            if draft.shortfall == 0:
                break
            trial = self._try(draft, changes.take(np.argsort(-gains, kind="stable")[:SHORTLIST]))
        return draft

    def _cleared(self, draft: Draft, pairs: Trial) -> Draft | None:
        """Without two things whose loss costs nothing. With three crates stuck, no one change frees them all."""
        erased = (draft.tiles.flat[pairs.changes.cells] > WALL) & (pairs.changes.new == EMPTY)
        free = erased.all(1) & (pairs.after == draft.shortfall)
        return self._draft(pairs.changes.made(free.argmax(), draft.tiles)) if free.any() else None

    def _strayed(self, draft: Draft, trials: list[Trial], steps: int) -> Draft:
        for _ in range(steps):
            changes = trials[self.rng.integers(len(trials))].changes
            changes = changes.take(self.rng.permutation(len(changes.cells))[:SIDESTEPS])
            after = self._measure(draft, changes)
            if draft.shortfall and np.isfinite(after).any():
                draft = self._draft(changes.made(after.argmin(), draft.tiles))
        return draft

    def _tidied(self, draft: Draft) -> np.ndarray:
        """With as many cells put back as can be, one at a time, while the level stays finished."""
        self._deadline = max(self._deadline, time.thread_time() + SECONDS / 3)  # A finished level is worth that.
        while True:
            cells = self.rng.permutation(np.flatnonzero(draft.tiles != self.start.tiles))[:, None]
            undoing, before = Changes(cells, self.start.tiles.ravel()[cells]), draft
            for row in np.flatnonzero(self._measure(draft, undoing) == 0):
                undone = self._draft(undoing.made(row, draft.tiles))
                draft = undone if undone.shortfall == 0 else draft
            if draft is before:
                return draft.tiles

    def _measure(self, draft: Draft, changes: Changes, *, until_finished: bool = False) -> np.ndarray:
        """The shortfall after each change. It is infinite for those that were not measured."""
        after, done, batch = np.full(len(changes.cells), np.inf), 0, 4
        now = time.thread_time()
        while done < len(after) and now < self._deadline:
            part, began = slice(done, done + batch), now
            after[part] = self.goal.shortfall(self.goal.after(draft.tiles, draft.stats, *changes.take(part)))
            done, now = done + batch, time.thread_time()
            batch = min(4 * batch, LARGEST_BATCH) if now - began < GLANCE else max(1, batch // 4)
            if until_finished and (after[part] == 0).any():
                after[after.argmin() + 1 :] = np.inf  # So that the size of a batch makes no difference.
                break
        self._effort -= CALL_EFFORT + draft.tiles.size * np.isfinite(after).sum()
        return after
