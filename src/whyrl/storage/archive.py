"""The `.npz` format: an episode, and any number of explanations of it.

`meta` is JSON. The first explanation's arrays have plain names, and later ones start `1/`, `2/`. The episode's start
`episode/`. An entry of a dict observation adds its key, as in `maps/image`.
"""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from whyrl import actions, sensors
from whyrl.core.batches import Named, array_name
from whyrl.core.episode import PER_STEP, Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, check_size, check_version, reading
from whyrl.core.frames import Frames
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.progress import track
from whyrl.core.reason import Reason
from whyrl.storage.migration import from_version_1
from whyrl.storage.npz import read_arrays

VERSION = 2
MAX_BYTES = 16 * 2**30
EPISODE = "episode/"
EPISODE_ARRAYS = (*PER_STEP, "lead_in")
EPISODE_TEXT = ("action_names", "feature_names", "env", "outcome", "seed", "first_step", "origin")
EXPLANATION_TEXT = ("method", "options", "agent", "style", "caption", "component", "about")
LONGEST_OPTION = 10_000  # Numbers. A larger array, such as a baseline, is only described.
Data = dict[str, Any]


def write(path: PathLike, episode: Episode, explanations: Sequence[Explanation]) -> None:
    meta = {
        "format": "whyrl",
        "version": VERSION,
        "episode": _episode_text(episode),
        "explanations": [_explanation_text(explanation) for explanation in explanations],
    }
    arrays = {"meta": np.array(json.dumps(meta, default=_plain))}
    arrays |= {EPISODE + name: array for name, array in _episode_arrays(episode).items()}
    for number, explanation in enumerate(explanations):
        maps = {array_name("maps", sensor): maps for sensor, maps in explanation.maps_by_sensor.items()}
        arrays |= {_key(number, name): array for name, array in (maps | explanation.arrays).items()}
    check_size("This archive", sum(array.nbytes for array in arrays.values()), MAX_BYTES)
    with atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in track(arrays.items(), "Saving", len(arrays)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: PathLike) -> tuple[Episode, list[Explanation]]:
    with reading(path, "an .npz that whyrl saved", MAX_BYTES) as file:
        arrays = read_arrays(file, MAX_BYTES)
        if "meta" not in arrays:
            raise WhyrlError("whyrl did not save it. Open it with NumPy, and pass its states to whyrl.explain.")
        meta = json.loads(arrays["meta"].item())
        check_version(meta["version"], VERSION)
        if meta["version"] == 1:
            meta = from_version_1(meta, arrays)
        own = {name.removeprefix(EPISODE): array for name, array in arrays.items() if name.startswith(EPISODE)}
        episode = _episode(meta["episode"], own)
        return episode, [_explanation(text, n, arrays, episode) for n, text in enumerate(meta["explanations"])]


def load_explanations(path: PathLike) -> list[Explanation]:
    """Every explanation in an `.npz`, in the order saved."""
    found = read(path)[1]
    if not found:
        raise WhyrlError(f"{path} holds an episode but no explanation. Open it with whyrl.Episode.load.")
    return found


def _key(number: int, name: str) -> str:
    return f"{number}/{name}" if number else name


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.size > LONGEST_OPTION:
        return f"an array of shape {value.shape}"
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _described(thing: Any) -> Data | None:
    """A sensor or a kind of action."""
    return thing and {"kind": thing.kind, "settings": thing.settings()}


def _restored(kinds: Any, text: Data | None) -> Any:
    return text and kinds[text["kind"]].restored(text["settings"])


def _joined(name: str, pieces: list[bytes]) -> Named:
    """Bytes for each step as one array, and another of where they end."""
    ends = np.cumsum([len(piece) for piece in pieces])
    return {f"{name}s": np.frombuffer(b"".join(pieces), np.uint8), f"{name}_ends": ends}


def _split(name: str, arrays: Named) -> list[bytes]:
    return [piece.tobytes() for piece in np.split(arrays[f"{name}s"], arrays[f"{name}_ends"][:-1])]


def _episode_text(episode: Episode) -> Data:
    return {
        **{name: getattr(episode, name) for name in EPISODE_TEXT},
        "entries": list(episode.states),
        "sensors": {name: _described(sensor) for name, sensor in episode.sensors.items()},
        "action_space": _described(episode.action_space),
        "preprocessing": episode.preprocessing and asdict(episode.preprocessing),
        "extras": list(episode.extras),
        "screen": episode.screens and episode.screens.shape,
    }


def _episode_arrays(episode: Episode) -> Named:
    arrays = {array_name("observations", name): batch for name, batch in episode.states.items()}
    arrays |= {name: getattr(episode, name) for name in EPISODE_ARRAYS if getattr(episode, name) is not None}
    if episode.screens:
        arrays |= _joined("screen", episode.screens.packed)
    for name, extra in episode.extras.items():
        arrays |= _joined(f"extra/{name}/byte", extra) if isinstance(extra, list) else {f"extra/{name}": extra}
    for sensor in episode.sensors.values():
        arrays |= sensor.store(episode)
    return arrays


def _episode(text: Data, arrays: Named) -> Episode:
    def extra(name: str) -> Any:
        return arrays[f"extra/{name}"] if f"extra/{name}" in arrays else _split(f"extra/{name}/byte", arrays)

    states = {name: arrays[array_name("observations", name)] for name in text["entries"]}
    episode = Episode(states, copy=False).changed(
        **{name: arrays[name] for name in EPISODE_ARRAYS if name in arrays},
        **{name: text[name] for name in EPISODE_TEXT},
        sensors={name: _restored(sensors.KINDS, sensor) for name, sensor in text["sensors"].items()},
        action_space=_restored(actions.KINDS, text["action_space"]),
        preprocessing=text["preprocessing"] and Preprocessing(**text["preprocessing"]),
        screens=text["screen"] and Frames(tuple(text["screen"]), _split("screen", arrays)),
        extras={name: extra(name) for name in text["extras"]},
    )
    for sensor in episode.sensors.values():
        episode = sensor.restore(episode, arrays)
    return episode


def _explanation_text(explanation: Explanation) -> Data:
    return {
        **{name: getattr(explanation, name) for name in EXPLANATION_TEXT},
        "arrays": list(explanation.arrays),
        "action_space": _described(explanation.action_space),
        "reasons": explanation.reasons and [reason.settings() for reason in explanation.reasons],
    }


def _explanation(text: Data, number: int, arrays: Named, episode: Episode) -> Explanation:
    return Explanation(
        **{name: text[name] for name in EXPLANATION_TEXT},
        arrays={name: arrays[_key(number, name)] for name in text["arrays"]},
        episode=episode,
        action_space=_restored(actions.KINDS, text["action_space"]),
        reasons=text["reasons"] and [Reason.restored(reason) for reason in text["reasons"]],
    )
