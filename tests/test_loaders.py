"""Each format gives the outputs of the code that saved it; bad files give a message, and run nothing."""

import argparse
import collections
import functools
import hashlib
import http.server
import io
import json
import os
import pathlib
import pickle
import re
import sys
import threading

import cloudpickle
import cv2
import gymnasium
import joblib
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import ROOT
from fuzz import zipped
from networks import Custom, Duel, close, one_by_one, states, usual_head
from safetensors.torch import save_file
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.loaders import sources
from whyrl.loaders.inert import array, read_pickle

PIXELS = (states(3, (4, 84, 84)) * 255).astype(np.uint8)
NET = f"{ROOT}/examples/own_network.py:Net"


def nature():
    return [nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.ReLU()]


def cleanrl(kind):
    def forward(self, x):
        y = self.network(x / 255)
        if kind == "c51":
            return (y.view(-1, 3, 11).softmax(2) * self.atoms).sum(2)
        return self.actor(y).softmax(1) if kind == "ppo" else y

    layers = [*nature(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()]
    if kind == "ppo":
        return Custom(forward, network=nn.Sequential(*layers), actor=nn.Linear(512, 3), critic=nn.Linear(512, 1))
    module = Custom(forward, network=nn.Sequential(*layers, nn.Linear(512, 33)))
    if kind == "c51":
        module.register_buffer("atoms", torch.linspace(-3, 9, 11))
    return module


def rainbow(efficient, padding=0):
    def noisy(inputs, outputs):
        shapes = {"weight": (outputs, inputs), "bias": (outputs,)}
        return nn.ParameterDict(
            {f"{p}_{k}": torch.randn(s) / 5 for p, s in shapes.items() for k in ("mu", "sigma", "epsilon")}
        )

    def forward(self, x):
        x = self.convs(x / 255).flatten(1)
        v, a = (
            F.linear(F.linear(x, h.weight_mu, h.bias_mu).relu(), z.weight_mu, z.bias_mu)
            for h, z in ((self.fc_h_v, self.fc_z_v), (self.fc_h_a, self.fc_z_a))
        )
        return usual_head(v.view(-1, 1, 51), a.view(-1, 3, 51)).softmax(2) @ torch.linspace(-10, 10, 51)

    convs, width = (
        ([nn.Conv2d(4, 32, 5, 5), nn.ReLU(), nn.Conv2d(32, 64, 5, 5), nn.ReLU()], 576)
        if efficient
        else (nature(), 3136)
    )
    convs[0].padding = (padding, padding)
    heads = {"fc_h_v": noisy(width, 8), "fc_h_a": noisy(width, 8), "fc_z_v": noisy(8, 51), "fc_z_a": noisy(8, 153)}
    return Custom(forward, convs=nn.Sequential(*convs), **heads)


@pytest.mark.parametrize("name", ["dqn", "c51", "ppo", "rainbow", "efficient rainbow", "old rainbow"])
def test_state_dicts_known_by_their_keys(tmp_path, name):
    module = rainbow("efficient" in name, int("old" in name)) if "rainbow" in name else cleanrl(name)
    weights = module.state_dict()
    if "old" in name:
        weights = {re.sub(r"convs\.(\d)", lambda n: f"conv{int(n[1]) // 2 + 1}", key): w for key, w in weights.items()}
    torch.save(
        {"model_weights": weights, "args": {"env_id": "PongNoFrameskip-v4"}} if name == "c51" else weights,
        tmp_path / "a",
    )
    result = whyrl.explain(tmp_path / "a", PIXELS)
    close(result.outputs, one_by_one(module, PIXELS))
    close(result.maps.sum((1, 2)) + result.unassigned, result.outputs.max(1), 1e-3)
    assert bool(result.streams) == ("rainbow" in name)


def with_a_path_from_python_3_13(weights):
    data = saved({"net": weights, "folder": pathlib.Path("runs")}, _use_new_zipfile_serialization=False)
    return data.replace(b"cpathlib\n", b"cpathlib._local\n")


def training_checkpoint(weights):
    extras = {
        "best": np.float32(3),
        "args": argparse.Namespace(lr=1),
        "scores": collections.deque([1.0], 5),
        "seen": np.ones(3),
        "history": collections.defaultdict(list, loss=[1.0]),
    }
    target = {key: value * 0 for key, value in weights.items()}
    return {
        "target_net": target,
        "policy_net": weights,
        "optimizer": {"state": {0: {"m": torch.ones(2, 2)}}, "param_groups": []},
        **extras,
    }


@pytest.mark.parametrize(
    "write",
    [
        lambda weights, path: torch.save({f"module._orig_mod.{key}": value for key, value in weights.items()}, path),
        lambda weights, path: torch.save({key: value.half() for key, value in weights.items()}, path),
        lambda weights, path: torch.save(training_checkpoint(weights), path),
        lambda weights, path: torch.save(training_checkpoint(weights), path, _use_new_zipfile_serialization=False),
        lambda weights, path: save_file(weights, path),
        lambda weights, path: path.write_bytes(with_a_path_from_python_3_13(weights)),
    ],
)
def test_state_dicts_as_they_are_really_saved(tmp_path, monkeypatch, write):
    network, blank = Duel().half().float(), Duel()
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
    write(network.state_dict(), tmp_path / "weights")
    close(whyrl.load(tmp_path / "weights", model=blank).predict(states()), one_by_one(network, states()))
    assert not torch.equal(blank.convs[0].weight, network.convs[0].weight)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("trap-ran",)


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def huge_header():
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    return zipped({"parameter_list": "[]", "parameters": zipped({"w.npy": file.getvalue()})})


def huge_member():
    data = bytearray(zipped({"a/data.pkl": "x"}))
    at = data.rindex(b"PK\1\2") + 24
    data[at : at + 4] = b"\xfe\xff\xff\xff"
    return bytes(data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "empty"),
        (lambda: saved(Duel().state_dict())[:2000], "cut short"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
        (lambda: b"\n<!DOCTYPE html><html></html>", "HTML"),
        (lambda: b"some notes", "none of the formats"),
        (lambda: saved(nn.Linear(2, 2)), "whole module.*state_dict"),
        (lambda: saved({"weights": Trap()}), "run code"),
        (lambda: saved({"weights": Trap()}, _use_new_zipfile_serialization=False), "run code"),
        (lambda: pickle.dumps(Trap()), "no pickled code"),
        (lambda: saved(Duel().state_dict()), r"(?s)convs.0.weight \(6, 3, 3, 3\).*--model FILE.py:Class"),
        (lambda: saved({k: v * np.nan for k, v in cleanrl("dqn").state_dict().items()}), "NaN"),
        (lambda: saved({"w": torch.zeros(1).expand(10**5, 10**5)}), "limit of 2,048 MiB"),
        (lambda: saved(cleanrl("dqn").state_dict() | {"network.4.weight": torch.ones(64, 64, 2, 2)}), "its strides"),
        (lambda: pickle.dumps([None] * 1_000_001), "more than 1,000,000 Python objects"),
        (huge_header, "limit of 2,048 MiB"),
        (huge_member, "limit of 2,048 MiB"),
    ],
)
def test_bad_files_get_a_message_and_exit_2(command, tmp_path, content, message):
    (tmp_path / "agent.pth").write_bytes(content())
    with pytest.raises(WhyrlError, match=message):
        whyrl.load("agent.pth")
    code, text = command("explain", "agent.pth", "--env", "enduro", "-o", "out.mp4")
    assert (code, "agent.pth" in text, len(text) < 900) == (2, True, True)
    assert os.listdir(tmp_path) == ["agent.pth"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: cloudpickle.dumps(({"observation_space": 0, "f": lambda: 1}, [np.ones(2)])), "Stable Baselines 2"),
        (lambda: pickle.dumps({((0, 1), 2): 0.5}), "pickled object"),
        (lambda: saved(Duel().state_dict(), pickle_protocol=4), "no pickle_protocol"),
        (lambda: zipped({"run/policy.pth": "", "run/data": ""}), "inside a folder"),
    ],
)
def test_a_whole_file_is_never_called_damaged(tmp_path, content, message):
    (tmp_path / "agent").write_bytes(content())
    with pytest.raises(WhyrlError, match=message) as refusal:
        whyrl.load(tmp_path / "agent")
    assert "damaged" not in str(refusal.value).removeprefix(f"Cannot read {tmp_path}")


