"""Each exporter's files give what onnxruntime gives, or the library that they came from."""

import pickle
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from networks import Custom, close, states
from stable_baselines3 import DQN, PPO, SAC, TD3
from torch import nn
from worlds import Noise, box

import whyrl
from whyrl import WhyrlError

TORQUES = spaces.Box(np.float32([-2, 0]), np.float32([2, 0.01]))
PIXELS = spaces.Box(0, 255, (3, 36, 36), np.uint8)


def exported(folder, module, example, **options):
    path = folder / "agent.onnx"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), example, path, dynamo=False, **{"opset_version": 17, **options})
    return path


def runtime(path, **inputs):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, settings)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def explained(agent, given):
    """By LRP, which must account for the whole of each action's output."""
    result = whyrl.explain(agent, given, "z+")
    assert any(maps.any() for maps in result.maps_by_sensor.values())
    return result


@pytest.mark.parametrize(
    ("algorithm", "observed", "acted"),
    [
        (PPO, box(5), spaces.Discrete(3)),
        (PPO, box(5), TORQUES),
        (PPO, box(5), spaces.MultiDiscrete([3, 2])),
        (PPO, box(5), spaces.MultiBinary(3)),
        (PPO, PIXELS, spaces.Discrete(3)),
        (PPO, spaces.Discrete(6), spaces.Discrete(3)),
        (PPO, spaces.Dict({"goal": box(2), "arm": box(3)}), spaces.Discrete(3)),
        (DQN, box(5), spaces.Discrete(3)),
        (SAC, box(5), TORQUES),
        (TD3, box(5), TORQUES),
    ],
)
def test_stable_baselines_documented_export(tmp_path, algorithm, observed, acted):
    env, is_dict = Noise(observed, acted), isinstance(observed, spaces.Dict)
    kind = "MultiInput" if is_dict else "Cnn" if observed is PIXELS else "Mlp"
    model = algorithm(f"{kind}Policy", env, seed=0, **({} if algorithm is PPO else {"buffer_size": 1}))
    for parameter in model.policy.parameters():
        parameter.data += torch.randn_like(parameter) / 20
    example = model.policy.obs_to_tensor(observed.sample())[0]
    module = Custom(lambda self, x: self.policy(x, deterministic=True), policy=model.policy)
    path = exported(tmp_path, module, (example, {}), input_names=list(example) if is_dict else ["input"])
    agent = whyrl.load(path, env=env)
    episode = whyrl.record(agent, steps=10, greedy=True)
    close(episode.actions, model.predict(episode.observations, deterministic=True)[0])
    method = "shapley" if isinstance(observed, spaces.Discrete) else "z+"
    close(whyrl.explain(agent, episode, method).outputs, whyrl.load(model).predict(episode))


class Unity(nn.Module):
    """The inputs, outputs and layers that ML-Agents exports."""

    def __init__(self):
        super().__init__()
        self.body, self.lstm = nn.Linear(5, 8), nn.LSTM(8, 4, batch_first=True)
        self.mean, self.branches = nn.Linear(4, 2), nn.ModuleList([nn.Linear(4, 3), nn.Linear(4, 2)])
        self.memory_size = nn.Parameter(torch.tensor([8.0]), requires_grad=False)

    def forward(self, rays, speed, masks, memory):
        x = self.body(torch.cat([(rays / 2 - 1).clamp(-5, 5), speed], 1))
        x, memory = self.lstm((x * x.sigmoid()).reshape(-1, 1, 8), (memory[:, :, :4], memory[:, :, 4:]))
        x, allowed = x.reshape(-1, 4), (masks[:, :3], masks[:, 3:])
        chances = [(f(x) * m - 1e8 * (-1.0 * m + 1.0)).softmax(-1) for f, m in zip(self.branches, allowed, strict=True)]
        mean = self.mean(x)
        return (
            self.memory_size,
            (mean + torch.randn_like(mean) * (mean * 0).exp()).clamp(-3, 3) / 3,
            torch.cat([torch.multinomial(each, 1) for each in chances], 1),
            mean.clamp(-3, 3) / 3,
            torch.cat([each.argmax(1, keepdim=True) for each in chances], 1),
            torch.cat(memory, -1),
        )


@pytest.mark.parametrize("prefix", ["deterministic", "in older releases, no such"])
def test_unity(tmp_path, rng, prefix):
    shapes = {"obs_0": (1, 3), "obs_1": (1, 2), "action_masks": (1, 5), "recurrent_in": (1, 1, 8)}
    kinds = ["continuous_actions", "discrete_actions"]
    names = ["memory_size", *kinds, *(f"{prefix}_{kind}" for kind in kinds), "recurrent_out"]
    axes = {name: {0: "batch"} for name in shapes}
    example = tuple(map(torch.ones, shapes.values()))
    path = exported(
        tmp_path, Unity(), example, opset_version=9, input_names=list(shapes), output_names=names, dynamic_axes=axes
    )
    seen, masks = {"obs_0": states(8, (3,)) * 9, "obs_1": states(8, (2,))}, np.ones((8, 5), "f4")
    masks[range(8), rng.integers(5, size=8)] = 0
    steps, memory = [], np.zeros((1, 1, 8), "f4")
    for t in range(8):
        now = {name: batch[t : t + 1] for name, batch in (seen | {"action_masks": masks}).items()}
        steps.append(runtime(path, **now, recurrent_in=memory))
        memory = steps[-1]["recurrent_out"]
    for outputs, kind, given in (("actions", kinds[0], None), ("logits", kinds[1], masks)):
        result = explained(whyrl.load(path, outputs=outputs), whyrl.Episode(seen, masks=given))
        close(result.actions, np.concatenate([step[f"{prefix}_{kind}"] for step in steps]))
    with pytest.raises(WhyrlError, match=r"both continuous and discrete.*--outputs actions"):
        whyrl.load(path)


