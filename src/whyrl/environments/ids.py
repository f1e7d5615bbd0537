"""Gymnasium ids: those that other packages register, and those that are retired."""

import importlib
import io
import re
from contextlib import redirect_stderr

import gymnasium

PACKAGES = {  # Importing one registers its environments.
    "minigrid": r"MiniGrid-|BabyAI-",
    "highway_env": r"(highway|merge|roundabout|parking|intersection|racetrack|two-way|u-turn|exit|lane-keeping)\b",
    "gymnasium_robotics": r"Fetch|HandReach|HandManipulate|PointMaze|AntMaze|AdroitHand|FrankaKitchen",
    "panda_gym": r"Panda",
    "pybullet_envs_gymnasium": r"\w+BulletEnv-",
}


def is_plain_id(name: str) -> bool:
    """A file may give only such a name. Before a colon, Gymnasium would import a module."""
    return bool(re.fullmatch(r"(\w+/)?[\w-]+-v\d+", name))


def missing_package(name: str) -> str | None:
    """Import the package that registers this id. Returns its name if it is not installed."""
    package = next((package for package, pattern in PACKAGES.items() if re.match(pattern, name)), None)
    if package is None or name in gymnasium.registry:
        return None
    try:
        with redirect_stderr(io.StringIO()):  # Some greet every import with a notice.
            importlib.import_module(package)
    except ImportError:
        return package.replace("_", "-")
    return None


def successor(name: str) -> str | None:
    """The oldest later version that can still be made, if this one cannot."""
    parts = re.fullmatch(r"(.+-v)(\d{1,3})", name)
    if not parts or missing_package(name) or _can_be_made(name):
        return None
    later = (f"{parts[1]}{int(parts[2]) + step}" for step in range(1, 10))
    return next(filter(_can_be_made, later), None)


def _can_be_made(name: str) -> bool:
    """Those that needed mujoco-py stay registered, though it is gone."""
    spec = gymnasium.registry.get(name)
    return spec is not None and not re.search("mujoco_?py", str(spec.entry_point), re.IGNORECASE)
