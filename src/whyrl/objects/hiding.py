"""Play a game with one kind of object hidden at every step."""

from dataclasses import dataclass, field

import numpy as np

from whyrl.atari.env import AtariEnv
from whyrl.atari.screens import Frame
from whyrl.core.preprocessing import SIZE
from whyrl.objects.kinds import Kinds
from whyrl.objects.patches import split
from whyrl.objects.things import listed
from whyrl.objects.watching import Watcher


@dataclass
class Hider:
    """Call it after each reset and step, for the stack without one kind. The environment's own stays as it is."""

    env: AtariEnv
    watcher: Watcher
    kinds: Kinds
    kind: str
    _inputs: dict[Frame, np.ndarray] = field(default_factory=dict)

    def __call__(self) -> np.ndarray:
        frames, settings, known = self.env.frames, self.env.preprocessing, self._inputs
        self._inputs = {
            frame: known[frame] if frame in known else self._hidden(frame).preprocessed(settings.pipeline)
            for frame in dict.fromkeys(frames)
        }
        stack = np.zeros((settings.stack, SIZE, SIZE), np.uint8)
        stack[-len(frames) :] = [self._inputs[frame] for frame in frames]
        return stack

    def _hidden(self, frame: Frame) -> Frame:
        screens = frame.screens.copy()
        for screen, (_, things, paints) in zip(screens, self.watcher.see(map(split, frame.screens)), strict=True):
            of_kind = np.array([self.kinds.of(thing) == self.kind for thing in listed(things)], bool)
            own = paints.compress(of_kind.repeat(things["area"]))
            screen[own["row"], own["column"]] = own["colour"]
        return Frame(screens, np.maximum(frame.palette, self.watcher.survey.palette))
