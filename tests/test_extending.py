"""A new method, loader or sensor is one piece of code and one entry in a table."""

from dataclasses import dataclass

import numpy as np
import torch
from networks import close, states
from torch import nn

import whyrl
from whyrl import sensors
from whyrl.loaders import formats
from whyrl.methods import table


def readings(query):
    return query.maps(lambda sense: sense.to_map(sense.x.numpy()))


@dataclass(frozen=True)
class Degrees(sensors.Features):
    kind = "degrees"

    def encode(self, raw):
        return np.radians(super().encode(raw))


def read_matrix(path, options):
    weight = torch.tensor(np.loadtxt(path, np.float32))
    layer = nn.Linear(*weight.T.shape, bias=False)
    layer.weight.data = weight
    return whyrl.Agent(layer, {"": Degrees((weight.shape[1],))})


def test_all_three_work_with_everything_else(monkeypatch, tmp_path):
    monkeypatch.setitem(table.METHODS, "readings", table.Method("readings", readings, "What it is told."))
    monkeypatch.setitem(sensors.KINDS, "degrees", Degrees)
    monkeypatch.setattr(
        formats, "FORMATS", [*formats.FORMATS, formats.Format("matrix", read_matrix, start=b"# matrix")]
    )
    (tmp_path / "agent.txt").write_text("# matrix\n1 0 2\n0 3 0\n")
    agent, x = whyrl.load(tmp_path / "agent.txt"), states(9, (3,)) * 180

    close(agent.predict(x), np.radians(x) @ [[1, 0], [0, 3], [2, 0]])
    whyrl.save([whyrl.explain(agent, x, "readings"), whyrl.explain(agent, x, action=0)], tmp_path / "run.npz")
    own, shapley = whyrl.load_explanations(tmp_path / "run.npz")
    close(own.maps, np.radians(x))
    close(shapley.maps, np.radians(x - x.mean(0)) * [0.5, -1.5, 1])
    whyrl.save([own, shapley], tmp_path / "run.html")
    assert "What it is told." in (tmp_path / "run.html").read_text()
    assert whyrl.evaluate(agent, "readings", "selectivity", states=x, workers=1).rows[0]["n"] == 9
