"""Read PyTorch files as data, and find the state dicts in them."""

import pickle
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.core.files import check_size
from whyrl.loaders.inert import Inert
from whyrl.storage.npz import open_zip

MAX_BYTES = 2 * 2**30
NAME_THE_CLASS = "Name the network's class with --model FILE.py:Class (in Python, model=)."
SAVE_THE_WEIGHTS = "Save only the weights, with torch.save(model.state_dict(), path), and give --model FILE.py:Class."
FROM_TENSORFLOW = "Export its scores to ONNX, or copy its weights into a PyTorch module and pass that."
NUMPY = [
    "dtype",
    "ndarray",
    *(f"{core}.multiarray.{f}" for core in ("core", "_core") for f in ("scalar", "_reconstruct")),
]
PATHS = [
    f"{module}.{pure}{system}Path"
    for module in ("pathlib", "pathlib._local")  # The second is Python 3.13's.
    for pure in ("", "Pure")
    for system in ("Posix", "Windows")
]
TIMES = [f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta", "timezone")]
BUILTINS = [f"builtins.{name}" for name in ("range", "list", "dict", "int", "float")]
BOOKKEEPING = ["argparse.Namespace", "types.SimpleNamespace", "decimal.Decimal", *BUILTINS, *PATHS, *TIMES]


def _empty_list(*_: Any) -> list[Any]:
    return []


def _empty_dict(*_: Any) -> dict[Any, Any]:
    return {}


# What training checkpoints keep beside their weights. It is skipped over, never built.
STAND_INS: list[Any] = [
    *((Inert, name) for name in [*BOOKKEEPING, *(f"numpy.{name}" for name in NUMPY)]),
    (_empty_list, "collections.deque"),
    (_empty_dict, "collections.defaultdict"),
]


def read(path: Path, options: Any) -> Any:
    return read_torch(path)


def read_torch(file: Path | IO[bytes]) -> Any:
    if zipfile.is_zipfile(file):
        with open_zip(file, MAX_BYTES) as archive:
            if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                raise WhyrlError("it is TorchScript, which is code. Save the state_dict() and use --model.")
    if not isinstance(file, Path):
        file.seek(0)
    try:
        with torch.serialization.safe_globals(STAND_INS), warnings.catch_warnings(action="ignore"):
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        wanted = re.search(r"GLOBAL (\S+)", str(error))
        if not wanted and not zipfile.is_zipfile(file):  # Without an archive's checksums, it may be broken.
            raise ValueError("its pickle holds more than tensors and plain data") from error
        if not wanted:
            raise WhyrlError(
                "PyTorch cannot read its pickle as plain data. Save only the weights, with "
                "torch.save(model.state_dict(), path) and no pickle_protocol."
            ) from error
        raise WhyrlError(
            f"it holds a pickled object ({wanted[1]}), such as a whole module, and opening that would run code. "
            f"{SAVE_THE_WEIGHTS}"
        ) from error


def state_dicts(checkpoint: Any) -> dict[str, dict[str, Tensor]]:
    """Each set of named tensors, by its place in the checkpoint, without the prefixes that wrappers add."""
    found = dict(_nested(checkpoint, "", depth=3))
    for tensors in found.values():
        check_size("as float32, the network", 4 * sum(tensor.numel() for tensor in tensors.values()), MAX_BYTES)
    return found


def _nested(value: Any, place: str, depth: int) -> Iterator[tuple[str, dict[str, Tensor]]]:
    if isinstance(value, list | tuple):
        value = {str(number): item for number, item in enumerate(value[:8])}
    if not isinstance(value, Mapping) or "param_groups" in value:
        return
    tensors = {bare(key): item for key, item in value.items() if isinstance(key, str) and isinstance(item, Tensor)}
    if any(tensor.ndim > 1 for tensor in tensors.values()):
        yield place, tensors
    inner = [key for key, item in value.items() if isinstance(key, str) and isinstance(item, Mapping | list | tuple)]
    for key in inner[:64] if depth else ():
        yield from _nested(value[key], f"{place}.{key}".lstrip("."), depth - 1)


def bare(key: str) -> str:
    return re.sub(r"^(module\.)+", "", key.replace("_orig_mod.", ""))


def layer_keys(*layers: str, also: str = "") -> frozenset[str]:
    """The keys of a state dict with these plain layers."""
    return frozenset([*(f"{name}.{part}" for name in layers for part in ("weight", "bias")), *also.split()])


def playing(places: Iterable[str]) -> list[str]:
    """Those that are not named like a target copy."""
    return [place for place in places if not re.search("target|tgt|(?<![a-z])old", place.lower())]


def the_one(places: list[str]) -> str:
    """Of several networks that fit, the one that plays."""
    places = playing(places) or places
    if len(places) > 1:
        raise WhyrlError(
            f"it holds several networks ({', '.join(places)}). Save the one to explain in a file of its own."
        )
    return places[0]


def summary(weights: Mapping[str, Tensor], most: int = 12) -> str:
    listed = [f"{key} {tuple(tensor.shape)}" for key, tensor in list(weights.items())[:most]]
    return ", ".join(listed) + (f" and {len(weights) - most} more" if len(weights) > most else "")
