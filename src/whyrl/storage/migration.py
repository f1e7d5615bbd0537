"""The `meta` of older `.npz` files in today's form. Their arrays have kept their names."""

from typing import Any

from whyrl.actions import Discrete
from whyrl.core.batches import ONLY, Named
from whyrl.core.labels import action_names, feature_names
from whyrl.sensors import Features
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import FIRST, Spatial

Data = dict[str, Any]


def from_version_1(meta: Data, arrays: Named) -> Data:
    """Version 1 had one channel-first array of states, and one discrete action."""
    old = meta["episode"]
    names = old["action_names"]
    episode = {
        **old,
        "entries": [ONLY],
        "sensors": {ONLY: _sensor(meta, arrays)},
        "action_space": _actions(names, len(names), "scores") if names else None,
        "preprocessing": meta["preprocessing"] and {**meta["preprocessing"], "every_life": False},
        "screen": meta["screen"],
        "feature_names": [],
        "extras": [],
        "seed": None,
        "first_step": 0,
        "origin": {},
    }
    explanations = []
    for number, text in enumerate(meta["explanations"]):
        count = arrays[f"{number}/outputs" if number else "outputs"].shape[1]
        # It called every other output a Q-value, but only a dueling network's are known to be.
        outputs = "logits" if text["policy"] else "q" if "value" in text["arrays"] else "scores"
        space = _actions(names or action_names(old["env"], count), count, outputs)
        explanations.append({**text, "action_space": space, "component": None, "about": {}, "reasons": None})
    return {"episode": episode, "explanations": explanations}


def _sensor(meta: Data, arrays: Named) -> Data:
    states, old = arrays["episode/observations"], meta["episode"]
    if meta["rules"]:
        settings = {"rules": meta["rules"], "representation": old["representation"], "window": states.shape[2:]}
        return {"kind": "tiles", "settings": settings}
    sensor = recognise(states)
    if isinstance(sensor, Spatial):
        sensor = sensor.laid_out(FIRST)
    else:
        sensor = Features(sensor.shape, tuple(feature_names(old["env"], states.shape[1])))
    return {"kind": sensor.kind, "settings": sensor.settings()}


def _actions(names: list[str], count: int, outputs: Any) -> Data:
    space = Discrete.of(count, outputs)
    return {"kind": space.kind, "settings": (space.named(names) if names else space).settings()}