def test_only_a_target_copy_is_passed_over():
    first, second = nn.Linear(2, 2), nn.Linear(2, 2)
    agent = whyrl.load({"policy_old": first.state_dict(), "policy": second.state_dict()}, model=nn.Linear(2, 2))
    assert torch.equal(agent.network.weight, second.weight)
    with pytest.raises(WhyrlError, match="several networks"):
        whyrl.load({"golden": first.state_dict(), "latest": second.state_dict()}, model=nn.Linear(2, 2))


def test_a_module_that_a_function_returns_is_left_as_it_was(tmp_path):
    mine = nn.Linear(2, 2)
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "a.pt")
    agent = whyrl.load(tmp_path / "a.pt", model=lambda: mine)
    assert (mine.training, torch.equal(agent.network.weight, mine.weight)) == (True, False)


def test_a_zip_is_found_by_the_name_that_it_was_saved_under(shared, tmp_path):
    (tmp_path / "ppo_cartpole.zip").symlink_to(shared / "agents/sb3-imitation/model.zip")
    assert whyrl.load(tmp_path / "ppo_cartpole").actions.size == 2


def test_pickled_arrays_are_read_as_data(tmp_path, rng):
    arrays = {
        "c": rng.random((3, 4)),
        "fortran": np.asfortranarray(rng.random((2, 5), "f4")),
        "big-endian": np.arange(4, dtype=">i2"),
    }
    joblib.dump(arrays, tmp_path / "saved")
    for data in ((tmp_path / "saved").read_bytes(), pickle.dumps(arrays, 3), pickle.dumps(arrays, 5)):
        assert all(np.array_equal(array(value), arrays[name]) for name, value in read_pickle(data).items())


