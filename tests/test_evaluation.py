"""Each metric on a network whose true map is known, and sweeps."""

import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from networks import Duel, close, finished, one_by_one, states
from torch import nn
from worlds import played

import whyrl
from whyrl.evaluation import sanity, sweep
from whyrl.evaluation.metrics import Trial
from whyrl.evaluation.similarity import Likeness, selectivity
from whyrl.evaluation.statistics import summarise
from whyrl.papers import atari, pcgrl
from whyrl.papers.damage import KINDS, damage

X = states(12, (1, 12, 14)) + 1


def spotter():
    """Action k is worth the brightness of its own 2x2 patch, and action 0 most."""
    network = nn.Sequential(nn.Flatten(), nn.Linear(168, 3, bias=False))
    network[1].weight.data.zero_()
    for k in range(3):
        network[1].weight.data.view(3, 12, 14)[k, 3 * k + 1 : 3 * k + 3, 5:7] = 9 - 4 * k
    return network


def by_name(report):
    return {(row["method"], row["metric"]): row for row in report.rows}


def test_the_true_map_beats_the_controls_on_every_metric():
    rows = by_name(whyrl.evaluate(spotter(), "integrated-gradients", states=X, workers=1))
    metrics = {metric for _, metric in rows}
    assert len(metrics) == 12
    for metric in metrics - {"time"}:
        true, noise, edges = (rows[method, metric]["mean"] for method in ("integrated-gradients", "random", "edges"))
        if metric.startswith("insertion"):
            assert true > max(noise, edges), metric
        elif metric.startswith(("sanity", "action")):  # Noise is unlike everything, and so cannot be beaten here.
            assert true < edges - 0.05, metric
            assert edges == pytest.approx(1)
            assert metric == "sanity-hog" or abs(noise) < 0.2
        else:
            assert true < min(noise, edges), metric
    assert rows["integrated-gradients", "selectivity"]["mean"] == pytest.approx(4 / 168)
    assert rows["integrated-gradients", "time"]["mean"] > 0


@pytest.mark.parametrize("insert", [True, False])
@pytest.mark.parametrize("first", [nn.Identity(), nn.Tanh()])
def test_curves_equal_a_plain_loop(first, insert):
    convs = {"stride": (2, 1), "padding": (1, 2)}, {}, {}
    network, x = nn.Sequential(first, Duel(convs=convs, shape=(3, 12, 14))), states(1, (3, 12, 14))
    agent = whyrl.load(network)
    trial = Trial(agent, whyrl.Episode(x), "gradient", {}, 0)
    trial.result.maps[:] = np.random.default_rng(0).permutation(168).reshape(12, 14)
    chosen = [trial.result.maps[0] >= 168 - 2 * step for step in range(85)]
    q, action = one_by_one(network, [x[0] * (mask == insert) for mask in chosen]), trial.result.actions[0]
    curves = trial.curves("black", insert=insert)
    close(curves["q"][0], q[:, action] / q[-1 if insert else 0, action])
    close(curves["advantage"][0], q[:, action] - q.mean(1))


def test_ties_fall_at_random_and_flat_maps_are_undefined():
    def corner(agent, states, actions):
        maps = np.zeros_like(states)
        maps[:, 0, -1, -1] = states[:, 0, 0, 0] > 1.5
        return maps

    x = states(200, (1, 12, 14)) + 1
    rows = by_name(whyrl.evaluate(spotter(), corner, ["insertion", "selectivity"], states=x, workers=1))
    assert rows["corner", "insertion-black-q"]["mean"] == pytest.approx(
        0.5, abs=0.06
    )  # In pixel order it would be 0.84.
    row, empty = rows["corner", "selectivity"], int((x[:, 0, 0, 0] <= 1.5).sum())
    assert (row["mean"], row["n"], row["undefined"]) == (pytest.approx(1 / 168), 200 - empty, empty)
    assert summarise([selectivity(np.ones((3, 4, 4)))]) == {
        "mean": None,
        "low": None,
        "high": None,
        "n": 0,
        "undefined": 3,
    }


def test_intervals_are_wider_when_neighbours_are_alike(rng):
    drifting = np.repeat(rng.random(20), 20)
    wide, narrow = (summarise([values]) for values in (drifting, rng.permutation(drifting)))
    assert wide["high"] - wide["low"] > 3 * (narrow["high"] - narrow["low"])


