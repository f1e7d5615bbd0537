"""Every request that the page can make, by name."""

import shlex
from collections.abc import Callable
from functools import partial

import numpy as np

from whyrl.levels.files.found import MAX_BYTES
from whyrl.levels.game import MAX_SIDE, check_size
from whyrl.levels.search import THOROUGH
from whyrl.show.pages import LOOK, tile_art
from whyrl.studio import answers, transfer, words
from whyrl.studio.catalogue import Catalogue, edition, view_of
from whyrl.studio.draft import MAPS, Data, Draft, own_brief
from whyrl.studio.export import MOST_TILES, export

Answer = Callable[[Data], Data]
OF_A_DRAFT = (
    answers.check,
    answers.analyse,
    answers.survey,
    answers.preview,
    answers.run,
    answers.suggest,
    transfer.save,
)
LIMITS = {
    "steps": answers.MOST_STEPS,
    "side": MAX_SIDE,
    "bytes": MAX_BYTES,
    "exported": MOST_TILES,
    "searched": THOROUGH,
}


class Desk:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.rng = catalogue, np.random.default_rng()

    def requests(self) -> dict[str, Answer]:
        own: list[Answer] = [self.choices, self.setup, self.random, self.open, self.export]
        requests = {answer.__name__: answer for answer in own}
        return requests | {answer.__name__: partial(self._of_a_draft, answer) for answer in OF_A_DRAFT}

    def _of_a_draft(self, answer: Callable[[Draft, Data], Data], data: Data) -> Data:
        return answer(Draft.read(*self.catalogue.chosen(data), data), data)

    def choices(self, _: Data) -> Data:
        """A designer edits the game file while the studio runs, so each load of the page reads it again."""
        self.catalogue = Catalogue(self.catalogue.sources)
        return {"games": self.catalogue.listing(), "first": self.catalogue.first}

    def setup(self, data: Data) -> Data:
        """What holds for one game and one agent."""
        game, agent = self.catalogue.chosen(data)
        brief, file = own_brief(game, agent), self.catalogue.files.get(game)
        criteria = [stat for stat in game.stats if stat.public and stat.name in (*brief.ranges, *brief.gains)]
        return {
            "name": game.name,
            "edition": edition(game),
            "representation": view_of(agent).representation if agent else None,
            "hasCursor": bool(agent and not view_of(agent).wide),
            "size": brief.size,
            "art": tile_art(brief.game),
            "look": LOOK,
            "criteria": [
                {"name": stat.name, "label": stat.label or stat.name, "range": brief.ranges.get(stat.name)}
                for stat in criteria
            ],
            "maps": [
                {"name": name, "title": words.title(name), "caption": words.caption(name)}
                for name in (MAPS if agent else ["reward-based"])
            ],
            "training": file and shlex.join(["whyrl", "train", str(file), "-o", f"{file.stem}.safetensors"]),
            "limits": LIMITS,
        }

    def random(self, data: Data) -> Data:
        brief = own_brief(*self.catalogue.chosen(data))
        size = check_size(data.get("size", brief.size))
        return {
            "tiles": brief.facts.random_tiles(size, self.rng).tolist(),
            "position": self.rng.integers(size).tolist(),
        }

    def open(self, data: Data) -> Data:
        return transfer.open_level(own_brief(*self.catalogue.chosen(data)), data)

    def export(self, data: Data) -> Data:
        return export(*self.catalogue.chosen(data), data)

    def warm_up(self) -> None:
        """Compile now, so that the first edit is as quick as the rest."""
        requests, data = self.requests(), {"level": self.random({}), "steps": 1}
        for name in ("check", "analyse", "suggest"):
            requests[name](data)
        for shown in answers.SURVEYS:
            requests["survey"]({**data, "map": shown})
        if self.catalogue.first["agent"]:
            requests["run"](data)
