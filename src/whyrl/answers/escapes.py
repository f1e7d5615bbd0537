"""Walk back from a loss, trying other actions at each step, until one avoids it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whyrl.actions import Continuous, Discrete
from whyrl.answers.losing import Scoring, Setback
from whyrl.core.frames import Frames, colour_frames
from whyrl.core.hindsight import Loss
from whyrl.core.phrases import phrase
from whyrl.play.futures import Future, play
from whyrl.play.gym import GymWorld
from whyrl.play.moves import Moves
from whyrl.play.replay import Game, Replay

HOLDS = (1, 2, 3)
LONG_HOLD = 8  # Tried too where steps are cheap.
MOST_ALTERNATIVES = 24  # At one step, the agent's favourites first.
# What one loss may cost, counted and not timed so that answers repeat. A unit is one step that the agent plays.
EMULATOR_BUDGET, OTHER_BUDGET = 750, 40_000
PROBE_COST, REPLAY_COST = 0.5, 0.1  # A step without the agent: on the emulator, and on the way back from the seed.


@dataclass(eq=False)
class Search:
    replay: Replay
    moves: Moves | None  # Where the emulator makes it cheap to ask.
    scoring: Scoring
    setback: Setback
    spent: float = 0
    visited: set[Any] = field(default_factory=set)

    def run(self, share: float = 1) -> Loss:
        """With that share of the usual budget."""
        kind, lost_at, earliest, *_ = self.setback
        frames = bool(self.replay.episode.screens)
        budget = share * (EMULATOR_BUDGET if self.replay.emulator else OTHER_BUDGET)
        searched = 0
        for step in range(lost_at, earliest - 1, -1):
            searched += 1
            for escape in self._escapes(step):
                proof = self._attempt(step, escape.opening, shares=False)  # Alone, just as `what_if` plays it.
                proof.films = frames
                play(self.replay, [proof], frames=frames)
                if proof.avoids:
                    return Loss(kind, lost_at, searched, **self._told(proof), frames=self._frames(proof))
            if self.spent > budget:
                break
        return Loss(kind, lost_at, searched)

    def _escapes(self, step: int) -> list["Attempt"]:
        """The shortest hold first, and then the action that the agent likes best."""
        replay, others = self.replay, list(self._alternatives(step))
        holds = HOLDS if replay.emulator else (*HOLDS, LONG_HOLD)
        attempts = [self._attempt(step, np.array([other] * hold), shares=True) for hold in holds for other in others]
        for some in [attempts] if replay.emulator else ([attempt] for attempt in attempts):
            play(replay, some)
            self.spent += sum(len(attempt.rewards) for attempt in some)
            if not replay.emulator:
                self.spent += REPLAY_COST * (replay.episode.first_step + step)
            if escapes := [attempt for attempt in some if attempt.avoids]:
                return escapes
        return []

    def _alternatives(self, step: int) -> Iterator[np.ndarray]:
        """One that is the same move as the action taken is left out: holding it was tried from the next step."""
        taken = self.replay.actions[step]
        for other in alternatives(self.replay, step)[:MOST_ALTERNATIVES]:
            if self.moves is None:
                yield other
                continue
            self.spent += PROBE_COST
            if self.moves[step, other] != self.moves[step, taken]:
                yield other

    def _attempt(self, step: int, opening: np.ndarray, *, shares: bool) -> "Attempt":
        lives = self.replay.episode.lives
        attempt = Attempt(step, opening, self.setback.stop, self, None if lives is None else lives[step])
        attempt.shares = shares and bool(self.replay.emulator) and not self.replay.agent.memory
        return attempt

    def _frames(self, escape: "Attempt") -> Frames | None:
        screens = self.replay.episode.screens
        return colour_frames([screens[escape.step], *escape.pictures]) if screens and escape.pictures else None

    def _told(self, escape: "Attempt") -> dict[str, Any]:
        replay, step, space, game = self.replay, escape.step, self.replay.player.actions, self.replay.episode.env
        action, instead, explored = replay.actions[step], escape.opening[0], replay.episode.explored
        return {
            "step": step,
            "action": action if action.ndim else int(action),
            "instead": instead if instead.ndim else int(instead),
            "hold": len(escape.opening),
            "action_text": phrase(space, action, env=game).did,
            "instead_text": phrase(space, instead, env=game).do,
            "random": explored is not None and bool(explored[step]),
        }


@dataclass(eq=False)
class Attempt(Future):
    search: Search
    lives: int | None
    shares: bool = False  # It gives up in a state that another attempt has reached, and so will tell about.
    films: bool = False
    pictures: list[np.ndarray] = field(default_factory=list)  # After each step.
    avoids: bool = False

    def goes_on(self, game: Game, ended: bool) -> bool:
        setback = self.search.setback
        lost = self.search.scoring.lost(game, self.rewards[-1], self.lives, ended)
        if lost and (lost != "point" or setback.kind == "point"):
            return False
        if isinstance(game, GymWorld):
            self.lives = game.last_info.get("lives")
        if self.films and game.env.render_mode == "rgb_array":
            self.pictures.append(np.array(game.env.render()))
        self.avoids = ended or (self.now == self.stop and not setback.must_win)
        return not (self.shares and self._follows_another(game))

    def _follows_another(self, game: Game) -> bool:
        emulator, visited = self.search.replay.emulator, self.search.visited
        assert emulator is not None
        assert isinstance(game, GymWorld)
        state = self.now, emulator.env.hidden_state(), hash(game.observation.tobytes()), self.still_to_open.tobytes()
        if state in visited:
            return True
        visited.add(state)
        return False


def alternatives(replay: Replay, step: int) -> np.ndarray:
    """The allowed actions to try in place of the one taken, starting with the agent's best.

    They are every other choice, or the action with one component changed: to any option, or to an end or the middle
    of its range.
    """
    space, taken, state = replay.player.actions, replay.actions[step], replay.episode[step : step + 1]
    scores = replay.player.scores(state)
    if isinstance(space, Discrete):
        others = np.argsort(-scores[0], kind="stable")
    else:
        best, options = space.best(scores, state.masks)[0], _options(replay)
        changes = (np.where(np.arange(len(taken)) == n, option, taken) for n, own in options for option in own)
        others = np.array([best, *changes], taken.dtype)
    masks = None if state.masks is None else state.masks.repeat(len(others), 0)
    differs = (others != taken).reshape(len(others), -1).any(1)
    return others[differs & space.allows(others, masks)]


def _options(replay: Replay) -> list[tuple[int, Any]]:
    """An unbounded component's range is the one that the episode shows."""
    space = replay.player.actions
    if not isinstance(space, Continuous):
        return [(n, range(span.stop - span.start)) for n, span in enumerate(space.spans)]
    low = np.where(np.isfinite(space.low), space.low, replay.actions.min(0))
    high = np.where(np.isfinite(space.high), space.high, replay.actions.max(0))
    return list(enumerate(zip(low, high, (low + high) / 2, strict=True)))
