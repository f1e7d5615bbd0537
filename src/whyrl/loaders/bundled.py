"""The agents that ship in the package."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open

BUNDLED = (
    "enduro",
    "spaceinvaders",
    "mspacman",
    "zelda",
    "zelda-controllable",
    "binary-controllable",
    "sokoban-controllable",
)
KINDS = {  # By the head of the network.
    "dueling": "Dueling DQN",
    "actor-critic": "PPO generator",
    "generator": "Generator that takes criteria, locks and any size,",
}


def bundled_path(name: str) -> Path:
    return Path(__file__).parents[1] / "agents" / f"{name}.safetensors"


def describe_bundled(name: str) -> str:
    with safe_open(bundled_path(name), "numpy") as file:
        metadata = file.metadata()
    architecture, environment, score = (json.loads(metadata[key]) for key in ("architecture", "environment", "score"))
    return f"{KINDS[architecture['head']]} for {environment}; {describe_score(score)}."


def describe_score(score: dict[str, Any]) -> str:
    """What training measured at its end."""
    if "success" in score:
        return f"finishes {score['success']:.1%} of {score['episodes']:,} random starts"
    return f"scores a mean of {score['mean']:,.0f} over {score['games']} games"
