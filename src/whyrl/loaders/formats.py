"""Tell a checkpoint's format from its content, since suffixes mislead."""

from pathlib import Path
from typing import Any

from safetensors import safe_open

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.loaders import agent_file, baselines, keras, known_keys, own_model, pcgrl
from whyrl.loaders.options import Options
from whyrl.loaders.sb3 import saved as sb3
from whyrl.loaders.sb3.policies import is_sb3
from whyrl.loaders.tensors import MAX_BYTES, read_torch
from whyrl.storage.npz import open_zip

OLD_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
ARCHIVES = {"policy.pth": sb3.read, "parameter_list": pcgrl.read}  # By a member that only they have.


def read(path: Path, options: Options) -> Agent:
    found = _open(path, options)
    if not isinstance(found, Agent):
        return from_checkpoint(found, options)
    if options.model is not None and not is_sb3(found):
        raise WhyrlError("it describes its own network, so leave out --model.")
    return found


def from_checkpoint(checkpoint: Any, options: Options) -> Agent:
    return known_keys.recognise(checkpoint) if options.model is None else own_model.fit(options, checkpoint)


def _open(path: Path, options: Options) -> Any:
    """An agent, or else what the file holds."""
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith(b"version https://git-lfs"):
        raise WhyrlError("it is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository.")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise WhyrlError("it is an HTML page, not the weights. Download the raw file instead.")
    if start[5:9] == b"\0\0\0{":
        with safe_open(path, "pt") as tensors:
            weights, metadata = {name: tensors.get_tensor(name) for name in tensors.keys()}, tensors.metadata() or {}  # noqa: SIM118
        ours = metadata.get("format") == agent_file.FORMAT
        return agent_file.build(weights, agent_file.describe(metadata)) if ours else weights
    if start.startswith(b"\x89HDF"):
        return keras.read(path, options)
    if start.startswith(b"PK"):
        with open_zip(path, MAX_BYTES) as archive:
            for member in ARCHIVES.keys() & archive.namelist():
                return ARCHIVES[member](archive, options)
            if not any(name.endswith("data.pkl") for name in archive.namelist()):
                raise WhyrlError(
                    f"it is an archive of {', '.join(archive.namelist()[:4])}, in which there is no agent."
                )
        return read_torch(path)
    if OLD_TORCH_MAGIC in start[:32]:
        return read_torch(path)
    if start[0] == 0x80 and start[1:2] <= b"\5":
        return baselines.read(path.read_bytes())
    raise WhyrlError(
        "it is in none of the formats that whyrl reads: PyTorch, safetensors, Stable-Baselines3, "
        "Keras .h5, Baselines joblib and gym-pcgrl."
    )
