"""The wheel alone, away from the checkout: no extras, no network, and an awkward folder name."""

import os
import subprocess
import sys
import urllib.request
import zipfile

from conftest import ROOT
from networks import FINISHED

import whyrl

EXTRAS = [
    "skimage",
    "h5py",
    "onnx",
    "onnx2fx",
    "pandas",
    "pooch",
    "huggingface_hub",
    "stable_baselines3",
    "distributed",
    "pygame",
]
START = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS}))
def offline(event, arguments):
    assert event != "socket.connect", arguments
sys.addaudithook(offline)
import whyrl.cli
assert "Mes données" in whyrl.__file__
whyrl.cli.main()
"""


def test_the_wheel_works_on_its_own(tmp_path):
    folder = tmp_path / "Mes données, été"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    installed = set((folder / "site").rglob("*"))
    (folder / "mon niveau.txt").write_text(FINISHED.replace("P....", "P...K"))
    settings = {
        "PYTHONPATH": str(folder / "site"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "NUMBA_OPT": "0",  # Everything compiles anew here, and none of it runs for long.
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }

    def start(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-c", START, *words], cwd=folder, env=os.environ | settings, **pipes)

    for words in (
        ["enduro", "--steps", "3", "-m", "argmax", "-o", "ma vidéo.mp4"],
        ["zelda", "--level", "mon niveau.txt", "-o", "é.npz"],
    ):
        assert f"Wrote {words[-1]}" in start("explain", *words).communicate()[0]
    assert whyrl.Explanation.load(folder / "é.npz").maps.any()
    needs_an_extra = start("evaluate", "zelda", "--steps", "2", "--metric", "sanity", "--workers", "1")
    assert 'pip install ".[evaluate]"' in needs_an_extra.communicate()[0]
    with start("studio", "--port", "0", "--no-browser") as server:
        try:
            address = next(line for line in server.stdout if "http://" in line).split()[4]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"Level studio" in direct.open(address).read()
            assert b"drawLevel" in direct.open(f"{address}draw.js").read()
        finally:
            server.terminate()
    assert set((folder / "site").rglob("*")) == installed
