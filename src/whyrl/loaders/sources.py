"""From what the user typed to a file: a path, a bundled agent, or a download."""

import os
from pathlib import Path

from whyrl.core.errors import WhyrlError, require, unknown
from whyrl.loaders.bundled import BUNDLED, bundled_path

PCGRL_URL = "https://raw.githubusercontent.com/amidos2006/gym-pcgrl/0385b2e7c20ad6726f9855eb83d033f08c6bac02/models/"
PCGRL_HASHES = Path(__file__).with_name("pcgrl_hashes.txt")


def locate(source: str | os.PathLike[str]) -> Path:
    name, path = os.fspath(source), Path(source).expanduser()
    plain = name.lower().replace("_", "").replace("-", "")
    if name.startswith("hf://"):
        return _from_hub(name)
    if isinstance(source, str) and not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on long names.)
        bundled = {known.replace("-", ""): known for known in BUNDLED}
        if plain in bundled:
            return bundled_path(bundled[plain])
        if plain.startswith("pcgrl/") and not path.suffix:
            return _from_pcgrl(name.lower())
        if not path.suffix and len(path.parts) < 2 and not os.path.isdir(path):  # noqa: PTH112
            raise WhyrlError(f"{unknown('agent', name, BUNDLED)} There is no such file either.")
    return path


def _from_hub(name: str) -> Path:
    parts = name.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise WhyrlError(f"{name} is incomplete. Write hf://owner/repo/file, or hf://owner/repo@revision/file.")
    hub, (repo, _, revision) = require("huggingface_hub", "download"), parts[1].partition("@")
    try:
        return Path(hub.hf_hub_download(f"{parts[0]}/{repo}", parts[2], revision=revision or None))
    except Exception as error:  # Each HTTP library has errors of its own.
        raise WhyrlError(
            f"Cannot download {name} ({type(error).__name__}). Check the name and your connection, "
            f"or fetch the file from https://huggingface.co/{parts[0]}/{repo} and give its path."
        ) from error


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
