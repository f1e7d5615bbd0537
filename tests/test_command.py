"""The `whyrl` command, and what happens when it is interrupted."""

import os
import resource
import runpy
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from networks import FINISHED, Duel, brief_of

import whyrl
from whyrl.methods.table import METHODS

NET = f"{ROOT}/examples/own_network.py:Net"
WHYRL = str(Path(sys.executable).with_name("whyrl"))


def test_a_state_dict_with_its_class(command):
    torch.save(runpy.run_path(NET.rpartition(":")[0])["Net"]().state_dict(), "weights.pth")
    methods = "-m", "argmax", "-m", "z+:top_k=42"
    code, text = command(
        "explain", "weights.pth", "--model", NET, "--env", "ALE/Enduro-v5", "--steps", 5, *methods, "-o", "a.npz"
    )
    assert (code, "a.npz" in text) == (0, True)
    argmax, top = whyrl.load_explanations("a.npz")
    assert np.array_equal(argmax.maps, whyrl.explain(whyrl.load("weights.pth", model=NET), argmax.episode).maps)
    assert np.count_nonzero(top.maps) == 5 * 42
    assert command("show", "a.npz")[0] == 0
    assert "z+ top_k=42" in Path("run.html").read_text()


def test_the_default_page_leads_with_reasons_and_a_stored_file_gives_the_same(command):
    assert command("explain", "enduro", "--steps", 40, "-o", "a.html")[0] == 0
    code, text = command("explain", "enduro", "--steps", 40, "-o", "a.npz")
    assert (code, "What counted most: " in text) == (0, True)
    argmax, objects = whyrl.load_explanations("a.npz")
    assert whyrl.Explanation.load("a.npz").method == "argmax"
    assert (objects.method, len(objects.reasons), argmax.method) == ("objects", 40, "argmax")
    assert command("show", "a.npz", "-o", "b.html")[0] == 0
    assert Path("a.html").read_text() == Path("b.html").read_text()


@pytest.fixture
def cartpole(tmp_path):
    """The file of an untrained agent that claims a perfect score in training."""
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [8]}, seed=0)
    model.ep_info_buffer = deque({"r": 500.0, "l": 500, "t": 1.0} for _ in range(10))
    model.save(tmp_path / "agent.zip")
    return "agent.zip"


def test_a_score_far_below_trainings_is_noted_in_the_command_and_on_the_page(command, cartpole):
    code, text = command("explain", cartpole, "--env", "CartPole-v1", "--steps", 60)
    assert code == 0
    assert all("but about 500 a game in training" in said for said in (text, Path("run.html").read_text()))


def test_logged_states_are_explained_without_an_environment(command, cartpole, rng, monkeypatch):
    states = rng.normal(size=(20, 4)).astype(np.float32)
    np.savetxt("log.csv", states, delimiter=",", header="x,speed,höhe,spin", comments="", encoding="utf-8")
    assert command("explain", cartpole, "--states", "log.csv", "--steps", 12, "-o", "a.npz")[0] == 0
    result = whyrl.Explanation.load("a.npz")
    assert result.totals.keys() == {"x", "speed", "höhe", "spin"}
    assert np.allclose(result.maps, whyrl.explain(cartpole, states[:12]).maps, atol=1e-6)
    monkeypatch.setattr("whyrl.play.recording.MAX_STEPS", 19)
    assert "more states than the limit of 19" in command("explain", cartpole, "--states", "log.csv")[1]


def test_a_level_is_repaired(command):
    Path("level.txt").write_text(FINISHED.replace("P....", "P...K"))
    code, text = command("explain", "zelda", "--level", "level.txt", "--criterion", "enemies=1-5", "-o", "a.npz")
    episode = whyrl.Episode.load("a.npz")
    assert (code, "finished the level" in text, episode.levels[0].stats()["key"]) == (0, True, 2)
    assert brief_of(episode).criteria == {"enemies": (1, 5)}


