"""The studio's answer to each request."""

from dataclasses import asdict
from typing import Any

import numpy as np

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError, unknown, whole_number
from whyrl.levels import files
from whyrl.levels.batch import LevelBatch
from whyrl.levels.checklist import checklist, route
from whyrl.levels.level import Level
from whyrl.methods.explaining import explain
from whyrl.methods.table import METHODS
from whyrl.play.design import designs_levels
from whyrl.sensors import Tiles
from whyrl.show.pages import LOOK, tile_art
from whyrl.show.viewer import whole_page
from whyrl.studio import words
from whyrl.studio.draft import Draft, as_data

Data = dict[str, Any]
MOST_STEPS = 2000
SHOWN_MOVES = 4
MAPS = ("action-based", "reward-based")


class Studio:
    def __init__(self, agent: Agent) -> None:
        view = designs_levels(agent)
        if view is None or not agent.meet(np.zeros((1, *view.shape), np.uint8))[0].actions.policy:
            raise WhyrlError(
                f"The studio needs a policy that designs levels, and {agent.name} is not one. Try: whyrl studio zelda. "
                "If your own network returns logits, add --outputs logits."
            )
        self.agent, self.view, self.rng = agent, view, np.random.default_rng()

    def setup(self, _: Data) -> Data:
        hidden = {stat.name for stat in self.view.rules.facts.stats if not stat.public}
        return {
            "agent": self.agent.name,
            "game": self.view.rules.game,
            "representation": self.view.representation,
            "size": self.view.rules.size,
            "art": tile_art(self.view.rules.game),
            "look": LOOK,
            "criteria": {name: wanted for name, wanted in self.view.rules.ranges.items() if name not in hidden},
            "captions": {name: METHODS[name].caption.partition(": ")[2] for name in MAPS},
            "mostSteps": MOST_STEPS,
        }

    def random(self, _: Data) -> Data:
        boards = LevelBatch(self.view, 1, 1)
        boards.start(np.array([0]), boards.random_tiles(1, self.rng, first=True), self.rng)
        return as_data(boards.level(0))

    def preview(self, data: Data) -> Data:
        """The next moves and the checklist."""
        return self._outlook(self._board(data))

    def analyse(self, data: Data) -> Data:
        """`preview`, with both maps and their sentences."""
        board = self._board(data)
        outlook, level = self._outlook(board), [board.level]
        gains = explain(self.agent, level, "reward-based", criteria=board.view.rules.criteria)
        assert gains.best_tiles is not None and gains.unseen is not None
        worth = np.where(board.locks, 0, gains.maps[0])
        drops, sentence = np.zeros_like(worth), "Every tile is locked, so it can do nothing."
        if outlook["moves"]:
            action, probability = outlook["moves"][0]["action"], outlook["moves"][0]["probability"]
            drops = explain(self.agent, level, "occlusion", action=action, forbidden=board.forbidden).maps[0]
            sentence = words.reason(board, action, probability, drops)
        return {
            **outlook,
            "sentence": sentence,
            "suggestion": words.suggestion(board, worth, gains.best_tiles[0]),
            "action-based": np.abs(drops).ravel().tolist(),
            "reward-based": worth.ravel().tolist(),
            "best": gains.best_tiles.ravel().tolist(),
            "unseen": gains.unseen.ravel().tolist(),
            "route": route(board.level.tiles, board.level.facts),
        }

    def step(self, data: Data) -> Data:
        board = self._board(data)
        probabilities = self._probabilities(board)
        if not probabilities.any():
            raise WhyrlError("Every tile is locked, so it can do nothing. Unlock some.")
        action = int(
            probabilities.argmax() if data.get("greedy") else self.rng.choice(len(probabilities), p=probabilities)
        )
        after = self._played(board, action)[0]
        return {
            **as_data(after),
            "action": action,
            "words": words.move(board, action),
            "changed": board.changes(action),
        }

    def open(self, data: Data) -> Data:
        if not isinstance(data.get("text"), str):
            raise WhyrlError('Send the file\'s content as "text".')
        try:
            reading = files.parse(data["text"], files.Request(self.view.rules.facts, self.view.rules.size))
            level = Level.of(reading.game, reading.level())
        except WhyrlError as error:
            raise WhyrlError(f"Cannot open that file: {error}") from error
        return as_data(Draft.read(self.view, as_data(level)).level)

    def save(self, data: Data) -> Data:
        if data.get("format") not in ("txt", "csv", "json"):
            raise unknown("format", data.get("format"), ("txt", "csv", "json"))
        level, name = self._board(data).level, f"level.{data['format']}"
        return {"text": files.contents(level.facts, files.Found(level.tiles, level.position), name)[name].decode()}

    def export(self, data: Data) -> Data:
        """The run as a viewer file. Each level but the last comes with the action that the agent took in it."""
        run = data.get("run")
        if not isinstance(run, list) or not 0 < len(run) <= MOST_STEPS + 1:
            raise WhyrlError(f'Send the run as "run": a list of 1 to {MOST_STEPS + 1:,} levels.')
        boards = [Draft.read(self.view, entry, data.get("criteria")) for entry in run]
        episode = Tiles.of(boards[0].view).episode([b.level for b in boards[:-1] or boards])
        if len(run) > 1:
            actions = [
                whole_number("action", entry.get("action"), 0, len(self.view.action_names) - 1) for entry in run[:-1]
            ]
            episode.actions, episode.levels = np.array(actions), [board.level for board in boards]
            episode.rewards = np.array(
                [self._played(board, action)[1] for board, action in zip(boards, actions, strict=False)]
            )
        return {"text": whole_page([explain(self.agent, episode, method) for method in MAPS])}

    def _board(self, data: Data) -> Draft:
        return Draft.read(self.view, data.get("level"), data.get("criteria"))

    def _played(self, board: Draft, action: int) -> tuple[Level, float]:
        boards = LevelBatch(board.view, 1, 1)
        boards.start(np.array([0]), board.level.tiles, self.rng)
        boards.positions[0] = board.level.position or (0, 0)
        reward = boards.step(np.array([action]), self.rng)[0][0]
        return boards.level(0), float(reward)

    def _probabilities(self, board: Draft) -> np.ndarray:
        """Among the actions that the locks allow."""
        scores = self.agent.scores([board.level])[0].astype(float)
        if not board.view.wide or not board.locks.all():
            scores[board.forbidden] = -np.inf
            weights = np.exp(scores - scores.max())
            return np.asarray(weights / weights.sum())
        return np.zeros_like(scores)

    def _outlook(self, board: Draft) -> Data:
        probabilities = self._probabilities(board)
        likeliest = [int(a) for a in np.argsort(-probabilities, kind="stable")[:SHOWN_MOVES] if probabilities[a] > 0]
        return {
            "moves": [
                {
                    "action": a,
                    "words": words.move(board, a),
                    "probability": probabilities[a],
                    "cell": board.effect(a)[0],
                }
                for a in likeliest
            ],
            "checks": [asdict(check) for check in checklist(board.level.tiles, board.view.rules)],
        }
