"""Walk back from a loss, trying other actions at each step, until one avoids it."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import numpy as np

from whyrl.actions import Continuous, Discrete
from whyrl.answers.losing import Scoring, Setback
from whyrl.core.frames import Frames, colour_frames
from whyrl.core.hindsight import Loss
from whyrl.core.phrases import phrase
from whyrl.play.futures import Future, play
from whyrl.play.gym import GymWorld, rendered
from whyrl.play.moves import Moves
from whyrl.play.replay import Game, Replay

HOLDS = (1, 2, 3, 8)
MOST_ALTERNATIVES = 24  # At one step, the agent's favourites first.
# What one loss may cost, counted and not timed so that answers repeat. A unit is one step that the agent plays.
EMULATOR_BUDGET, OTHER_BUDGET = 600, 40_000
HELD_COST, REPLAY_COST = 0.5, 0.15  # A step without the agent: on the emulator, and on the way back from the seed.


@dataclass(eq=False)
class Search:
    replay: Replay
    moves: Moves | None  # Where the emulator makes it cheap to ask.
    scoring: Scoring
    setback: Setback
    spent: float = 0
    doomed: set[Any] = field(default_factory=set)  # The states that attempts have been in.

    def run(self, share: float, seconds: float) -> Loss:
        """With that share of the usual budget. The `seconds` run out only in an environment that is slow to play."""
        kind, lost_at, earliest = self.setback.kind, self.setback.lost_at, self.setback.earliest
        budget, deadline = share * (EMULATOR_BUDGET if self.replay.emulator else OTHER_BUDGET), monotonic() + seconds
        for searched, step in enumerate(range(lost_at, earliest - 1, -1)):
            if self.spent > budget:
                return Loss(kind, lost_at, searched)
            for opening in self._openings(step):
                if monotonic() > deadline:
                    return Loss(kind, lost_at, searched)
                attempt = self._attempt(step, opening)
                if attempt.avoids and not self.replay.own_game:
                    attempt = self._attempt(step, opening, proof=True)
                if attempt.avoids:
                    return self._mistake(attempt, searched + 1)
        return Loss(kind, lost_at, lost_at + 1 - earliest)

    def _openings(self, step: int) -> list[np.ndarray]:
        """The shortest hold first, and then the action that the agent likes best.

        One that is the same move as the action taken is left out, since holding it was tried from the next step.
        """
        moves, taken = self.moves, self.replay.actions[step]
        others = alternatives(self.replay, step)[:MOST_ALTERNATIVES]
        if moves is None:
            return [np.array([other] * hold) for hold in HOLDS for other in others]
        self.spent += HELD_COST * moves.shape[1]
        others = others[moves[step, others] != moves[step, taken]]
        distinct = others[np.sort(np.unique(moves[step, others], return_index=True)[1])]  # For one step.
        return [np.array([other] * hold) for hold in HOLDS for other in (others if hold > 1 else distinct)]

    def _attempt(self, step: int, opening: np.ndarray, *, proof: bool = False) -> "Attempt":
        """Played alone, as `what_if` plays it. A `proof` also takes no shortcut from the seed, and draws its frames."""
        replay, lives, before = self.replay, self.replay.episode.lives, self.replay.replayed
        attempt = Attempt(step, opening, self.setback.stop, self, None if lives is None else lives[step], proof)
        play(replay, [attempt], frames=proof and bool(replay.episode.screens), from_seed=proof)
        self.spent += len(attempt.rewards) - (1 - HELD_COST) * min(len(opening), len(attempt.rewards))
        if not replay.emulator:
            self.spent += REPLAY_COST * (replay.replayed - before)
        return attempt

    def _mistake(self, escape: "Attempt", searched: int) -> Loss:
        replay, step, space, game = self.replay, escape.step, self.replay.player.actions, self.replay.episode.env
        action, instead, explored = replay.actions[step], escape.opening[0], replay.episode.explored
        return Loss(
            self.setback.kind,
            self.setback.lost_at,
            searched,
            step,
            action=action if action.ndim else int(action),
            instead=instead if instead.ndim else int(instead),
            hold=len(escape.opening),
            action_text=phrase(space, action, env=game).did,
            instead_text=phrase(space, instead, env=game).do,
            random=explored is not None and bool(explored[step]),
            frames=self._frames(escape),
        )

    def _frames(self, escape: "Attempt") -> Frames | None:
        screens = self.replay.episode.screens
        if not screens:
            return None
        pictures = escape.pictures or [frame.colours() for frame in escape.raw_frames]
        return colour_frames([screens[escape.step], *pictures]) if pictures else None


@dataclass(eq=False)
class Attempt(Future):
    """One future of a search. It stops at any loss as bad as the one to be avoided."""

    search: Search
    lives: int | None
    proof: bool
    pictures: list[np.ndarray] = field(default_factory=list)  # After each step, of a `proof`,
    raw_frames: list[Any] = field(default_factory=list)  # or from our own emulator.
    avoids: bool = False

    def goes_on(self, game: Game, ended: bool) -> bool:
        setback = self.search.setback
        lost = self.search.scoring.lost(game, self.rewards[-1], self.lives, ended)
        if lost and (lost != "point" or setback.kind == "point"):
            return False
        if isinstance(game, GymWorld):
            self.lives = game.last_info.get("lives")
        replay = self.search.replay
        draws = self.proof and replay.episode.screens and game.env.render_mode == "rgb_array"
        if draws and (picture := rendered(game.env)) is not None:
            self.pictures.append(picture)
        if replay.own_game and replay.emulator:
            self.raw_frames.append(replay.emulator.env.frames[-1])
        self.avoids = ended or (self.now == self.stop and not setback.must_win)
        return self.proof or not self._follows_another(game)

    def _follows_another(self, game: Game) -> bool:
        """The search ends at the first escape, so every earlier attempt has failed."""
        replay, doomed = self.search.replay, self.search.doomed
        if replay.emulator is None or replay.agent.memory:
            return False
        shown = hash(tuple(batch.tobytes() for batch in game.observe().states.values()))
        state = self.now, replay.emulator.hidden_state(), shown, self.still_to_open.tobytes()
        if state in doomed:
            return True
        doomed.add(state)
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
