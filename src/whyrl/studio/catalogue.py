"""The games and agents that the page can choose from."""

import hashlib
import itertools
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError, unknown
from whyrl.levels import game_file
from whyrl.levels.game import Game
from whyrl.levels.games import GAMES
from whyrl.levels.representation import Representation
from whyrl.loaders.bundled import BUNDLED
from whyrl.loaders.loading import load
from whyrl.play.design import designs_levels

Source = Agent | Path | str  # An agent, a game file, or one of our games by name.


class Catalogue:
    """Our own games and agents, and those given. The page starts with the first one given."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.games: dict[str, Game] = dict(GAMES)
        self.files: dict[Game, Path] = {}
        self.agents = {name: name.partition("-")[0] for name in BUNDLED if name.partition("-")[0] in GAMES}  # To games.
        self._given: dict[str, Agent] = {}
        for source in sources:  # Files come first, so that a game as it is today has the plain name.
            if isinstance(source, Path):
                self._add_file(source)
        choices = [self._add(source) for source in sources]
        game, _ = choices[0]
        given = [name for other, name in choices if name and other == game]
        self.first = {"game": game, "agent": next(iter([*given, *self.agents_for(game)]), None)}

    def agents_for(self, game: str) -> list[str]:
        return [agent for agent, own in self.agents.items() if own == game]

    def _add(self, source: Source) -> tuple[str, str | None]:
        """Its game and its agent, by their names here."""
        if isinstance(source, Agent):
            return self._add_agent(source)
        game = source if isinstance(source, str) else self._add_file(source)
        return game, None

    def _add_file(self, path: Path) -> str:
        game = game_file.read(path)
        self.files[game] = path
        return self._add_game(game, game.name)

    def _add_agent(self, agent: Agent) -> tuple[str, str]:
        """An agent carries the game as it was in training, which may differ from its file today."""
        check_policy(agent)
        facts, name = view_of(agent).rules.facts, agent.name
        game = self._add_game(facts, f"{facts.name} (as trained)" if facts.name in self.games else facts.name)
        if name in self._given or (name in self.agents and agent.fingerprint != _bundled(name).fingerprint):
            name = _unused(name, self.agents)
        self.agents[name], self._given[name] = game, agent
        return game, name

    def _add_game(self, game: Game, new_name: str) -> str:
        name = next((name for name, known in self.games.items() if known == game), _unused(new_name, self.games))
        self.games[name] = game
        return name

    def chosen(self, data: dict[str, Any]) -> tuple[Game, Agent | None]:
        """The game and the agent that a request names. By default they are the first ones."""
        choice = data if "game" in data else self.first
        name, agent = choice["game"], choice.get("agent")
        if not isinstance(name, str) or name not in self.games:
            raise unknown("game", name, self.games)
        if data.get("edition", edition(self.games[name])) != edition(self.games[name]):
            raise WhyrlError("The game's file has changed. Reload this page.")
        if agent is None:
            return self.games[name], None
        if not isinstance(agent, str) or self.agents.get(agent) != name:
            raise unknown(f"agent for {name}", agent, self.agents_for(name))
        return self.games[name], self._given[agent] if agent in self._given else _bundled(agent)

    def listing(self) -> list[dict[str, Any]]:
        return [{"name": name, "agents": self.agents_for(name)} for name in self.games]


@cache
def _bundled(name: str) -> Agent:
    return load(name)


def edition(game: Game) -> str:
    return hashlib.sha256(game.definition.encode()).hexdigest()[:12]


def view_of(agent: Agent) -> Representation:
    view = designs_levels(agent)
    if view is None:
        raise WhyrlError(
            f"The studio needs an agent that designs levels, and {agent.name} is not one. Try: whyrl studio zelda"
        )
    return view


def check_policy(agent: Agent) -> None:
    """The page shows chances, which Q-values are not."""
    view = view_of(agent)
    observation = view.observe(np.zeros((1, *view.rules.size), np.int8), np.zeros((1, 2), np.int64))
    if not agent.meet(observation)[0].actions.policy:
        raise WhyrlError(
            f"The studio needs a policy that designs levels, and {agent.name} gives Q-values. "
            "If your own network returns logits, add --outputs logits."
        )


def _unused(name: str, taken: dict[str, Any]) -> str:
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)