def test_list_shows_everything(command):
    code, text = command("list")
    assert code == 0
    assert all(name in text for name in [*METHODS, "spaceinvaders", "whyrl/Sokoban-Wide-v0", "breakout", "sanity"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("explain nothing.pth", "nothing.pth: there is no such file"),
        ("explain endur", "Did you mean 'enduro'"),
        ("explain enduro --method sarfaa", "Did you mean 'sarfa'"),
        ("explain enduro -m occlusion:patch=x", "whole number"),
        ("explain enduro --env pong", "6 actions"),
        ("explain enduro --scale half", "1/255"),
        ("explain enduro --scale 1e99999999", "above 0"),
        ("explain zelda --legend 1=wall", "with --level"),
        ("explain enduro --device cuda:99", "not available"),
        ("explain enduro --level small.pth", "level agents"),
        ("explain enduro --states log.csv --greedy", "nothing is played"),
        ("explain enduro --states log.csv", "log.csv: there is no such file"),
        ("explain nothing.pth -o no/such/folder.mp4", "Cannot write"),
        ("explain nothing.pth -o run.avi", ".mp4"),
        (f"explain small.pth --model {NET}", "do not fit Net"),
        (f"explain small.pth --model {NET}t", "Did you mean"),
        ("explain zelda --level small.pth", "UTF-8"),
        ("explain zelda --criterion enemies=many", "2-5"),
        ("show small.pth", "small.pth"),
        ("studio enduro --port 0", "designs levels"),
        ("evaluate enduro --metric selectivty", "Did you mean 'selectivity'"),
        ("train zelda-turtel -o a.safetensors", "Did you mean 'zelda-turtle'"),
        ("train pong --set games=3", "no setting of a trainer"),
        ("train pong --set fitted=9", "fitted below drawn"),
        ("train pong --set gamma=99", "at most 1"),
        ("reproduce pcgrl -o out --seed -1", "whole number"),
        ("reproduce pcgrl -o out --models nowhere", "model_N.pkl"),
    ],
)
def test_bad_input_gets_a_short_message_and_exit_2(command, tmp_path, words, message):
    torch.save(Duel().state_dict(), "small.pth")
    code, text = command(*words.split())
    assert (code, message in text, len(text) < 700) == (2, True, True), text
    assert [file.name for file in tmp_path.iterdir()] == ["small.pth"]


def test_a_missing_extra_names_the_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    assert 'pip install ".[download]"' in command("explain", "pcgrl/zelda/turtle/1")[1]


def test_help_imports_nothing_heavy():
    code = "import sys, whyrl.cli; print({'torch', 'numba', 'cv2', 'av', 'ale_py'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


CAPPED = """
import resource, sys, whyrl.cli
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for line in sys.stdin:
    try:
        whyrl.cli.app(line.split())
    except whyrl.WhyrlError as error:
        print(error)
"""


def test_input_past_a_limit_is_refused_in_little_memory_and_time(tmp_path):
    sizes = {"agent.pth": 2**31, "run.npz": 2**34, "long.txt": 2**23, "log.csv": 2**28, "log.npz": 2**33}
    for name, size in sizes.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(size + 1)
    (tmp_path / "wide.txt").write_text("." * 129)
    (tmp_path / "tall.txt").write_text("..\n" * 150_000)
    np.lib.format.open_memmap(tmp_path / "log.npy", "w+", "f4", (10**8, 8))
    requests = {
        "explain agent.pth": "limit of 2,048 MiB",
        "show run.npz": "limit of 16,384 MiB",
        "explain zelda --level long.txt": "limit of 8 MiB",
        "explain zelda --level wide.txt": "from 1 to 128",
        "explain zelda --level tall.txt": "from 1 to 128",
        "explain enduro --steps 100001": "100,000",
        "explain enduro --highlights 65": "from 1 to 64",
        "explain enduro --states log.csv": "limit of 256 MiB",
        "explain enduro --states log.npz": "limit of 8,192 MiB",
        "evaluate enduro --states log.npy": "limit of 100,000",
        "explain enduro --normalization log.csv": "limit of 256 MiB",
        "train pong --set envs=1025": "from 1 to 1,024",
        "train pong --set envs=1 --set buffer=2500000": "limit of 16,384 MiB",
        "train pong --games 100001": "100,000",
        "train zelda-turtle --size 128x128": "limit of 2,048 MiB",
    }
    settings = {"cwd": tmp_path, "env": os.environ | {"OMP_NUM_THREADS": "1"}, "text": True}
    said = subprocess.check_output([sys.executable, "-c", CAPPED], input="\n".join(requests), **settings)
    for message, line in zip(requests.values(), said.splitlines(), strict=True):
        assert message in line


@pytest.fixture
def earlier(tmp_path, enduro, drive):
    whyrl.explain(enduro, drive).save(tmp_path / "run.npz")
    return tmp_path


@pytest.mark.parametrize("suffix", ["mp4", "html", "npz"])
def test_a_full_disk_harms_no_earlier_file(earlier, suffix):
    output = earlier / f"out.{suffix}"
    output.write_text("earlier")
    done = subprocess.run(
        [WHYRL, "show", "run.npz", "-o", output],
        cwd=earlier,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (done.returncode, "Cannot write" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert (output.read_text(), len(list(earlier.iterdir()))) == ("earlier", 2)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_harms_no_earlier_file(earlier, how):
    (earlier / "out.gif").write_text("earlier")
    whyrl.save(whyrl.load_explanations(earlier / "run.npz") * 16, earlier / "run.npz")
    heed_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(
        [WHYRL, "show", "run.npz", "-o", "out.gif"], cwd=earlier, stderr=subprocess.PIPE, **heed_ctrl_c
    ) as process:
        while process.poll() is None and not any(size_of(draft) for draft in earlier.glob(".*.part")):
            time.sleep(0.01)
        process.send_signal(how)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode != 0, (earlier / "out.gif").read_text()) == (True, "earlier")
    assert how == signal.SIGKILL or not list(earlier.glob(".*.part"))


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