def test_an_inverted_map_counts_as_alike(rng):
    maps = rng.random((2, 12, 14))
    assert {name: values.tolist() for name, values in Likeness(maps)(-3 * maps).items()} == dict.fromkeys(
        ("spearman", "ssim", "hog"), pytest.approx([1, 1])
    )


def test_layers_are_randomised_from_the_top_with_streams_together():
    agent = whyrl.load(Duel())
    before = {name: value.clone() for name, value in agent.network.state_dict().items()}
    changed = [
        {
            name.rpartition(".")[0]
            for name, value in stage.agent.network.state_dict().items()
            if not torch.equal(value, before[name])
        }
        for stage in sanity.randomised(agent.meet(states(1))[0], 1)
    ]
    added = [later - earlier for earlier, later in zip([set(), *changed], changed, strict=False)]
    assert added == [{"value.2", "advantage.2"}, {"value.0", "advantage.0"}, {"convs.2"}, {"convs.1"}, {"convs.0"}]
    assert all(torch.equal(value, before[name]) for name, value in agent.network.state_dict().items())


def test_local_processes_and_a_cluster_give_the_same_numbers(zelda):
    def run(**where):
        return whyrl.evaluate(zelda, ["action-based"], ["insertion", "sanity"], steps=4, episodes=2, **where).rows

    alone = run(workers=1)
    assert run(workers=2) == alone
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        assert run(scheduler=cluster.scheduler_address) == alone


def test_a_killed_sweep_goes_on_and_new_weights_start_afresh(tmp_path, monkeypatch):
    network, work, calls = spotter(), sweep.work, []

    def dying(*task):
        calls.append(task)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return work(*task)

    def run(cache=tmp_path):
        return whyrl.evaluate(network, "gradient", "deletion", states=X, workers=1, cache=cache).rows

    expected = run(None)
    monkeypatch.setattr(sweep, "work", dying)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert (run(), len(calls)) == (expected, 4)
    network[1].weight.data += 1
    assert (run() != expected, len(calls)) == (True, 7)


