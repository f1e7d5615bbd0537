"""See why a reinforcement-learning agent did what it did: load, record, explain, then evaluate or save."""

import pkgutil
from typing import TYPE_CHECKING, Any

import gymnasium

from whyrl.core.errors import WhyrlError
from whyrl.levels.games import ENVS

if TYPE_CHECKING:
    from whyrl.agent.agent import Agent
    from whyrl.core.episode import Episode
    from whyrl.core.explanation import Explanation
    from whyrl.core.preprocessing import Preprocessing
    from whyrl.evaluation.evaluating import evaluate
    from whyrl.levels.level import Level
    from whyrl.levels.search import suggest
    from whyrl.loaders.loading import load
    from whyrl.methods.explaining import explain
    from whyrl.play.recording import record
    from whyrl.show import save
    from whyrl.storage.archive import load_explanations

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Episode",
    "Explanation",
    "Level",
    "Preprocessing",
    "WhyrlError",
    "evaluate",
    "explain",
    "load",
    "load_explanations",
    "record",
    "save",
    "suggest",
]

# PyTorch takes a second to import, so each name is fetched on first use.
_HOMES = {
    "Agent": "agent.agent",
    "Episode": "core.episode",
    "Explanation": "core.explanation",
    "Level": "levels.level",
    "Preprocessing": "core.preprocessing",
    "evaluate": "evaluation.evaluating",
    "explain": "methods.explaining",
    "load": "loaders.loading",
    "load_explanations": "storage.archive",
    "record": "play.recording",
    "save": "show",
    "suggest": "levels.search",
}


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
