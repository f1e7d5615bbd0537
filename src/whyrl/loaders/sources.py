"""From what the user typed to a file: a path, a bundled agent, or a download."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from whyrl.core.errors import WhyrlError, require, unknown
from whyrl.core.files import check_size
from whyrl.loaders.bundled import BUNDLED, bundled_path
from whyrl.loaders.tensors import MAX_BYTES

HUB = ("hf://", "https://huggingface.co/")
ZOO_COMPANIONS = ("args.yml", "config.yml", "vec_normalize.pkl")  # What the RL Zoo uploads beside an agent.
PCGRL_URL = "https://raw.githubusercontent.com/amidos2006/gym-pcgrl/0385b2e7c20ad6726f9855eb83d033f08c6bac02/models/"
PCGRL_HASHES = Path(__file__).with_name("pcgrl_hashes.txt")


def locate(source: str | os.PathLike[str]) -> Path:
    """A file of that name comes before a bundled agent. `os.path` is used since `Path` raises on long names."""
    name, path = os.fspath(source), downloaded(source)
    if os.path.isfile(path):  # noqa: PTH113
        return path
    if isinstance(source, str):
        bundled = {_plain(known): known for known in BUNDLED}
        if _plain(name) in bundled:
            return bundled_path(bundled[_plain(name)])
        if name.lower().startswith("pcgrl/") and not path.suffix:
            return _from_pcgrl(name.lower())
    if name and os.path.isdir(path):  # noqa: PTH112
        return path
    if os.path.isfile(f"{path}.zip"):  # noqa: PTH113 (Stable-Baselines3 adds this to the name that it is given.)
        return Path(f"{path}.zip")
    if isinstance(source, str) and not path.suffix and len(path.parts) < 2:
        raise WhyrlError(f"{unknown('agent', name, BUNDLED)} There is no such file either.")
    return path


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name.lower())


def downloaded(source: str | os.PathLike[str]) -> Path:
    """A path, or the copy of a file on Hugging Face."""
    name = os.fspath(source)
    return _from_hub(name) if name.startswith(HUB) else Path(source).expanduser()


def _from_hub(name: str) -> Path:
    hub = require("huggingface_hub", "download")
    try:
        address = hub.parse_hf_uri(name)
    except ValueError as error:
        raise WhyrlError(f"{error} Write hf://owner/repo/file, or hf://owner/repo@revision/file.") from error
    if not address.path_in_repo or not address.is_repo:
        raise WhyrlError(f"{name} names no file in a repository. Write hf://owner/repo/file.")
    fetch = partial(hub.hf_hub_download, address.id, repo_type=address.type, revision=address.revision)
    size = 0
    with suppress(Exception):  # Without a connection, there may still be a copy in the cache.
        size = fetch(address.path_in_repo, dry_run=True).file_size or 0
    check_size(name, size, MAX_BYTES)
    try:
        path = Path(fetch(address.path_in_repo))
        for companion in ZOO_COMPANIONS if re.fullmatch(r"\w+-[\w-]+-v\d+\.zip", address.path_in_repo) else ():
            with suppress(hub.errors.EntryNotFoundError):
                fetch(companion)
    except Exception as error:  # Each HTTP library has errors of its own.
        raise WhyrlError(
            f"Cannot download {name} ({type(error).__name__}). Check the name and your connection, "
            f"or fetch the file from {address.to_url()} and give its path."
        ) from error
    return path


def _from_pcgrl(name: str) -> Path:
    hashes = dict(line.split() for line in PCGRL_HASHES.read_text().splitlines())
    if name not in hashes:
        raise unknown("gym-pcgrl agent", name, hashes)
    pooch, (_, game, representation, number) = require("pooch", "download"), name.split("/")
    url = f"{os.environ.get('WHYRL_PCGRL_URL', PCGRL_URL).rstrip('/')}/{game}/{representation}/model_{number}.pkl"
    cache = os.environ.get("WHYRL_CACHE") or pooch.os_cache("whyrl")
    try:
        return Path(pooch.retrieve(url, hashes[name], f"{game}-{representation}-{number}.pkl", cache))
    except ValueError as error:
        raise WhyrlError(
            f"The file at {url} is not the published one: its SHA-256 differs. It was not kept."
        ) from error
    except OSError as error:
        raise WhyrlError(f"Cannot download {name} ({type(error).__name__}). Fetch {url} and give its path.") from error
