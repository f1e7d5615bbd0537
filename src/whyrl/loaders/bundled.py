"""The agents that ship in the package."""

import json
from pathlib import Path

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


def bundled_path(name: str) -> Path:
    return Path(__file__).parents[1] / "agents" / f"{name}.safetensors"


def describe_bundled(name: str) -> str:
    with safe_open(bundled_path(name), "numpy") as file:
        environment, score = (json.loads(file.metadata()[key]) for key in ("environment", "score"))
    if "success" in score:
        kind = (
            "Generator that takes criteria, locks and any size," if name.endswith("-controllable") else "PPO generator"
        )
        return f"{kind} for {environment}; finishes {score['success']:.0%} of {score['episodes']:,} random starts."
    return f"Dueling DQN for {environment}; mean score {score['mean']:,.0f} over {score['games']} games."
