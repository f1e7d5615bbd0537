"""Audits of agents whose needs are known."""

import csv
import json
import threading

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.evaluation import sweep
from whyrl.evaluation.audit.findings import Findings


class Quiz(gymnasium.Env):
    """Ten questions. Feature 2 leaks each answer, feature 0 is constant, and the rest are noise."""

    observation_space, action_space = spaces.Box(-9, 9, (4,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.asked = 0
        return self.ask(), {}

    def step(self, action):
        reward, self.asked = float(action == self.answer), self.asked + 1
        return self.ask(), reward, self.asked == 10, False, {}

    def ask(self):
        self.answer = self.np_random.integers(2)
        return self.show(self.np_random.normal(size=4).astype(np.float32))

    def show(self, state):
        state[[0, 2]] = 5, self.answer
        return state


class Cue(Quiz):
    """A corner of a noisy grey picture turns bright, or dark, for answer 1. Channels are last."""

    observation_space = spaces.Box(0, 255, (36, 40, 3), np.uint8)

    def __init__(self, shade):
        self.shade = shade

    def show(self, _):
        picture = self.np_random.integers(120, 136, (36, 40, 3), np.uint8)
        picture[:4, -4:] = self.shade if self.answer else 128
        return picture


class ReadsCorner(nn.Module):
    def forward(self, x):
        cue = (x[:, :4, -4:].mean((1, 2, 3)) - 0.5).abs() + 0.1 * (x.mean((1, 2, 3)) - 0.5)
        return torch.stack([0.2 - cue, cue - 0.2], 1)


class Labelled(Quiz):
    observation_space = spaces.Dict({"noise": spaces.Box(-9, 9, (4,)), "codes": spaces.MultiDiscrete([3, 2])})

    def show(self, state):
        return {"noise": state, "codes": np.array([self.np_random.integers(3), self.answer])}


class ReadsCode(nn.Module):
    def forward(self, x):
        return x["codes"][:, 3:] + 0.01 * x["noise"][:, :2]


def cheat(weights=(0.2, 0.01, 2, 0)):
    layer = nn.Linear(4, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[0.0] * 4, weights]), torch.tensor([2.0, 0])
    return whyrl.load(layer, env=Quiz, outputs="q")


def verdicts(report):
    return {row["part"]: row["verdict"] for row in report.rows[1:]}


def test_it_finds_a_leak_and_clears_the_features_beside_it(tmp_path):
    agent = cheat()
    report = whyrl.audit(agent, episodes=12, seed=4)
    assert [row["part"] for row in report.rows] == ["nothing", *(f"feature {n}" for n in range(4))]
    assert [*verdicts(report).values()] == ["ignores", "ignores", "needs", "ignores"]
    nothing, _, _, leak, _ = report.rows
    assert nothing["score"] == np.mean([whyrl.record(agent, seed=seed).rewards.sum() for seed in range(4, 16)])
    assert 3.5 < leak["low"] < leak["score"] < leak["high"] < 7.5
    assert (nothing["actions_changed"], leak["actions_changed"]) == (0, pytest.approx(0.5, abs=0.12))
    assert str(report).startswith("It needs “feature 2”")
    report.save(tmp_path / "audit.json")
    assert json.loads((tmp_path / "audit.json").read_text())["rows"] == report.rows


@pytest.mark.parametrize("shade", [255, 0])
def test_it_finds_a_corner_cue_bright_or_dark(shade):
    agent = whyrl.load(ReadsCorner(), env=lambda: Cue(shade), outputs="q", scale=1 / 255, layout="channels-last")
    found = verdicts(whyrl.audit(agent, episodes=6, workers=1))
    assert found.pop("top right") == "needs"
    assert [*found.values()] == ["ignores"] * 15


def test_given_regions_and_their_names_stay_text(tmp_path):
    agent = whyrl.load(ReadsCorner(), env=Cue(0), outputs="q", scale=1 / 255, layout="channels-last")
    report = whyrl.audit(agent, episodes=6, parts={"=cue<b>": np.s_[:4, -4:], "rest": np.s_[4:]})
    assert verdicts(report) == {"=cue<b>": "needs", "rest": "ignores"}
    report.save(tmp_path / "audit.csv")
    report.save(tmp_path / "audit.html")
    with (tmp_path / "audit.csv").open() as file:
        assert [row["part"] for row in csv.DictReader(file)] == ["nothing", "'=cue<b>", "rest"]
    assert "cue<b>" not in (tmp_path / "audit.html").read_text()


def test_entries_of_a_dict_and_codes_are_hidden_whole():
    found = verdicts(whyrl.audit(whyrl.load(ReadsCode(), env=Labelled, outputs="q"), episodes=6))
    assert [part for part, verdict in found.items() if verdict != "ignores"] == ["codes: feature 1"]
    assert len(found) == 6


def test_several_agents_share_seeds_and_a_killed_audit_goes_on(tmp_path, monkeypatch):
    agents, work, calls = [cheat(), cheat((0.4, 1, 0, 0))], sweep.work, []

    def dying(*task):
        calls.append(task)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return work(*task)

    def run():
        return whyrl.audit(agents, episodes=6, parts=["feature 2"], cache=tmp_path)

    monkeypatch.setattr(sweep, "work", dying)
    with pytest.raises(KeyboardInterrupt):
        run()
    report = run()
    assert len(calls) == 2 * 3 + 1
    assert [row["verdict"] for row in report.rows] == ["", "needs", "", "ignores"]
    assert "not clearly better than random" in [*report.sentences.values()][1][-1]


def test_a_slow_agent_gets_fewer_games_by_default(monkeypatch):
    monkeypatch.setattr("whyrl.evaluation.audit.auditing.process_time", iter([0, 200]).__next__)
    assert whyrl.audit(cheat(), workers=1).rows[0]["episodes"] == 13


def test_chance_is_seldom_taken_for_a_need(rng):
    def games(mean):
        return {"scores": rng.normal(mean, 30, 8), "lengths": np.full(8, 100), "changed": np.full(8, 20)}

    def verdict(mean):
        return Findings("agent", "game", 100, {"nothing": games(100), "x": games(mean)}, games(0), {}).rows[1][
            "verdict"
        ]

    assert np.mean([verdict(100) == "needs" for _ in range(200)]) < 0.03
    assert not {verdict(70) for _ in range(100)} & {"ignores", "can do without"}


def test_what_cannot_be_audited_is_refused(zelda):
    locked = Quiz()
    locked.lock = threading.Lock()
    assert whyrl.audit(cheat(), env=locked, episodes=1).rows[0]["low"] is None
    for agent, options, message in [
        (cheat(), {"env": locked, "workers": 2}, "cannot be sent to workers"),
        (cheat(), {"parts": ["feature 9"]}, "Did you mean"),
        (cheat(), {"parts": {"nothing": [0]}}, "name of its own"),
        (cheat(), {"episodes": 0}, "from 1"),
        ([cheat()] * 3, {"episodes": 100_000}, "1,500,000 games"),
        (zelda, {}, "designs levels"),
    ]:
        with pytest.raises(WhyrlError, match=message):
            whyrl.audit(agent, **options)


def test_the_command_hides_a_kind_of_object(command, tmp_path):
    code, said = command("audit", "enduro", "--part", "car", "--steps", 150, "--episodes", 1, "-o", "cars.json")
    assert code == 0, said
    nothing, cars = json.loads((tmp_path / "cars.json").read_text())["rows"]
    assert (nothing["actions_changed"], cars["part"]) == (0, "car")
    assert cars["actions_changed"] > 0.1
    assert "not a region" in command("audit", "enduro", "--part", "corner=0-8")[1]
