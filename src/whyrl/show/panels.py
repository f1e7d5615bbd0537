"""One panel for each explanation, named so that it can be told from its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from whyrl.core.explanation import Explanation
from whyrl.show.adapters import adapters_for
from whyrl.show.adapters.base import Adapter
from whyrl.show.choices import action_words

LONGEST_OPTION = 24  # Characters.


@dataclass(eq=False)
class Panel:
    explanation: Explanation
    title: str
    agent: str
    adapters: list[Adapter]

    @property
    def details(self) -> str:
        """Its agent, and every option that has a value."""
        options = _options(self.explanation)
        return ", ".join([f"Agent: {self.agent}", *(f"{name}={text}" for name, text in options.items())])

    def subject(self, step: int) -> str:
        """What the map explains."""
        result, taken = self.explanation, self.explanation.episode.actions
        if "subject" in result.about:
            return str(result.about["subject"])
        if result.style == "gain":
            return "About the level, not this move"
        if result.options.get("target") in ("value", "critic"):
            return "Explains its outlook, not one action"
        space, action = result.action_space, result.actions[step]
        words = f"Explains {action_words(space, action, result.component)}"
        if result.rivals is not None:
            words += f" against {action_words(space, result.rivals[step], result.component)}"
        if taken is not None and space.differ(action, np.reshape(taken[step], np.shape(action)), result.component):
            return f"{words} (not taken)"
        return words

    def note(self, step: int) -> str:
        result, episode = self.explanation, self.explanation.episode
        if episode.explored is None or not episode.explored[step] or result.style == "gain":
            return ""
        explains_it = np.array_equal(result.actions[step], episode.actions[step])
        return "Random move, not its choice" if explains_it else ""


def panels_for(results: Sequence[Explanation], palette: str = "paper") -> list[Panel]:
    """Those with reasons come first."""
    results = sorted(results, key=lambda result: not result.reasons)
    agents = _agents(results)
    titles = []
    for result, agent in zip(results, agents, strict=True):
        peers = [other for other in results if other.method == result.method]
        words = [result.about.get("title", result.label), *_own_options(result, peers)]
        if _has_own_action(result, peers):
            words.append(f"for {action_words(result.action_space, result.actions[0], result.component)}")
        titles.append(" ".join(words) + (f" · {agent}" if len(set(agents)) > 1 else ""))
    named = zip(results, _numbered(titles), agents, strict=True)
    return [Panel(result, title, agent, adapters_for(result, palette)) for result, title, agent in named]


def differences(panels: Sequence[Panel], palette: str) -> list[Panel]:
    """Each panel's from the first of the same method, whose numbers are in the same units."""
    found = []
    for panel in panels:
        first = next(other for other in panels if other.explanation.method == panel.explanation.method)
        if first is not panel:
            result = _by_title(first) - _by_title(panel)
            found.append(Panel(result, result.method, result.agent, adapters_for(result, palette)))
    return found


def _by_title(panel: Panel) -> Explanation:
    """A difference is named after the labels of its two sides."""
    return replace(panel.explanation, method=panel.title, options={}, component=None)


def _agents(results: Sequence[Explanation]) -> list[str]:
    """Two checkpoints may have one name. Their outputs tell them apart."""
    distinct: list[Explanation] = []
    for result in results:
        if not any(_same_agent(result, other) for other in distinct):
            distinct.append(result)
    names = _numbered([result.agent for result in distinct])
    return [names[[_same_agent(result, other) for other in distinct].index(True)] for result in results]


def _same_agent(one: Explanation, other: Explanation) -> bool:
    if one.agent != other.agent or one.outputs.shape != other.outputs.shape:
        return False
    if len(one.options.get("forbidden", ())) or len(other.options.get("forbidden", ())):  # That changes chances.
        return True
    return np.allclose(one.outputs, other.outputs, rtol=1e-4, atol=1e-4, equal_nan=True)


def _numbered(names: list[str]) -> list[str]:
    return [
        f"{name} ({names[: place + 1].count(name)})" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]


def _options(result: Explanation) -> dict[str, str]:
    options = result.options | {"component": result.component}
    return {name: text for name, value in options.items() if (text := _option_text(value))}


def _option_text(value: Any) -> str:
    if value is None or value is False or (isinstance(value, list | tuple) and not value):
        return ""
    if isinstance(value, float):
        return f"{value:g}"
    plain = isinstance(value, str | Real | list | tuple) and len(str(value)) <= LONGEST_OPTION
    return str(value) if plain else "custom"


def _own_options(result: Explanation, peers: Sequence[Explanation]) -> list[str]:
    """Those in which it differs from another explanation by the same method."""
    differing = {
        name: text for name, text in _options(result).items() if any(_options(p).get(name) != text for p in peers)
    }
    return [f"{name}={text}" for name, text in differing.items() if f"{name}=" not in result.label]


def _has_own_action(result: Explanation, peers: Sequence[Explanation]) -> bool:
    """Whether it explains one action throughout, and a peer of the same agent does not explain that."""
    others = (peer for peer in peers if _same_agent(result, peer))
    fixed = bool((result.actions == result.actions[0]).all())
    return fixed and any(not np.array_equal(peer.actions, result.actions) for peer in others)
