"""An Atari game with its preprocessing, for play and for training alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import ale_py
import cv2
import gymnasium
import numpy as np
from ale_py import roms

from whyrl.atari.games import TWO_PLAYER_GAMES
from whyrl.atari.screens import COLOURS, SCREENS, Frame
from whyrl.atari.sticky import NOOP, Sticky
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import SIZE, Preprocessing

MAX_FRAMES = 108_000  # Half an hour of play, the usual cut-off.


class AtariEnv(gymnasium.Env[np.ndarray, int]):
    """Drives the emulator frame by frame, so nothing else can skip frames as well."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, game: str, preprocessing: Preprocessing, render_mode: str | None = None) -> None:
        if game in TWO_PLAYER_GAMES:
            raise WhyrlError(f"{game} has only a mode for two players, which the emulator cannot play. Pick another.")
        self.game, self.preprocessing, self.render_mode = game, preprocessing, render_mode
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale_py.ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0)
        self._sticky = Sticky(preprocessing.sticky, int(self.np_random.integers(2**31)))
        self.ale.setInt("max_num_frames_per_episode", MAX_FRAMES)
        self.ale.loadROM(str(roms.get_rom_path(game)))
        self._actions = self.ale.getLegalActionSet() if preprocessing.full_actions else self.ale.getMinimalActionSet()
        if not all(0 <= action < len(self._actions) for action in preprocessing.start_actions):
            raise WhyrlError(
                f"start_actions is {preprocessing.start_actions}, but {game}'s actions run from 0 to "
                f"{len(self._actions) - 1}."
            )
        self.tick: Callable[[ale_py.Action], int] = self.ale.act  # Replace it to step in between the screens.
        self.frames: tuple[Frame, ...] = ()  # Those behind the stack. A stack that starts black has fewer.
        self._screens = np.zeros((2, *self.ale.getScreenDims()), np.uint8)
        self._palette, self._unseen = np.zeros((COLOURS, 3), np.uint8), np.ones(COLOURS, np.uint8)
        self._stack = np.zeros((preprocessing.stack, SIZE, SIZE), np.uint8)
        self._blind = False
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Box(0, 255, self._stack.shape, np.uint8)

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._actions]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        settings = self.preprocessing
        if seed is not None and settings.sticky:  # The emulator's own sticky actions start with a fresh game too.
            self._sticky = Sticky(settings.sticky, int(self.np_random.integers(2**31)))
            self.ale.loadROM(str(roms.get_rom_path(self.game)))
        self.ale.reset_game()
        self._sticky.held = NOOP
        for _ in range(self.np_random.integers(1, settings.max_noops + 1) if settings.max_noops else 0):
            self.ale.act(self._actions[self._sticky.taken(NOOP)])
        self._grab(0)
        self._grab(1)
        self._begin()
        return self._stack, {"lives": self.ale.lives()}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        lives, settings = self.ale.lives(), self.preprocessing
        reward = self._repeat(action)
        if settings.every_life and settings.start_actions and 0 < self.ale.lives() < lives:
            reward += self._repeat(0) + self._begin()
        else:
            self._stack = np.concatenate([self._stack[1:], self._frame()[None]])
        over = self.ale.game_over(with_truncation=False)
        return self._stack, reward, over, self.ale.game_truncated(), {"lives": self.ale.lives()}

    def render(self) -> Any:
        return self.frames[-1].colours()

    def snapshot(self) -> Any:
        """All that `restore` needs to come back here, with the chances that are still to be drawn."""
        emulator = self.ale.cloneState()  # Its own generator serves only its sticky actions, which are off.
        return emulator, copy(self._sticky), self.np_random.bit_generator.state, self._stack, self.frames

    def restore(self, snapshot: Any) -> np.ndarray:
        """Returns the observation there."""
        emulator, sticky, self.np_random.bit_generator.state, self._stack, self.frames = snapshot
        self.ale.restoreState(emulator)
        self._sticky = copy(sticky)
        return self._stack

    @contextmanager
    def blind(self) -> Iterator[None]:
        """Steps are quicker, and give true raw screens but no true observations. Restore an earlier snapshot after."""
        self._blind = True
        try:
            yield
        finally:
            self._blind = False

    def extras(self) -> dict[str, bytes]:
        """The raw screens behind the stack, for a recorder."""
        return {SCREENS: b"".join(frame.packed for frame in self.frames)}

    def hidden_state(self) -> bytes:
        """What decides the future besides the screen: the console's memory, and the action that may stick."""
        return self.ale.getRAM().tobytes() + bytes([self._sticky.held])

    def _begin(self) -> float:
        """Play the start actions, and start the stack anew."""
        settings, fires = self.preprocessing, self._actions[1] == ale_py.Action.FIRE
        reward = sum(self._repeat(action) for action in settings.start_actions if fires)
        self._stack = np.zeros_like(self._stack)
        self._stack[-1 if settings.zero_start else 0 :] = self._frame()
        self.frames = self.frames[-1:] * (1 if settings.zero_start else settings.stack)
        return reward

    def _repeat(self, action: int) -> float:
        reward = 0.0
        for left in reversed(range(self.preprocessing.skip)):
            reward += self.tick(self._actions[self._sticky.taken(action)])
            if left in (0, self.preprocessing.gap):
                self._grab(min(left, 1))
        if self.preprocessing.skip == 1:
            self._grab(1)
        return reward

    def _grab(self, slot: int) -> None:
        screen = self._screens[slot]
        self.ale.getScreen(screen)
        # The emulator does not tell its palette.
        if not self._blind and cv2.countNonZero(cv2.LUT(screen, self._unseen)):
            self._palette[screen], self._unseen[screen] = self.ale.getScreenRGB(), 0

    def _frame(self) -> np.ndarray:
        frame = Frame(self._screens[::-1].copy(), self._palette)
        self.frames = (*self.frames, frame)[-self.preprocessing.stack :]
        return self._stack[-1] if self._blind else frame.preprocessed(self.preprocessing.pipeline)