def test_the_first_papers_formats(shared, tmp_path):
    expected = np.load(shared / "atari/baselines_dueling_q.npz")
    (tmp_path / "act.pkl").write_bytes(
        pickle.dumps((zipped({"model": (shared / "atari/baselines_dueling").read_bytes()}), {"f": Trap()}))
    )
    for file in (shared / "atari/baselines_dueling", tmp_path / "act.pkl"):
        result = whyrl.explain(file, expected["observations"])
        close(result.outputs, expected["q"], 1e-5)
        assert result.streams
    expected = np.load(shared / "atari/authors_lrp_enduro_dqn.npz")
    close(
        whyrl.load(shared / "atari/enduro_dqn.h5", scale=1 / 255).predict(expected["observations"]), expected["q"], 1e-5
    )
    with pytest.raises(WhyrlError, match="--scale 1/255"):
        whyrl.load(shared / "atari/enduro_dqn.h5")


def batch_norm_pong():
    """The dueling Pong agent with BatchNorm, LeakyReLU and a mean over the whole batch, and its odd preprocessing."""

    def forward(self, x):
        for n in "123":
            x = getattr(self, f"bn{n}")(getattr(self, f"conv{n}")(x)).relu()
        a, v = (getattr(self, f"{s}linear2")(F.leaky_relu(getattr(self, f"{s}linear1")(x.flatten(1)))) for s in "AV")
        return v + (a - a.mean())

    def shrink(screen):
        return cv2.resize(cv2.cvtColor(screen, cv2.COLOR_BGR2GRAY)[20:], (64, 80)).reshape(64, 80)

    def env():
        made = gymnasium.make("ale_py:ALE/Pong-v5", repeat_action_probability=0, render_mode="rgb_array")
        made = gymnasium.wrappers.TransformObservation(made, shrink, gymnasium.spaces.Box(0, 255, (64, 80), np.uint8))
        return gymnasium.wrappers.TransformObservation(
            gymnasium.wrappers.FrameStackObservation(made, 4), lambda x: x[::-1], None
        )

    parts = {f"conv{n}": conv for n, conv in enumerate(nature()[::2], 1)} | {
        f"bn{n}": nn.BatchNorm2d(min(64, 32 * n)) for n in (1, 2, 3)
    }
    parts |= {f"{s}linear1": nn.Linear(1536, 128) for s in "AV"} | {
        "Alinear2": nn.Linear(128, 6),
        "Vlinear2": nn.Linear(128, 1),
    }
    return Custom(forward, **parts), env


def test_other_peoples_atari_agents(shared):
    model, env = batch_norm_pong()
    pong = whyrl.load(shared / "agents/bhctsntrk-dueling/pong-cnn-900.pkl", model=model, env=env, scale=1 / 255)
    racer = whyrl.load(next(shared.glob("agents/xinjinghao-dueling/*.pth")), model=NET, env="ALE/Enduro-v5")
    for agent, steps, least in ((pong, 2500, 1), (racer, 600, 20)):
        episode = whyrl.record(agent, steps=steps, frames=False)
        assert episode.rewards.sum() >= least
        result = whyrl.explain(agent, episode[:50])
        assert result.streams["advantage"].any()
        close(result.maps.sum((1, 2)) + result.unassigned, result.outputs[range(50), result.actions])


