"""The `.npz` format: an episode, and any number of explanations of it.

`meta` is JSON. The first explanation's arrays have plain names, and later ones start `1/`, `2/`.
"""

import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, check_size, check_version, reading
from whyrl.core.frames import Frames
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.progress import track
from whyrl.levels.brief import Brief
from whyrl.levels.level import Level
from whyrl.storage.npz import read_arrays

VERSION = 1
MAX_BYTES = 16 * 2**30
EPISODE_ARRAYS = ("observations", "actions", "rewards", "ends")
EPISODE_TEXT = ("action_names", "env", "representation", "outcome")
EXPLANATION_TEXT = ("method", "options", "agent", "policy", "style", "caption")


def write(path: PathLike, episode: Episode, explanations: Sequence[Explanation]) -> None:
    arrays = dict(_arrays(episode, explanations))
    check_size("This archive", sum(array.nbytes for array in arrays.values()), MAX_BYTES)
    with atomic(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in track(arrays.items(), "Saving", len(arrays)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _arrays(episode: Episode, explanations: Sequence[Explanation]) -> Iterator[tuple[str, np.ndarray]]:
    meta = {
        "format": "whyrl",
        "version": VERSION,
        "episode": {name: getattr(episode, name) for name in EPISODE_TEXT},
        "preprocessing": episode.preprocessing and asdict(episode.preprocessing),
        "rules": episode.rules and episode.rules.settings(),
        "screen": episode.screens and episode.screens.shape,
        "explanations": [
            {"arrays": list(e.arrays), **{name: getattr(e, name) for name in EXPLANATION_TEXT}} for e in explanations
        ],
    }
    yield "meta", np.array(json.dumps(meta, default=_plain))
    for name in EPISODE_ARRAYS:
        if getattr(episode, name) is not None:
            yield f"episode/{name}", getattr(episode, name)
    if episode.screens:
        yield "episode/screens", np.frombuffer(b"".join(episode.screens.packed), np.uint8)
        yield "episode/screen_ends", np.cumsum([len(packed) for packed in episode.screens.packed])
    if episode.levels:
        yield "episode/tiles", np.stack([level.tiles for level in episode.levels])
        yield "episode/positions", np.array([level.position or (-1, -1) for level in episode.levels])
    for number, explanation in enumerate(explanations):
        for name, array in {"maps": explanation.maps, **explanation.arrays}.items():
            yield _key(number, name), array


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def _key(number: int, name: str) -> str:
    return f"{number}/{name}" if number else name


def read(path: PathLike) -> tuple[Episode, list[Explanation]]:
    with reading(path, "an .npz that whyrl saved", MAX_BYTES) as file:
        arrays = read_arrays(file, MAX_BYTES)
        if "meta" not in arrays:
            raise WhyrlError("whyrl did not save it. Open it with NumPy, and pass its states to whyrl.explain.")
        meta = json.loads(arrays["meta"].item())
        check_version(meta["version"], VERSION)
        episode = _episode(meta, {name.removeprefix("episode/"): a for name, a in arrays.items() if "episode/" in name})
        return episode, [
            Explanation(
                arrays={name: arrays[_key(number, name)] for name in entry["arrays"]},
                episode=episode,
                **{name: entry[name] for name in EXPLANATION_TEXT},
            )
            for number, entry in enumerate(meta["explanations"])
        ]


def _episode(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Episode:
    stored: dict[str, Any] = {name: arrays[name] for name in EPISODE_ARRAYS if name in arrays}
    episode = Episode(**stored, **{name: meta["episode"][name] for name in EPISODE_TEXT})
    if meta["preprocessing"]:
        episode.preprocessing = Preprocessing(**meta["preprocessing"])
    if meta["screen"]:
        parts = np.split(arrays["screens"], arrays["screen_ends"][:-1])
        episode.screens = Frames(tuple(meta["screen"]), [part.tobytes() for part in parts])
    if meta["rules"]:
        episode.rules = Brief(**meta["rules"])
        episode.levels = [
            Level(episode.rules.game, tiles, None if position[0] < 0 else position)
            for tiles, position in zip(arrays["tiles"], arrays["positions"], strict=True)
        ]
    return episode
