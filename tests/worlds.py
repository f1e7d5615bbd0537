"""Small environments, and an agent for every kind of sensor and action."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from networks import Custom
from torch import nn

import whyrl


class Noise(gymnasium.Env):
    """Shows random observations, whatever is done, and keeps the actions that it was given."""

    def __init__(self, observations, actions, length=12):
        self.observation_space, self.action_space, self.length, self.given = observations, actions, length, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.given.append(action)
        self.time += 1
        return self.observation_space.sample(), float(np.sum(action)), self.time == self.length, False, {}


class Masked(Noise):
    def action_masks(self):
        return (np.arange(self.action_space.n) + self.time) % 3 > 0


def box(*shape, dtype=np.float32):
    return spaces.Box(0, 1, shape, dtype) if dtype == np.float32 else spaces.Box(0, 5, shape, dtype)


def convolution(channels):
    return nn.Sequential(nn.Conv2d(channels, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.ReLU(), nn.Flatten())


def dense(inputs):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 48), nn.Tanh())


def channels_last(network):
    return nn.Sequential(Custom(lambda _, x: x.permute(0, 3, 1, 2)), network)


def both(self, x):
    return torch.cat([self.eye(x["image"])[:, :40], self.body(x["joints"])[:, :8]], 1)


class Remembers(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.body, self.cell, self.head = dense(5), nn.LSTMCell(48, 48), head

    def forward(self, x, state):
        state = self.cell(self.body(x), state)
        return self.head(state[0]), state


# An observation space, a trunk with 48 outputs, and the shape of a map.
SENSORS = {
    "features": (box(5), lambda: dense(5), (5,)),
    "codes": (spaces.MultiDiscrete([3, 4]), lambda: dense(7), (7,)),
    "table": (box(4, 3), lambda: dense(12), (4, 3)),
    "grid": (box(7, 8, 3, dtype=np.uint8), lambda: channels_last(convolution(3)), (7, 8)),
    "image": (box(2, 7, 8), lambda: convolution(2), (7, 8)),
    "channels last": (box(7, 8, 2), lambda: channels_last(convolution(2)), (7, 8)),
    "dict": (
        spaces.Dict({"image": box(2, 7, 8), "joints": box(3)}),
        lambda: Custom(both, eye=convolution(2), body=dense(3)),
        {"image": (7, 8), "joints": (3,)},
    ),
    "memory": (box(5), None, (5,)),
}
# An action space, a head, and what it returns.
ACTIONS = {
    "q": (spaces.Discrete(4), lambda: nn.Linear(48, 4), "q"),
    "masked": (spaces.Discrete(4), lambda: nn.Linear(48, 4), "logits"),
    "multi-discrete": (spaces.MultiDiscrete([3, 2]), lambda: nn.Linear(48, 5), "logits"),
    "continuous": (spaces.Box(-1, 1, (2,)), lambda: nn.Sequential(nn.Linear(48, 2), nn.Tanh()), "actions"),
}


def network_for(sensor, action):
    head = ACTIONS[action][1]()
    network = Remembers(head) if sensor == "memory" else nn.Sequential(SENSORS[sensor][1](), head)
    for parameter in network.parameters():
        parameter.data *= 2  # So that the input matters more than the biases.
    return network


def played(sensor, action, steps=16):
    """A network, its agent, and an episode."""
    network, (actions, _, outputs) = network_for(sensor, action), ACTIONS[action]
    env = (Masked if action == "masked" else Noise)(SENSORS[sensor][0], actions)
    agent = whyrl.load(network, env=env, outputs=outputs)
    return network, agent, whyrl.record(agent, steps=steps, greedy=True)


def run_by_hand(network, sensor, episode, requires_grad=False):
    """The network's outputs for each step, and the tensors that it was given."""
    inputs = {name: torch.tensor(batch).float() for name, batch in episode.states.items()}
    if sensor == "codes":
        inputs[""] = torch.cat([torch.eye(n)[inputs[""][:, i].long()] for i, n in enumerate((3, 4))], 1)
    for x in inputs.values():
        x.requires_grad_(requires_grad)
    if sensor != "memory":
        return network(inputs.get("", inputs)), inputs
    rows, state = [], None
    for x, ended in zip(inputs[""], episode.ends, strict=True):
        row, state = network(x[None], state)
        state = None if ended else tuple(part.detach() for part in state)
        rows.append(row)
    return torch.cat(rows), inputs
