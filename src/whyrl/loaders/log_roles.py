"""The names that logs give their arrays and columns."""

import re

SPELLINGS = {
    "observations": r"obs|observations?|states?",
    "actions": r"acts?|actions?",
    "rewards": r"rews?|rewards?",
    "ends": r"ends?|dones?|terminals?|terminated|terminations?|truncated|truncations?|timeouts?",
    "starts": r"episode starts?",
    "games": r"episodes?|episode (id|index|number)",
    "masks": r"(action )?masks?",
    "frames": r"frames",
    "action_names": r"action names",
    "feature_names": r"feature names",
}


def plain(name: str) -> str:
    """Without the case and the separators that writers differ in."""
    return re.sub(r"[\s_-]+", " ", name).strip().lower()


def role_of(name: str) -> str | None:
    return next((role for role, pattern in SPELLINGS.items() if re.fullmatch(pattern, plain(name))), None)
