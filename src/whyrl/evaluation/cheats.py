"""The states that an agent would really have met without an object, from the emulator.

Go back as many steps as the stack is deep, take the object out of the console's memory, and play the same actions.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import cv2
import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import SIZE
from whyrl.core.progress import track
from whyrl.objects.footage import game_of

REMOVALS = "removals"  # Their name among an episode's extras.
WIDEST = 30  # Pixels of the input that a clean removal changes, each way.


@dataclass(frozen=True)
class Cheat:
    """Sets the byte at `address` to `byte & keep | value`, once or before `every` screen."""

    address: int
    value: int = 0
    keep: int = 0
    every: bool = False
    held: tuple[int, ...] = ()  # Addresses of what would react, which is kept on its true course.
    reach: int = 0  # Pixels by which a fast object's frames are grown, to join them into one piece.
    floor: int = SIZE  # The row of the input from which a change is no object, but a counter.

    def applied(self, byte: int) -> int:
        return byte & self.keep | self.value


CHEATS = {
    "enduro": [Cheat(car, floor=63) for car in range(27, 34)],
    "ms_pacman": [Cheat(ghost, 200, every=True) for ghost in range(12, 16)],
    "space_invaders": [
        *(Cheat(row, keep=255 ^ 1 << alien) for row in range(18, 24) for alien in range(6)),
        *(Cheat(shot, 0xF6) for shot in (81, 82, 85)),
    ],
    "pong": [Cheat(54, every=True, held=(21, 50), reach=3), Cheat(21, every=True), Cheat(60, every=True)],
}


def with_removals(episode: Any) -> Episode:
    """Only states that share no frame are tried, since neighbours would tell little more."""
    recorded = isinstance(episode, Episode) and episode.seed is not None and episode.actions is not None
    if not (recorded and episode.preprocessing and game_of(episode) in CHEATS):
        raise WhyrlError(f"It needs an episode that whyrl recorded in {', '.join(CHEATS)}. Choose other metrics.")
    env, depth = AtariEnv(game_of(episode), episode.preprocessing), episode.preprocessing.stack
    actions = [*([] if episode.lead_in is None else episode.lead_in.tolist()), *episode.actions.tolist()]
    state, found = env.reset(seed=episode.seed)[0], [b""] * len(episode)
    start = env.snapshot()
    since: list[int] = []  # The actions after `start`.
    for number, action in track(enumerate(actions), "Asking the emulator", len(actions)):
        step = number - episode.first_step
        if step >= 0 and not np.array_equal(state, episode.observations[step]):
            raise WhyrlError(f"Replayed from its seed, the episode goes another way at step {step}. Record it anew.")
        if len(since) == depth:
            if step >= 0:
                found[step] = zlib.compress(np.array(_removals(env, start, since), np.uint8).tobytes(), 1)
            start, since = env.snapshot(), []
        state, _, over, cut_off, _ = env.step(action)
        since.append(action)
        if over or cut_off:
            state, start, since = env.reset()[0], env.snapshot(), []
    return episode.changed(extras={**episode.extras, REMOVALS: found})


def removals_at(episode: Episode, step: int) -> np.ndarray:
    """The step's state without each object that could be removed cleanly."""
    packed = episode.extras[REMOVALS][step]
    return np.frombuffer(packed and zlib.decompress(packed), np.uint8).reshape(-1, *episode.observations.shape[1:])


def only_scored(episode: Episode) -> Episode:
    """The states that have a removal, which no longer follow one another. Without any, the first one."""
    steps = [step for step in range(len(episode)) if len(removals_at(episode, step))] or [0]
    memories = None if episode.memories is None else episode.memories[steps]
    extras = {REMOVALS: [episode.extras[REMOVALS][step] for step in steps]}
    return Episode(episode.observations[steps]).changed(memories=memories, extras=extras)


def _removals(env: AtariEnv, start: Any, actions: Sequence[int]) -> list[np.ndarray]:
    """It leaves the game as it found it."""
    here, memories = env.snapshot(), []
    state = _replayed(env, start, actions, lambda *_: memories.append(env.ale.getRAM().tolist()))
    memories.append(env.ale.getRAM().tolist())
    found = []
    for cheat in CHEATS[env.game]:
        if cheat.every or cheat.applied(memories[0][cheat.address]) != memories[0][cheat.address]:
            without = _replayed(env, start, actions, _cheating(env, cheat, memories))
            if _is_clean(without != state, cheat):
                found.append(without)
    env.restore(here)
    return found


def _replayed(env: AtariEnv, start: Any, actions: Sequence[int], before: Callable[[int, Any], None]) -> np.ndarray:
    """`before` is called with the number of each screen and its action."""
    screens = count()

    def tick(action: Any) -> int:
        before(next(screens), action)
        return env.ale.act(action)

    state, env.tick = env.restore(start), tick
    for action in actions:
        state = env.step(action)[0]
    env.tick = env.ale.act
    return state


def _cheating(env: AtariEnv, cheat: Cheat, memories: list[list[int]]) -> Callable[[int, Any], None]:
    ale = env.ale

    def before(screen: int, action: Any) -> None:
        if cheat.every or screen == 0:
            ale.setRAM(cheat.address, cheat.applied(int(ale.getRAM()[cheat.address])))
        if cheat.held and screen + 1 < len(memories):  # Try the screen, and start it as far off as it would end.
            now, saved = ale.getRAM().tolist(), ale.cloneState()
            ale.act(action)
            then = ale.getRAM().tolist()
            ale.restoreState(saved)
            for address in cheat.held:
                ale.setRAM(address, (now[address] + memories[screen + 1][address] - then[address]) % 256)

    return before


def _is_clean(changed: np.ndarray, cheat: Cheat) -> bool:
    """The changed pixels form one small piece that reaches the newest frame. Otherwise more changed than one object."""
    piece = np.array(changed.any(0), np.uint8)
    _, top, width, height = cv2.boundingRect(piece)
    if not changed[-1].any() or max(width, height) > WIDEST or top >= cheat.floor:
        return False
    return cv2.connectedComponents(cv2.dilate(piece, np.ones((2 * cheat.reach + 1,) * 2)))[0] == 2
