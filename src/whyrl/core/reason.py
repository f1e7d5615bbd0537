"""Why an agent acted, as a sentence that was checked by running it."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Part:
    """An object, a feature or a tile that a reason names."""

    name: str
    effect: float  # How far the explained number falls without it.
    where: dict[str, Any] = field(default_factory=dict, repr=False)  # Plain data that lets a page point at it.


@dataclass(frozen=True)
class Reason:
    """`str(reason)` is the sentence. `instead` is what the agent does without the `parts`, or None."""

    sentence: str
    parts: list[Part] = field(default_factory=list)
    instead: Any = None
    effects: dict[str, float] = field(default_factory=dict, repr=False)  # Of every kind of part, named or not.

    def __str__(self) -> str:
        return self.sentence

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, settings: dict[str, Any]) -> "Reason":
        return cls(**{**settings, "parts": [Part(**part) for part in settings["parts"]]})
