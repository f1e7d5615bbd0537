"""Names for the actions and features of Gymnasium's small environments."""

KNOWN = {
    "CartPole": (["push left", "push right"], ["cart position", "cart velocity", "pole angle", "pole spin"]),
    "MountainCar": (["push left", "coast", "push right"], ["position", "velocity"]),
    "Acrobot": (
        ["torque -1", "no torque", "torque +1"],
        ["cos joint 1", "sin joint 1", "cos joint 2", "sin joint 2", "joint 1 spin", "joint 2 spin"],
    ),
    "LunarLander": (
        ["do nothing", "left engine", "main engine", "right engine"],
        ["x", "y", "x velocity", "y velocity", "angle", "spin", "left leg down", "right leg down"],
    ),
}


def action_names(env: str, count: int) -> list[str]:
    """Empty unless the environment is known, and has that many."""
    return _names(env, 0, count)


def feature_names(env: str, count: int) -> list[str]:
    return _names(env, 1, count)


def _names(env: str, which: int, count: int) -> list[str]:
    known = KNOWN.get(env.partition("-v")[0], ([], []))[which]
    return known if len(known) == count else []
