"""The agents that ship in the package."""

from pathlib import Path

BUNDLED = ("enduro", "spaceinvaders", "mspacman", "zelda")


def bundled_path(name: str) -> Path:
    return Path(__file__).parent / "agents" / f"{name}.safetensors"
