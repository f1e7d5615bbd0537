"""Find the smallest set of parts without which the agent does something else, by running it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np

from whyrl.methods.query import Query

MOST_PARTS = 3
POOL = 8  # Pairs and triples are made from this many parts.
Parts = tuple[int, ...]
# From states of the query, and a set of each one's parts, to the agent's scores `(sets, outputs)` without them.
Without = Callable[[np.ndarray, Sequence[Parts]], np.ndarray]


@dataclass
class Decision:
    """Without the `parts`, the agent's best action is `instead`."""

    parts: Parts
    instead: np.ndarray


class Choice:
    """One state's action, and how near other scores come to changing it.

    Finding out that two actions are the same move means playing both, so that is asked only where it matters.
    """

    def __init__(self, query: Query, state: int, scores: np.ndarray) -> None:
        self.query, self.state, self.scores, self.action = query, state, scores, query.actions[state]
        self.mask = None if query.masks is None else query.masks[state]
        aim = query.lead.aim
        self._involved = aim.involved[state]
        self._same = aim.weights[state] > 0  # The outputs known to stand for the same move.

    def leads(self, scores: np.ndarray) -> np.ndarray:
        """For each row of scores, a number that falls as the action gives way. Below 0 it has."""
        return self.query.player.actions.leads(scores, self.action, self._same, self._involved & ~self._same)

    def best(self, scores: np.ndarray) -> np.ndarray:
        return self.query.player.actions.best(scores, self.mask)

    def overturned_by(self, scores: np.ndarray, clearly: float = 0) -> int | None:
        """The row of scores in which another move leads most, if in any it leads by more than `clearly`."""
        while (leads := self.leads(scores)).min() < -clearly:
            if not self._is_same_move(self.best(scores[leads.argmin()])):
                return int(leads.argmin())
        return None

    @cached_property
    def is_own(self) -> bool:
        """Whether the action is the agent's best move, and not one that chance or the user picked."""
        return self.overturned_by(self.scores[None]) is None

    @property
    def is_forced(self) -> bool:
        return self.query.player.actions.outputs != "actions" and self._involved.sum() == 1

    @property
    def matters(self) -> bool:
        """Whether some allowed action is another move."""
        if self.query.request.moves is None:
            return not self.is_forced
        rivals = np.flatnonzero(self._involved & ~self._same)
        return not all(self._is_same_move(rival) for rival in rivals[np.argsort(self.scores[rivals])])

    def _is_same_move(self, other: np.ndarray) -> bool:
        moves, step = self.query.request.moves, (self.query.part.start or 0) + self.state
        if moves is None or moves[step, int(other)] != moves[step, int(self.action)]:
            return False
        self._same[other] = True
        return True


def choices_of(query: Query) -> list[Choice]:
    return [Choice(query, state, scores) for state, scores in enumerate(query.scores)]


def decide(
    choices: Sequence[Choice], singles: Sequence[np.ndarray], without: Without, *, tries: int, clearly: float = 0
) -> list[Decision | None]:
    """`singles[n]` has state n's scores without each of its parts alone; a row of NaN is a part to leave out.

    Every part is tried alone. Then the `tries` pairs, and the `tries` triples, that would do most if their changes
    added up. A change counts if the action falls behind by more than `clearly`.
    """
    found: list[Decision | None] = [None] * len(choices)

    def settle(state: int, sets: Sequence[Parts], scores: np.ndarray) -> None:
        if (row := choices[state].overturned_by(scores, clearly)) is not None:
            found[state] = Decision(sets[row], choices[state].best(scores[row]))

    def attempt(candidates: dict[int, list[Parts]]) -> None:
        states = np.repeat(list(candidates), [len(sets) for sets in candidates.values()]).astype(int)
        if len(states):
            scores = without(states, [parts for sets in candidates.values() for parts in sets])
            for state in np.unique(states).tolist():
                settle(state, candidates[state], scores[states == state])

    usable = {}
    for state, choice in enumerate(choices):
        parts = np.flatnonzero(~np.isnan(singles[state]).any(1))
        if len(parts) and choice.is_own:
            usable[state] = parts
            settle(state, [(part,) for part in parts.tolist()], singles[state][parts])
    for size in range(2, MOST_PARTS + 1):
        open_states = (state for state in usable if found[state] is None)
        attempt({n: _promising(choices[n], singles[n], usable[n], size, tries) for n in open_states})
    triples = {state: each.parts for state, each in enumerate(found) if each and len(each.parts) == MOST_PARTS}
    attempt({state: list(combinations(parts, 2)) for state, parts in triples.items()})  # None may be needless.
    return found


def _promising(choice: Choice, singles: np.ndarray, parts: np.ndarray, size: int, count: int) -> list[Parts]:
    pool = parts[np.argsort(choice.leads(singles[parts]), kind="stable")[:POOL]]
    sets = pool[_combinations(len(pool), size)]
    predicted = choice.scores + (singles[sets] - choice.scores).sum(1)
    return [tuple(each) for each in sets[np.argsort(choice.leads(predicted), kind="stable")[:count]].tolist()]


@cache
def _combinations(count: int, size: int) -> np.ndarray:
    return np.array(list(combinations(range(count), size)), int).reshape(-1, size)
