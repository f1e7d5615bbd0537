import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import whyrl
from whyrl import cli
from whyrl.methods import sparse

pytest_plugins = ["browsing"]
ROOT = Path(__file__).parents[1]
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    path = ROOT.parent / "shared"
    if not (path / "pcgrl").is_dir():
        pytest.skip("needs other people's agents and reference data in ../shared")
    return path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["kernels", "tensors"])
def path(request, monkeypatch):
    """The CPU's kernels, then the tensor code that other devices run."""
    if request.param == "tensors":
        monkeypatch.setattr(sparse, "runs_on", lambda _: False)


@pytest.fixture(scope="session")
def enduro():
    return whyrl.load("enduro")


@pytest.fixture(scope="session")
def drive(enduro):
    return whyrl.record(enduro, steps=70, seed=0)


@pytest.fixture(scope="session")
def zelda():
    return whyrl.load("zelda")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `whyrl ...` in an empty folder, and returns its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["whyrl", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    return run
