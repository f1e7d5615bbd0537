"""Actions and lists in plain words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from whyrl.core.actions import Actions

JOYSTICK = re.compile(r"(UP|DOWN)?(LEFT|RIGHT)?(FIRE)?")
IRREGULAR = {"go": ("goes", "went"), "do": ("does", "did"), "choose": ("chooses", "chose"), "set": ("sets", "set")}
DRIVING = {"NOOP": "coast", "FIRE": "accelerate", "DOWN": "brake", "LEFT": "steer left", "RIGHT": "steer right"}
PADDLE = {"NOOP": "stay", "FIRE": "fire", "LEFT": "move down", "RIGHT": "move up"}
CONTROLS = {"enduro": DRIVING, "pong": PADDLE}  # Games in which the joystick's own words would mislead.


@dataclass(frozen=True)
class Phrase:
    """An action in three forms: it would `do`, it `does`, it `did`."""

    clauses: tuple[str, ...]  # Each starts with its verb.

    @property
    def do(self) -> str:
        return listed(self.clauses)

    @property
    def does(self) -> str:
        return self._conjugated(0)

    @property
    def did(self) -> str:
        return self._conjugated(1)

    def _conjugated(self, form: int) -> str:
        clauses = []
        for verb, space, rest in (clause.partition(" ") for clause in self.clauses):
            forms = IRREGULAR.get(verb, (f"{verb}s", f"{verb.removesuffix('e')}ed"))
            clauses.append(forms[form] + space + rest)
        return listed(clauses)


def phrase(space: Actions, action: Any, components: Sequence[int] = (), env: str = "") -> Phrase:
    """The whole action, or just some of its `components`."""
    if space.outputs == "actions":
        numbers = components or range(space.size)
        return Phrase(("set " + listed([f"{space.names[n]} to {action[n]:+.2f}" for n in numbers]),))
    name = ", ".join(space.describe(action, number) for number in components) or space.describe(action)
    stick = JOYSTICK.fullmatch(name)
    if "NOOP" not in space.names or not (stick or name == "NOOP"):
        return Phrase((f"choose “{name}”",))
    pressed = [word for word in stick.groups() if word] if stick else ["NOOP"]
    for game, words in CONTROLS.items():
        if game in env.lower() and words.keys() >= set(pressed):
            return Phrase(tuple(words[word] for word in pressed))
    directions = "-".join(word.lower() for word in pressed if word not in ("FIRE", "NOOP"))
    clauses = [f"go {directions}"] if directions else []
    if "FIRE" in pressed:
        clauses.append("fire")
    return Phrase(tuple(clauses) or ("do nothing",))


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
