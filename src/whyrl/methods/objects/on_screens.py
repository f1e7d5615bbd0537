"""Objects found on an Atari game's raw screens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whyrl.core.batches import ONLY
from whyrl.methods.query import Query
from whyrl.objects.cast import Cast
from whyrl.objects.changes import Changes
from whyrl.objects.clips import Clip, Projector
from whyrl.objects.footage import Footage
from whyrl.objects.kinds import Kinds
from whyrl.objects.things import listed
from whyrl.objects.words import Mention


class OnScreens:
    noun = "object"

    def __init__(self, footage: Footage, cast: Cast) -> None:
        self.sprites, self._kinds = cast.sprites, cast.kinds
        self._projector = Projector(footage, cast.survey)

    def scene(self, query: Query) -> "_Scene":
        return _Scene(self._projector.clip(query.part), self._kinds, query.player.agent.scale or 1.0)


class _Scene:
    def __init__(self, clip: Clip, kinds: Kinds, scale: float) -> None:
        self._clip, self._kinds, self._scale, self.states = clip, kinds, np.float32(scale), clip.states
        self._things, self._newest = listed(clip.things.take(clip.largest)), clip.things.take(clip.newest)
        self.kinds = [kinds.of(thing) for thing in self._things]
        self.own = np.array([kinds.is_player(thing) for thing in self._things], bool)

    def without(self, sets: Sequence[Sequence[int]] | None = None) -> dict[str, Changes]:
        changes = self._clip.without(sets)
        return {ONLY: replace(changes, deltas=changes.deltas * self._scale)}

    def describe(self, number: int) -> tuple[Mention, dict[str, Any]]:
        box, players = self._box(number), np.flatnonzero(self.own & (self.states == self.states[number]))
        player = self._box(players[-1]) if len(players) and not self.own[number] else None
        return self._kinds.mention(self._things[number], box, player), {"screen": box}

    def _box(self, number: int) -> list[int]:
        return [int(self._newest[number][edge]) for edge in ("top", "left", "bottom", "right")]
