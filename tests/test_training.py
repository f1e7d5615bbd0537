"""Each trainer learns a toy task in seconds, exports what it learnt, and resumes."""

import shutil
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
import torch
from conftest import ROOT
from networks import brief_of, close

import whyrl
from whyrl.cli import train as command
from whyrl.loaders import agent_file
from whyrl.train import dqn, run
from whyrl.train.precision import mixed_precision
from whyrl.train.replay import Replay

TINY = {"envs": 4, "rollout": 8, "batch": 16, "hidden": 4, "rules": {"size": (3, 3)}, "games": 2}


class Lights(gymnasium.Env):
    """Action k earns a point while half k of the screen is lit."""

    observation_space = gymnasium.spaces.Box(0, 255, (1, 36, 36), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = self.np_random.integers(2)
        return screen(self.lit), {}

    def step(self, action):
        return screen(self.lit), float(action == self.lit), True, False, {}


def screen(lit):
    return np.repeat(255 * (np.arange(2) == lit), 18 * 36).reshape(1, 36, 36).astype(np.uint8)


def test_dqn_learns_and_exports():
    settings = dqn.Settings(
        steps=1536, envs=8, round_steps=128, warm_up=128, buffer=1024, run=4, drawn=2, fitted=1, batch=32
    )
    trainer = dqn.Trainer(Lights, settings, "cpu")
    list(trainer.rounds())
    tensors, architecture = trainer.export()
    agent = agent_file.build(tensors, {"architecture": architecture, "environment": "pong", "preprocessing": {}})
    x = np.stack([screen(0), screen(1)])
    assert agent.predict(x).argmax(1).tolist() == [0, 1]
    assert agent.predict(x).max(1) == pytest.approx([1, 1], abs=0.2)
    close(agent.predict(x), trainer.network(torch.tensor(x)).detach(), 0.03)


def test_returns_by_hand():
    q, settings = torch.tensor([[[1.0, 0], [2, 4], [8, 0]]]), dqn.Settings(gamma=0.5, trace=0.5, gap=0.5)
    given = torch.zeros(1, 3, dtype=torch.int64), torch.ones(1, 3)
    assert dqn.lambda_returns(q, *given, torch.tensor([[False] * 3]), settings)[0].tolist() == [
        [1 + (4 + 5) / 4, 5 - 1]
    ]
    assert dqn.lambda_returns(q, *given, torch.tensor([[True, False, False]]), settings)[0][0, 0] == 1


def test_replay_rebuilds_the_stacks_that_were_seen(rng):
    replay, seen, stack = Replay(16, 1, (3, 1, 1)), {}, None
    for t in range(40):
        stack = np.full(3, t) if t % 7 == 0 else np.append(stack[1:], t)
        seen[t] = stack.tolist()
        replay.add(stack.reshape(1, 3, 1, 1), t % 7, 0, 0, False)
    t, e = replay.runs(50, 4, rng)
    for found in replay.states(t.ravel(), e.ravel()).reshape(-1, 3).tolist():
        assert found == seen[found[-1]]
    assert (np.diff(replay.frames[t, e, 0, 0].astype(int)) == 1).all()


@pytest.mark.parametrize("representation", ["narrow", "turtle", "wide"])
def test_ppo_learns_a_designers_own_criteria(tmp_path, representation):
    rules = {"size": (2, 3), "criteria": {"path-length": (3, None)}}
    scores = [
        run.train(
            f"binary-{representation}",
            tmp_path / "a.safetensors",
            rules=rules,
            games=300,
            steps=steps,
            envs=64,
            rollout=8,
            batch=128,
            hidden=32,
            learning_rate=0.004,
            entropy=0.01,
        )
        for steps in (1, 20_000)
    ]
    assert scores[1]["success"] > scores[0]["success"] + 0.15
    agent = whyrl.load(tmp_path / "a.safetensors")
    assert (agent.metadata["score"], brief_of(agent).criteria) == (scores[1], rules["criteria"])
    assert "--criterion path-length=3+ --size 2x3" in agent.metadata["command"]


def test_ppo_exports_the_network_that_it_trained():
    trainer, description = run._set_up("zelda-turtle", {}, {"envs": 4, "hidden": 16}, "cpu")
    tensors, architecture = trainer.export()
    agent, seen = agent_file.build(tensors, {**description, "architecture": architecture}), trainer.env.reset()
    close(
        agent.scores(seen),
        trainer.network.action_net(trainer.network.features_extractor(torch.tensor(seen))).detach(),
        0.03,
    )


def test_training_is_seeded_and_resumes(tmp_path, monkeypatch, capsys):
    paths = [tmp_path / f"{name}.safetensors" for name in "abc"]
    for path in paths[:2]:
        run.train("zelda-turtle", path, steps=64, **TINY)
    first, second = (whyrl.load(path).network.state_dict() for path in paths[:2])
    assert all(torch.equal(first[name], second[name]) for name in first)

    shutil.copy(ROOT / "tests/data/training-v1.checkpoint", f"{paths[2]}.checkpoint")
    with pytest.raises(whyrl.WhyrlError, match="other settings"):
        run.train("zelda-turtle", paths[2], steps=128, seed=1, **TINY)
    run.train("zelda-turtle", paths[2], steps=128, **TINY)
    assert "Going on from step 64." in capsys.readouterr().out
    assert (whyrl.load(paths[2]).metadata["steps"], sorted(tmp_path.iterdir())) == (128, paths)


def test_an_interrupted_atari_run_keeps_its_progress(tmp_path, monkeypatch):
    settings = {
        "steps": 256,
        "envs": 1,
        "round_steps": 64,
        "warm_up": 64,
        "buffer": 256,
        "run": 4,
        "drawn": 1,
        "fitted": 0.5,
        "batch": 8,
    }
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    fit, steps = dqn.Trainer._fit, []

    def dying(self, rng):
        steps.append(self.step)
        if len(steps) == 3:
            raise KeyboardInterrupt
        fit(self, rng)

    monkeypatch.setattr(dqn.Trainer, "_fit", dying)
    with pytest.raises(KeyboardInterrupt):
        run.train("SpaceInvadersNoFrameskip-v4", tmp_path / "a.safetensors", games=1, **settings)
    score = run.train("space_invaders", tmp_path / "a.safetensors", games=1, **settings)
    assert steps == [64, 128, 192, 192, 256]
    assert whyrl.record(tmp_path / "a.safetensors", seed=1_000_000, frames=False).rewards.sum() == score["mean"]


def test_a_resumed_run_stores_the_steps_that_were_trained(tmp_path):
    path = tmp_path / "a.safetensors"
    shutil.copy(ROOT / "tests/data/training-v1.checkpoint", f"{path}.checkpoint")
    run.train("zelda-turtle", path, steps=32, **TINY)
    assert " --steps 64 " in whyrl.load(path).metadata["command"]


def test_an_interrupted_generator_goes_on_and_keeps_its_command(tmp_path, monkeypatch, capsys):
    path, settings = tmp_path / "a.safetensors", {"steps": 50, "width": 4, "layers": 1, "games": 1}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run.scores, "measure", Mock(side_effect=KeyboardInterrupt))
        run.train("binary-controllable", path, **settings)
    run.train("binary-controllable", path, **settings)
    assert "Going on from step" in capsys.readouterr().out
    assert whyrl.load(path).metadata["command"].startswith("whyrl train binary-controllable --steps 50 --set width=4")


def test_training_needs_no_onednn(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    with mixed_precision(torch.device("cpu")) as dtype:
        assert dtype == torch.float32


def test_the_command_names_the_agent_after_the_game_and_replaces_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = {"steps": 1, "games": 1, "settings": ["width=4"]}
    command.train("binary-controllable", **quick)
    assert whyrl.load("binary-controllable.safetensors").metadata["score"]["episodes"] == 1
    with pytest.raises(whyrl.WhyrlError, match="exists already"):
        command.train("binary-controllable", **quick)


def test_a_size_is_read_as_people_type_it():
    assert {command._size(text) for text in ("7x11", " 7 X 11 ", "7\u00d711", "7, 11")} == {(7, 11)}
    with pytest.raises(whyrl.WhyrlError, match="as in 7x11"):
        command._size("7x11x2")
