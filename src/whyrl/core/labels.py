"""Names for the actions and features of Gymnasium's standard environments, and of the Fetch robot's."""

import re
from collections.abc import Iterable
from functools import lru_cache

from whyrl.core.batches import ONLY

Names = list[str]


def _each(form: str, things: Iterable[object]) -> Names:
    return [form.format(thing) for thing in things]


def _numbered(what: str, count: int) -> Names:
    return _each(f"{what} {{}}", range(1, count + 1))


def _xyz(what: str) -> Names:
    return _each(f"{what} {{}}", "xyz")


def _in_a_plane(joints: Names) -> Names:
    angles = ["torso", *joints]
    return ["height", *_each("{} angle", angles), "x velocity", "z velocity", *_each("{} angular velocity", angles)]


def _in_space(joints: Names) -> Names:
    pose = ["height", *_each("orientation {}", "wxyz"), *_each("{} angle", joints)]
    return [*pose, *_xyz("velocity"), *_xyz("angular velocity"), *_each("{} angular velocity", joints)]


def _walker_leg(n: int) -> Names:
    return [f"hip {n} angle", f"hip {n} speed", f"knee {n} angle", f"knee {n} speed", f"leg {n} down"]


def _humanoid(bodies: int, forces: int) -> Names:
    unseen = (("inertia", 10 * bodies), ("body velocity", 6 * bodies), ("motor force", forces), ("contact", 6 * bodies))
    return _in_space(HUMANOID) + [name for what, count in unseen for name in _numbered(what, count)]


SIDES = ("right", "left")
HOPPER = ["thigh", "leg", "foot"]
WALKER = [f"{side} {joint}" for side in SIDES for joint in HOPPER]
CHEETAH = [f"{end} {joint}" for end in ("back", "front") for joint in ("thigh", "shin", "foot")]
ANT = [f"{end} {side} {joint}" for end in ("front", "back") for side in SIDES[::-1] for joint in ("hip", "ankle")]
HUMANOID = [
    *_each("abdomen {}", "zyx"),
    *(f"{side} {joint}" for side in SIDES for joint in ("hip x", "hip z", "hip y", "knee")),
    *(f"{side} {joint}" for side in SIDES for joint in ("shoulder 1", "shoulder 2", "elbow")),
]
ARM = ["shoulder pan", "shoulder lift", "upper arm roll", "elbow", "forearm roll", "wrist flex", "wrist roll"]
REACHER = [
    *("cos joint 1", "cos joint 2", "sin joint 1", "sin joint 2", "target x", "target y"),
    *("joint 1 angular velocity", "joint 2 angular velocity", *_xyz("fingertip from target")),
]
TWO_POLES = [
    *("cart position", "sin pole 1", "sin pole 2", "cos pole 1", "cos pole 2", "cart velocity"),
    *("pole 1 angular velocity", "pole 2 angular velocity", *_numbered("constraint force", 3)),
]
FINGERS, FINGER_SPEEDS = _each("{} finger", SIDES), _each("{} finger velocity", SIDES)
HELD = [*_xyz("object"), *_xyz("object from gripper"), *FINGERS, *_xyz("object rotation"), *_xyz("object velocity")]

# Each environment's lists. The one of the right length applies, since versions and settings differ in that.
ACTIONS: dict[str, list[Names]] = {
    "Acrobot": [["torque -1", "no torque", "torque +1"]],
    "Ant": [ANT[6:] + ANT[:6]],
    "BipedalWalker": [["hip 1", "knee 1", "hip 2", "knee 2"]],
    "Blackjack": [["stick", "hit"]],
    "CarRacing": [["steering", "gas", "brake"], ["do nothing", "steer right", "steer left", "gas", "brake"]],
    "CartPole": [["push left", "push right"]],
    "CliffWalking": [["up", "right", "down", "left"]],
    "Fetch": [[*_xyz("move"), "grip"]],
    "FrozenLake": [["left", "down", "right", "up"]],
    "HalfCheetah": [CHEETAH],
    "Hopper": [HOPPER],
    "Humanoid": [[HUMANOID[1], HUMANOID[0], *HUMANOID[2:]]],
    "InvertedDoublePendulum": [["push"]],
    "InvertedPendulum": [["push"]],
    "LunarLander": [["do nothing", "left engine", "main engine", "right engine"], ["main engine", "side engines"]],
    "MountainCar": [["push left", "coast", "push right"], ["push"]],
    "Pendulum": [["torque"]],
    "Pusher": [ARM],
    "Reacher": [["joint 1", "joint 2"]],
    "Swimmer": [["joint 1", "joint 2"]],
    "Taxi": [["south", "north", "east", "west", "pick up", "drop off"]],
    "Walker2d": [WALKER],
}
FEATURES: dict[str, list[Names]] = {
    "Acrobot": [["cos joint 1", "sin joint 1", "cos joint 2", "sin joint 2", "joint 1 spin", "joint 2 spin"]],
    "Ant": [_in_space(ANT) + _numbered("contact", count) for count in (0, 78, 84)],
    "BipedalWalker": [
        [
            *("hull angle", "hull angular velocity", "x velocity", "y velocity"),
            *(*_walker_leg(1), *_walker_leg(2), *_numbered("lidar", 10)),
        ]
    ],
    "CartPole": [["cart position", "cart velocity", "pole angle", "pole spin"]],
    "Fetch/achieved_goal": [_xyz("reached")],
    "Fetch/desired_goal": [_xyz("goal")],
    "Fetch/observation": [
        [*_xyz("gripper"), *held, *_xyz("gripper velocity"), *FINGER_SPEEDS]
        for held in (FINGERS, HELD + _xyz("object angular velocity"))
    ],
    "HalfCheetah": [_in_a_plane(CHEETAH)],
    "Hopper": [_in_a_plane(HOPPER)],
    "Humanoid": [_humanoid(13, 17), _humanoid(14, 23)],
    "InvertedDoublePendulum": [TWO_POLES, TWO_POLES[:9]],
    "InvertedPendulum": [["cart position", "pole angle", "cart velocity", "pole angular velocity"]],
    "LunarLander": [["x", "y", "x velocity", "y velocity", "angle", "spin", "left leg down", "right leg down"]],
    "MountainCar": [["position", "velocity"]],
    "Pendulum": [["cos angle", "sin angle", "angular velocity"]],
    "Pusher": [
        [*_each("{} angle", ARM), *_each("{} velocity", ARM), *_xyz("fingertip"), *_xyz("object"), *_xyz("goal")]
    ],
    "Reacher": [REACHER, REACHER[:10]],
    "Swimmer": [
        [
            *("tip angle", "joint 1 angle", "joint 2 angle", "x velocity", "y velocity"),
            *_each("{} angular velocity", ("tip", "joint 1", "joint 2")),
        ]
    ],
    "Walker2d": [_in_a_plane(WALKER)],
}
VARIANTS = r"(Continuous|Hardcore|Standup|Slippery|8x8|(Reach|Push|Slide|PickAndPlace)(Dense)?)?-v\d+$"


def action_names(env: str, count: int) -> Names:
    """Empty unless the environment is known, and has that many."""
    return _of_length(ACTIONS.get(_family(env), []), count)


def feature_names(env: str, count: int, entry: str = ONLY) -> Names:
    return _of_length(FEATURES.get(f"{_family(env)}/{entry}".removesuffix("/"), []), count)


@lru_cache(maxsize=64)
def _family(env: str) -> str:
    return re.sub(VARIANTS, "", env.strip())


def _of_length(lists: list[Names], count: int) -> Names:
    return next((list(names) for names in lists if len(names) == count), [])
