"""See why a reinforcement-learning agent did what it did: where it looked, why it acted, and what if it had not."""

import pkgutil
from typing import TYPE_CHECKING, Any

import gymnasium

from whyrl.core.errors import WhyrlError as WhyrlError
from whyrl.levels.games import ENVS

if TYPE_CHECKING:
    from whyrl.agent.agent import Agent as Agent
    from whyrl.answers.branching import what_if as what_if
    from whyrl.answers.reviewing import mistakes as mistakes
    from whyrl.answers.reviewing import review as review
    from whyrl.core.episode import Episode as Episode
    from whyrl.core.explanation import Explanation as Explanation
    from whyrl.core.preprocessing import Preprocessing as Preprocessing
    from whyrl.evaluation.audit.auditing import audit as audit
    from whyrl.evaluation.evaluating import evaluate as evaluate
    from whyrl.levels.level import Level as Level
    from whyrl.levels.search import suggest as suggest
    from whyrl.loaders.loading import load as load
    from whyrl.methods.explaining import explain as explain
    from whyrl.play.recording import record as record
    from whyrl.show import save as save
    from whyrl.storage.archive import load_explanations as load_explanations

__version__ = "0.2.0"

# PyTorch takes a second to import, so each name is fetched on first use.
_HOMES = {
    "Agent": "agent.agent",
    "Episode": "core.episode",
    "Explanation": "core.explanation",
    "Level": "levels.level",
    "Preprocessing": "core.preprocessing",
    "audit": "evaluation.audit.auditing",
    "evaluate": "evaluation.evaluating",
    "explain": "methods.explaining",
    "load": "loaders.loading",
    "load_explanations": "storage.archive",
    "mistakes": "answers.reviewing",
    "record": "play.recording",
    "review": "answers.reviewing",
    "save": "show",
    "suggest": "levels.search",
    "what_if": "answers.branching",
}
__all__ = ["WhyrlError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whyrl' has no attribute {name!r}")
    globals()[name] = pkgutil.resolve_name(f"whyrl.{_HOMES[name]}:{name}")
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


for _id, (_game, _representation) in ENVS.items():
    gymnasium.register(
        _id,
        entry_point="whyrl.levels.env:LevelEnv",
        vector_entry_point="whyrl.levels.env:LevelVectorEnv",
        kwargs={"game": _game, "representation": _representation},
    )
