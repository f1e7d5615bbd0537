"""One plain sentence for each step, which says only what was checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from whyrl.core.phrases import Phrase, listed, phrase
from whyrl.core.reason import Part, Reason
from whyrl.methods.deciding import Choice, Decision

MOST_COMPONENTS = 2  # Of an action, that a sentence names.


def _without(parts: Sequence[Part]) -> str:
    return "Without it," if len(parts) == 1 else "Without them,"


@dataclass(frozen=True)
class Wording:
    noun: str  # What a part is, such as "object".
    mention: Callable[[Part], str] = lambda part: part.name
    absence: Callable[[Sequence[Part]], str] = _without  # How the sentence about another action starts.


def reason(
    choice: Choice, decision: Decision | None, parts: Sequence[Part], effects: dict[str, float], wording: Wording
) -> Reason:
    """`parts` are all of this state's, as `decision` numbers them, and `effects` their sums by kind."""
    query = choice.query
    explored, own = query.episode.explored, _phrase(choice, choice.action, _notable(choice))
    as_played = query.episode.actions is not None and np.array_equal(query.episode.actions[choice.state], choice.action)
    if as_played and explored is not None and explored[choice.state]:
        own, best = _contrasted(choice, choice.best(choice.scores))
        return Reason(f"This move was random: it {own.does} to explore. By choice it would {best.do}.", effects=effects)
    if decision:
        named = sorted((parts[number] for number in decision.parts), key=lambda part: -part.effect)
        causes = listed([wording.mention(part) for part in named])
        own, other = _contrasted(choice, decision.instead)
        sentence = f"It {own.does} because of {causes}. {wording.absence(named)} it would {other.do}."
        instead = decision.instead.item() if decision.instead.ndim == 0 else decision.instead
        return Reason(sentence, named, instead, effects)
    if not choice.matters:
        return Reason(f"It {own.does}, but the choice does not matter: {_why_no_choice(choice)}.", effects=effects)
    if choice.is_own:
        sentence = f"It {own.does}, and no one {wording.noun} decides that."
    else:
        sentence = _not_its_best(choice, as_played)
    strongest = max(parts, key=lambda part: part.effect, default=None)
    if strongest is None or strongest.effect <= 0:
        return Reason(sentence, effects=effects)
    return Reason(f"{sentence} What speaks for it most is {wording.mention(strongest)}.", [strongest], None, effects)


def _phrase(choice: Choice, action: np.ndarray, components: Sequence[int] = ()) -> Phrase:
    query, asked = choice.query, choice.query.request.component
    return phrase(query.player.actions, action, components if asked is None else [asked], query.episode.env)


def _notable(choice: Choice) -> list[int]:
    """The components of a continuous action that lie furthest from the usual one. A choice is named whole."""
    usual = choice.query.request.usual
    return _widest(choice, usual) if len(usual) > MOST_COMPONENTS else []


def _widest(choice: Choice, other: np.ndarray) -> list[int]:
    gaps = choice.query.player.actions.gaps(choice.action, other)
    return sorted(int(n) for n in np.argsort(-gaps, kind="stable")[:MOST_COMPONENTS] if gaps[n] > gaps.max() / 4)


def _contrasted(choice: Choice, other: np.ndarray) -> tuple[Phrase, Phrase]:
    """The action and another one, each by just the components in which they differ most."""
    components = _widest(choice, other)
    return _phrase(choice, choice.action, components), _phrase(choice, other, components)


def _why_no_choice(choice: Choice) -> str:
    return "it is the only action allowed" if choice.is_forced else "every action leads to the same state"


def _not_its_best(choice: Choice, as_played: bool) -> str:
    own, best = _contrasted(choice, choice.best(choice.scores))
    sampled = choice.query.player.actions.policy and choice.query.episode.origin.get("greedy") is False
    if as_played and sampled and choice.query.episode.origin.get("agent") == choice.query.player.agent.name:
        return f"It {own.does} by chance: it was likelier to {best.do}."
    return f"It would rather {best.do} than {own.do} here."
