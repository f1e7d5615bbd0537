"""Modules with recurrent layers, however they pass their state."""

import gymnasium
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from networks import close, states
from PIL import Image
from torch import nn
from worlds import SENSORS, played

import whyrl
from whyrl import WhyrlError

X = states(9, (5,), low=-1)


class Sequenced(nn.Module):
    """Takes its state beside the observation, and starts from one that it has learnt."""

    def __init__(self, kind, **settings):
        super().__init__()
        self.rnn, self.head = kind(5, 6, batch_first=True, **settings), nn.Linear(6, 3)
        self.first = nn.Parameter(torch.randn(self.rnn.num_layers, 1, 6))

    def forward(self, x, state=None):
        if state is None:
            state = (self.first, -self.first) if isinstance(self.rnn, nn.LSTM) else self.first
        y, state = self.rnn(x.view(len(x), 1, -1), state)
        return self.head(y[:, 0]), state

    def step(self, x, state):
        return self(x, state)


class Paired(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.actor, self.critic = nn.GRUCell(5, 3), nn.Linear(3, 3), nn.Linear(3, 1)

    def forward(self, inputs, train=True):
        x, h = inputs
        h = self.cell(x, h)
        return self.critic(h), self.actor(h), h

    def step(self, x, state):
        return self((x, state))[1:]


class InADict(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.LSTM(5, 4, 2, batch_first=True), nn.Linear(4, 3)

    def forward(self, x, state=None):
        state = state and tuple(state[key].transpose(0, 1) for key in ("hidden", "cell"))
        y, (h, c) = self.rnn(x[:, None], state)
        return self.head(y[:, -1]), {"hidden": h.transpose(0, 1), "cell": c.transpose(0, 1)}

    step = forward


class InAnAttribute(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head, self.state = nn.LSTMCell(5, 4), nn.Linear(4, 3), None

    def forward(self, x):
        self.state = self.cell(x, self.state)
        return self.head(self.state[0])

    def step(self, x, state):
        self.state = state
        return self(x), self.state


MODULES = {
    "lstm": lambda: Sequenced(nn.LSTM, num_layers=2),
    "gru": lambda: Sequenced(nn.GRU, bias=False),
    "rnn": lambda: Sequenced(nn.RNN, nonlinearity="relu"),
    "paired": Paired,
    "in a dict": InADict,
    "in an attribute": InAnAttribute,
}


@pytest.mark.parametrize("name", MODULES)
def test_outputs_equal_the_modules_own_and_lrp_accounts_for_them(name):
    module, ends = MODULES[name](), np.arange(9) == 4
    agent, rows, state = whyrl.load(module, outputs="q"), [], None
    for x, ended in zip(torch.tensor(X), ends, strict=True):
        row, state = module.step(x[None], state)
        rows.append(row[0].detach())
        state = None if ended else state
    episode = whyrl.Episode(X, ends=ends)
    close(agent.predict(episode), np.stack(rows), 1e-5)
    for method in ("z+", "epsilon"):
        result = whyrl.explain(agent, episode, method)
        assert result.maps.any()
        close(result.maps.sum(1) + result.unassigned, np.stack(rows).max(1), 1e-3)


def test_states_alone_or_cut_from_a_log_are_refused():
    agent = whyrl.load(InADict())
    with pytest.raises(WhyrlError, match="has a memory"):
        agent.predict(X)
    with pytest.raises(WhyrlError, match=r"result\[a:b\]"):
        agent.predict(whyrl.Episode(X)[3:])


def test_another_agents_memories_are_not_taken_for_its_own():
    (_, first, episode), (_, second, _) = played("memory", "q"), played("memory", "q")
    assert (episode.memories[1:12].any(1).all(), episode.memories[12].any()) == (True, False)
    close(first.predict(episode[5:]), first.predict(episode)[5:])
    close(second.predict(episode), second.predict(whyrl.Episode(episode.observations, ends=episode.ends)))


def test_a_layer_that_runs_over_a_stack_of_frames_has_no_memory():
    class OverTheStack(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = nn.GRU(5, 4, batch_first=True), nn.Linear(4, 3)

        def forward(self, x):
            return self.head(self.rnn(x)[0][:, -1])

    module, x = OverTheStack(), states(3, (4, 5))
    result = whyrl.explain(module, x, "epsilon")
    close(result.outputs, module(torch.tensor(x)).detach())
    assert result.from_memory is None


def test_a_gate_gets_no_relevance_and_memory_gets_its_share():
    module = Paired()
    weights = module.cell.weight_ih.data
    weights[6:, 0] = 0  # Feature 0 works only the gates.
    agent = whyrl.load(module, outputs="q")
    maps, result = whyrl.explain(agent, whyrl.Episode(X), "epsilon").maps, whyrl.explain(agent, whyrl.Episode(X))
    assert (maps[:, 0].any(), maps[:, 1:].all()) == (False, True)
    assert 0 < result.from_memory.min() <= result.from_memory.max() < 1
    module.cell.weight_hh.data[:], module.cell.bias_ih.data[3:6] = 0, -30  # It keeps nothing.
    assert whyrl.explain(whyrl.load(module, outputs="q"), whyrl.Episode(X)).from_memory.max() < 1e-4


class BabyA3C(nn.Module):
    def __init__(self):
        super().__init__()
        for n in range(4):
            setattr(self, f"conv{n + 1}", nn.Conv2d(32 if n else 1, 32, 3, 2, 1))
        self.gru, self.critic_linear, self.actor_linear = nn.GRUCell(800, 256), nn.Linear(256, 1), nn.Linear(256, 6)

    def forward(self, inputs):
        x, h = inputs
        for conv in (self.conv1, self.conv2, self.conv3, self.conv4):
            x = F.elu(conv(x))
        h = self.gru(x.view(-1, 800), h)
        return self.critic_linear(h), self.actor_linear(h), h


def stretched(screen):
    grey = screen[35:195].mean(2)
    grey = ((grey - grey.min()) * 255 / max(np.ptp(grey), 1) + 0.5).astype(np.uint8)
    return np.asarray(Image.fromarray(grey).resize((80, 80), Image.Resampling.BILINEAR), np.float32)[None] / 255


def test_a_real_recurrent_agent_plays_and_is_explained(shared):
    def env():
        game = gymnasium.make("ale_py:ALE/SpaceInvaders-v5", frameskip=(2, 5), repeat_action_probability=0)
        return gymnasium.wrappers.TransformObservation(game, stretched, gymnasium.spaces.Box(0, 1, (1, 80, 80)))

    agent = whyrl.load(shared / "agents/baby-a3c/model.80.tar", model=BabyA3C(), outputs="logits", env=env)
    episode = whyrl.record(agent, steps=500)
    result = whyrl.explain(agent, episode[200:220])
    assert (episode.rewards.sum() > 40, result.method, result.maps.shape) == (True, "argmax", (20, 80, 80))
    close(result.maps.sum((1, 2)) + result.unassigned, result.outputs[range(20), result.actions], 1e-3)
    assert result.maps.sum() > 0.2 * result.outputs[range(20), result.actions].sum()


@pytest.mark.parametrize("sensor", ["features", "image"])
def test_the_share_of_memory_equals_a_plain_loop(sensor):
    class Agent(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.cell, self.head = SENSORS[sensor][1](), nn.GRUCell(48, 6), nn.Linear(6, 3)

        def forward(self, x, state):
            state = self.cell(self.body(x), state)
            return self.head(state), state

    module, x = Agent().requires_grad_(False), torch.rand(6, *SENSORS[sensor][0].shape)
    result = whyrl.explain(module, whyrl.Episode(x), "argmax", action=1)
    scores = torch.stack([module(x, torch.tensor(memory).expand(6, -1))[0] for memory in result.episode.memories], 1)
    lead = scores[..., 1] - scores.mean(2)  # By input, and by memory.
    both, neither, only_input, only_memory = lead.diag(), lead.diag().mean(), lead.mean(1), lead.mean(0)
    of_input, of_memory = (abs(both - neither + sign * (only_input - only_memory)) for sign in (1, -1))
    close(result.from_memory, of_memory / (of_input + of_memory), 1e-3)