def test_real_exports(shared, tmp_path):
    godot, x = shared / "agents/godot/CrossTheRoad.onnx", states(8, (78,))
    expected = runtime(godot, obs=x, state_ins=np.zeros(8, "f4"))["output"]
    close(explained(godot, x).outputs, expected)
    assert list(explained(godot, {"obs": x}).maps) == ["obs"]
    close(whyrl.load(godot, outputs="logits").predict(x), torch.tensor(expected).softmax(1))

    unity, x = shared / "agents/unity/MazeExplorer.onnx", states(8, (3, 21, 21)).round()
    model = onnx.load(unity)
    model.graph.output.add().name = next(node.output[0] for node in model.graph.node if node.op_type == "Softmax")
    *_, expected = runtime(model.SerializeToString(), obs_0=x, action_masks=np.ones((8, 5), "f4")).values()
    close(explained(unity, x).outputs, expected)
    close(whyrl.load(unity).predict(x.transpose(0, 2, 3, 1)), expected)


def test_gradients_are_those_of_the_module_that_was_exported(tmp_path):
    module = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ELU(), nn.MaxPool2d(2), nn.Flatten())
    module, x = module.append(nn.Linear(27, 4)), states(3, (2, 8, 8))
    path = exported(tmp_path, module, (torch.tensor(x[:1]),))
    copied = pickle.loads(pickle.dumps(whyrl.load(path)))  # As a worker gets it.
    close(whyrl.explain(copied, x, "gradient").maps, whyrl.explain(module, x, "gradient").maps)


@pytest.mark.parametrize(
    ("forward", "batch", "message"),
    [
        (lambda self, x: (self.f(x), self.f(-x)), 1, "nothing says which holds the action"),
        (lambda self, x: self.f(x) * torch.rand_like(self.f(x)), 1, "random numbers"),
        (lambda self, x: self.f(x), 4, "batch of one"),
        (lambda self, x: self.f(x).argmax(1) * 2 - 1, 1, "goes on computing after it has chosen"),
        (lambda self, x: torch.stack([self.f(x), self.f(-x)], 1).argmax(2), 1, "several choices at once"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, forward, batch, message):
    with pytest.raises(WhyrlError, match=message):
        whyrl.load(exported(tmp_path, Custom(forward, f=nn.Linear(3, 2)), (torch.ones(batch, 3),)))


@pytest.mark.parametrize(
    ("scores", "chooses"),
    [
        (lambda self, x: self.f(x).softmax(1) + self.f(-x).softmax(1), True),
        (lambda self, x: self.f(x).sigmoid(), True),
        (lambda self, x: self.f((x * 4).round()), False),
        (lambda self, x: self.f(x * x.argmax(1, keepdim=True)), False),
    ],
    ids=["two voters", "no softmax", "rounds its input", "argmax of its input"],
)
def test_the_graph_is_cut_only_at_the_scores(tmp_path, scores, chooses):
    module, x = Custom(scores, f=nn.Linear(3, 4)), states(5, (3,))
    whole = Custom(lambda self, x: self.scores(x).argmax(1), scores=module) if chooses else module
    close(whyrl.load(exported(tmp_path, whole, (torch.ones(1, 3),))).predict(x), module(torch.tensor(x)).detach())


def test_limits_hold_before_any_weights_are_read(tmp_path):
    path = exported(tmp_path, nn.Linear(3, 2), (torch.ones(1, 3),))
    large, long = onnx.load(path), onnx.load(path)
    large.graph.initializer[0].dims[0] = 2**29
    long.graph.node.extend([long.graph.node[0]] * 5000)
    for model, message in ((large, "limit of 2,048 MiB"), (long, "limit of 5,000")):
        onnx.save(model, path)
        with pytest.raises(WhyrlError, match=message):
            whyrl.load(path)


def test_weights_in_a_second_file(tmp_path):
    module, x = nn.Linear(3, 2), np.ones((1, 3), "f4")
    path = exported(tmp_path, module, (torch.tensor(x),))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="agent.onnx.data", size_threshold=0)
    close(whyrl.load(path).predict(x), module(torch.tensor(x)).detach())
    (tmp_path / "agent.onnx.data").unlink()
    with pytest.raises(WhyrlError, match="weights are in another file"):
        whyrl.load(path)


def test_names_in_a_file_never_become_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, name = nn.Linear(3, 2), "x=open('ran','w')"
    path = exported(tmp_path, module, (torch.ones(1, 3),), input_names=[name], output_names=[f"y{name}"])
    close(whyrl.load(path).predict(np.ones((1, 3))), module(torch.ones(1, 3)).detach())
    assert not (tmp_path / "ran").exists()