def test_levels_that_differ_out_of_view_do_not_share_results(zelda, tmp_path):
    def score(keys):
        tiles = np.zeros((1, 30), int)
        tiles[0, 30 - keys :] = 3
        given = {"states": [whyrl.Level("zelda", tiles, (0, 0))], "workers": 1, "cache": tmp_path}
        return whyrl.evaluate(zelda, "reward-based", "selectivity", **given).rows[0]["mean"]

    assert score(1) != score(12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"episodes": 10_000, "steps": 101}, "episodes times steps"),
        ({"episodes": 10_000, "steps": 40}, "over the limit of 8,192 MiB"),
        ({"workers": 1025}, "from 1 to 1,024"),
    ],
)
def test_a_sweep_that_would_not_fit_is_refused(enduro, options, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        whyrl.evaluate(enduro, "gradient", "selectivity", **options)


def test_checkpoints_share_their_states():
    agents = [whyrl.load(nn.Linear(4, 2), env="CartPole-v1") for _ in range(2)]
    report = whyrl.evaluate(agents, "gradient", "selectivity", steps=30, workers=1)
    first, second = (row for row in report.rows if row["method"] == "edges")
    assert (first["agent"], first["mean"]) == ("Linear (1)", second["mean"])


def test_reports_keep_names_as_text(tmp_path):
    agent = replace(whyrl.load(spotter()), name="=1+1<script>")
    report = whyrl.evaluate(agent, "z+", ["selectivity", "deletion"], states=X, workers=1)
    for suffix in ("csv", "json", "html"):
        report.save(tmp_path / f"report.{suffix}")
    header, first, *_ = csv.reader((tmp_path / "report.csv").read_text().splitlines())
    assert header == ["agent", "method", "metric", "mean", "low", "high", "n"]
    assert (first[0], float(first[3])) == ("'=1+1<script>", report.rows[0]["mean"])
    assert json.loads((tmp_path / "report.json").read_text())["rows"] == report.rows
    page = (tmp_path / "report.html").read_text()
    assert ("<script>" in page, "=1+1&lt;script&gt;" in page, page.count("<img")) == (False, True, 4)


def test_each_kind_of_damage_breaks_its_own_criterion(rng):
    crowded, short = finished().tiles, finished().tiles
    crowded[2, 3:6] = 5
    short[:], short[:6, 1], short[0, [0, 2]], short[0, 7:10] = 0, 1, (2, 3), (5, 5, 4)
    cases = damage(np.stack([finished().tiles, crowded, short]), 1, rng)
    assert list(cases.kinds) == list(KINDS)
    for tiles, kind in zip(cases.tiles, cases.kinds, strict=True):
        assert [problem.criterion for problem in whyrl.Level("zelda", tiles).problems()] == [KINDS[kind][2]]


def test_reproduce_atari(tmp_path):
    atari.reproduce(tmp_path, steps=60)
    assert len(list(tmp_path.glob("figure-*.png"))) == 4
    for game in json.loads((tmp_path / "results.json").read_text())["games"].values():
        assert game["how many times as selective as z+ argmax is"]["mean"] > 1
        assert game["worst error of map + unassigned, over mean Q"] < 1e-4


def test_reproduce_pcgrl_agrees_with_gym_pcgrls_figures(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(pcgrl, "EPISODES", 2)
    monkeypatch.setattr("whyrl.evaluation.statistics.RESAMPLES", 20)
    pcgrl.reproduce(tmp_path, shared / "pcgrl/models", each=25)
    maps = json.loads((tmp_path / "results.json").read_text())["matches"]["greedy"]["all"]["maps"]
    for name, predicts, finds in (("action-based", 0.78, 0.43), ("reward-based", 0.74, 0.94), ("always low", 0.5, 0)):
        found = [maps[name][measure]["mean"] for measure in ("predicts the edit", "finds the damage")]
        assert found == pytest.approx([predicts, finds], abs=0.13)
    assert len(list(tmp_path.glob("figure-*.png"))) == 3


def test_shapley_compares_every_part_with_the_whole_episode():
    x = np.repeat(np.float32([[0, 0, 1], [4, 0, 1]]), 50, 0)  # Within either half, nothing varies.
    rows = by_name(whyrl.evaluate(nn.Linear(3, 2), "shapley", "selectivity", states=x, workers=1))
    assert (rows["shapley", "selectivity"]["mean"], rows["shapley", "selectivity"]["n"]) == (pytest.approx(1 / 3), 100)


@pytest.mark.parametrize(
    ("sensor", "action", "methods"),
    [
        ("memory", "continuous", ["shapley", "occlusion"]),
        ("codes", "masked", ["shapley", "occlusion"]),
        ("dict", "multi-discrete", ["objects", "argmax", "z+", "gradient"]),
        ("grid", "q", ["shapley", "argmax", "z+", "contrast", "gradient"]),
    ],
)
def test_the_usual_methods_suit_the_agent_and_deletion_ends_where_insertion_starts(sensor, action, methods):
    _, agent, episode = played(sensor, action)
    report = whyrl.evaluate(agent, None, ["insertion", "deletion", "time"], states=episode, workers=1)
    rows = by_name(report)
    assert list(report.examples[agent.name]) == [*methods, "random", "edges"]
    there, back = (rows["random", name]["curve"] for name in ("insertion-black-advantage", "deletion-advantage"))
    close([there[0], there[-1]], [back[-1], back[0]])
    assert there[-1] != pytest.approx(there[0])
    assert rows["random", "time"]["low"] is None


def test_long_options_stay_out_of_labels_and_apart():
    methods = [("occlusion", {"baseline": X[n], "patch": 4}) for n in range(2)]
    report = whyrl.evaluate(spotter(), methods, "deletion", states=X, workers=1)
    assert list(report.examples["Sequential"])[:2] == [
        "occlusion baseline=… patch=4",
        "occlusion baseline=… patch=4 (2)",
    ]


def test_the_command_takes_logged_states_and_a_latin_1_name(command, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    np.savez(f"{name}.npz", observations=states(9, (4,)))
    torch.save(nn.Linear(4, 2).state_dict(), f"{name}.pt")
    (tmp_path / "net.py").write_text("import torch\ndef Net(): return torch.nn.Linear(4, 2)")
    words = "--model", "net.py:Net", "--states", f"{name}.npz", "--steps", 5, "--metric", "selectivity", "--workers", 1
    for suffix in ("csv", "html"):
        code, said = command("evaluate", f"{name}.pt", *words, "-o", f"{name}.{suffix}")
        assert code == 0, said
    rows = list(csv.reader((tmp_path / f"{name}.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row[1], row[-1]) for row in rows[1:]] == [("occlusion", "5"), ("random", "5"), ("edges", "5")]
