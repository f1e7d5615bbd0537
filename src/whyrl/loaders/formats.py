"""Tell a checkpoint's format from its content, since suffixes mislead.

A new format is one file with a `read(path, options)` function, and one entry in `FORMATS`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.loaders import agent_file, baselines, keras, known_keys, own_model, pcgrl, tensors
from whyrl.loaders.onnx import exports as onnx
from whyrl.loaders.options import Options
from whyrl.loaders.sb3 import saved as sb3
from whyrl.loaders.sb3.policies import is_sb3
from whyrl.storage.npz import open_zip


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[Path, Options], Any]  # Gives an agent, or else a checkpoint with state dicts in it.
    start: bytes | None = None  # A pattern for a file's first bytes,
    member: str | None = None  # or for the name of a member that only its ZIP archives have.


FORMATS = [
    Format("PyTorch", tensors.read, rb"(?s).{,22}\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", r".*data\.pkl"),
    Format("safetensors", agent_file.read, start=rb"(?s).{5}\0\0\0\{"),
    Format("Stable-Baselines3", sb3.read, member=r"policy\.pth"),
    Format("ONNX", onnx.read, start=rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a\x42]"),
    Format("Keras .keras", keras.read_archive, member=r"model\.weights\.h5"),
    Format("Keras .h5", keras.read_h5, start=rb"\x89HDF"),
    Format("Baselines joblib", baselines.read, start=rb"\x80[\0-\5]"),
    Format("gym-pcgrl", pcgrl.read, member="parameter_list"),
]
NOT_WEIGHTS = {
    rb"version https://git-lfs": "it is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository.",
    rb"(?i)[\xef\xbb\xbf\s]*<(!doctype|html|\?xml)": "it is an HTML page, not the weights. Download the raw file.",
    rb"(?s)[\x81-\x8f][\xa1-\xbf]params": "it holds Flax weights for JAX, without their network. Export that to ONNX.",
    rb"(?s).{4}TFL3": "it is a TensorFlow Lite model, which is not read. Give the Keras model, or an ONNX export.",
}


def read(path: Path, options: Options) -> Agent:
    found = _format_of(path).read(path, options)
    if not isinstance(found, Agent):
        return from_checkpoint(found, options)
    if options.model is not None and not is_sb3(found):
        raise WhyrlError("it describes its own network, so leave out --model.")
    return found


def from_checkpoint(checkpoint: Any, options: Options) -> Agent:
    return known_keys.recognise(checkpoint, options) if options.model is None else own_model.fit(options, checkpoint)


def _format_of(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"PK"):
        return _format_of_archive(path)
    for pattern, message in NOT_WEIGHTS.items():
        if re.match(pattern, start):
            raise WhyrlError(message)
    for each in FORMATS:
        if each.start and re.match(each.start, start):
            return each
    raise WhyrlError(f"it is in none of the formats that whyrl reads: {', '.join(each.name for each in FORMATS)}.")


def _format_of_archive(path: Path) -> Format:
    with open_zip(path, tensors.MAX_BYTES) as archive:
        members = archive.namelist()
    for each in FORMATS:
        if each.member and any(re.fullmatch(each.member, name) for name in members):
            return each
    if any(name.endswith("/policy.pth") for name in members):
        raise WhyrlError("it is a Stable-Baselines3 agent inside a folder. Zip that folder's files, not the folder.")
    raise WhyrlError(f"it is an archive of {', '.join(members[:4])[:300]}, in which there is no agent.")