@pytest.fixture
def server():
    """Serves one agent file at every address, as a model hub would."""
    content = (ROOT / "src/whyrl/agents/zelda.safetensors").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            served.asked.append(self.path)
            self.send_response(404 if "missing" in self.path else 200)
            size = 2**31 + 1 if "huge" in self.path else len(content)
            for name, value in {"Content-Length": size, "ETag": '"1"', "X-Repo-Commit": "0" * 40}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.asked, served.url, served.digest = (
            [],
            f"http://127.0.0.1:{served.server_port}",
            hashlib.sha256(content).hexdigest(),
        )
        threading.Thread(target=served.serve_forever, args=[0.05]).start()
        yield served
        served.shutdown()


def test_pcgrl_downloads_are_checked_and_cached(server, tmp_path, monkeypatch):
    (tmp_path / "hashes").write_text(
        f"pcgrl/zelda/turtle/1 {server.digest}\npcgrl/zelda/turtle/2 {'0' * 64}\npcgrl/zelda/missing/1 0"
    )
    monkeypatch.setattr(sources, "PCGRL_HASHES", tmp_path / "hashes")
    monkeypatch.setenv("WHYRL_PCGRL_URL", server.url)
    monkeypatch.setenv("WHYRL_CACHE", str(tmp_path / "cache"))
    assert [whyrl.load("pcgrl/zelda/turtle/1").name for _ in range(2)] == ["pcgrl/zelda/turtle/1"] * 2
    assert server.asked == ["/zelda/turtle/model_1.pkl"]
    with pytest.raises(WhyrlError, match="SHA-256"):
        whyrl.load("pcgrl/zelda/turtle/2")
    with pytest.raises(WhyrlError, match=r"Fetch http.*/zelda/missing/model_1.pkl"):
        whyrl.load("pcgrl/zelda/missing/1")
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_the_hashes_are_the_published_ones(shared):
    published = [line.split() for line in (shared / "pcgrl/models/published.sha256").read_text().splitlines()]
    names = [file.replace("models", "pcgrl").replace("model_", "").removesuffix(".pkl") for _, file in published]
    assert sources.PCGRL_HASHES.read_text().splitlines() == [
        f"{n} sha256:{d}" for n, (d, _) in zip(names, published, strict=True)
    ]


def test_hugging_face(server, tmp_path, monkeypatch):
    import huggingface_hub

    local = functools.partial(huggingface_hub.hf_hub_download, endpoint=server.url, cache_dir=tmp_path, token=False)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", local)
    assert whyrl.load("hf://someone/agents@v2/levels/zelda.bin").sensors[""].view.representation == "turtle"
    assert "/someone/agents/resolve/v2/levels/zelda.bin" in server.asked
    for address, asked in (
        ("hf://models/someone/agents/a.bin", "/someone/agents/resolve/main/a.bin"),
        ("hf://datasets/someone/agents/a.bin", "/datasets/someone/agents/resolve/main/a.bin"),
        ("hf://someone/agents@refs/pr/3/a.bin", "/someone/agents/resolve/refs%2Fpr%2F3/a.bin"),
        ("hf://someone/agents@my%2Frun/a.bin", "/someone/agents/resolve/my%2Frun/a.bin"),
    ):
        whyrl.load(address)
        assert asked in server.asked
    with pytest.raises(WhyrlError, match="limit of 2,048 MiB"):
        whyrl.load("hf://someone/agents/huge.bin")
    with pytest.raises(WhyrlError, match="Cannot download"):
        whyrl.load("hf://someone/agents/missing.bin")
    with pytest.raises(WhyrlError, match=r"Cannot read .*statistics\.pkl"):  # It came, and is no VecNormalize.
        whyrl.load(nn.Linear(2, 2), normalization="hf://someone/agents/statistics.pkl")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf_8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_bytes((ROOT / "src/whyrl/agents/zelda.safetensors").read_bytes())
    assert whyrl.load(path).fingerprint == whyrl.load("zelda").fingerprint


def test_a_newer_agent_file_asks_for_an_upgrade(tmp_path):
    save_file({"w": torch.ones(1)}, tmp_path / "a", {"format": "whyrl-agent", "format_version": json.dumps(2)})
    with pytest.raises(WhyrlError, match="Upgrade"):
        whyrl.load(tmp_path / "a")
