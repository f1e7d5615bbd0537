"""Small networks and levels that many tests use."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from whyrl.levels.level import Level

SHAPE = (3, 13, 11)
FINISHED = """
P..........
##########.
...........
.##########
.K.......B.
.####.####.
D####X####.
"""


def finished(position=(3, 5)):
    level = Level.parse(FINISHED, "zelda")
    level.position = position
    return level


def view_of(holder):
    """How an agent sees levels, or how an episode's were seen."""
    return holder.sensors[""].view


def brief_of(holder):
    return view_of(holder).rules


def states(count=4, shape=SHAPE, low=0.0, seed=0):
    return np.random.default_rng(seed).uniform(low, 1, (count, *shape)).astype(np.float32)


class Custom(nn.Module):
    """A module from a function and its parts."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def usual_head(v, a):
    return v + a - a.mean(1, keepdim=True)


class Duel(nn.Module):
    def __init__(self, head=usual_head, convs=({"stride": 2}, {"padding": 1}, {}), shape=SHAPE, actions=4):
        super().__init__()
        widths = [shape[0], 6, 8, 6]
        self.convs = nn.ModuleList(
            nn.Conv2d(widths[i], widths[i + 1], **{"kernel_size": 3, **c}) for i, c in enumerate(convs)
        )
        features = nn.Sequential(*self.convs)(torch.zeros(shape)).numel()
        self.value = nn.Sequential(nn.Linear(features, 12), nn.ReLU(), nn.Linear(12, 1))
        self.advantage = nn.Sequential(nn.Linear(features, 12), nn.ReLU(), nn.Linear(12, actions))
        self.value[2].bias.data += 0.3
        self.head = head

    def forward(self, x):
        for conv in self.convs:
            x = F.relu(conv(x))
        x = x.flatten(1)
        return self.head(self.value(x), self.advantage(x))


def plain(*middle, actions=4):
    trunk = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU(), *middle, nn.Flatten())
    features = trunk.eval()(torch.zeros(1, *SHAPE)).shape[1]
    return nn.Sequential(*trunk, nn.Linear(features, 16), nn.ReLU(), nn.Linear(16, actions))


def batch_norm(width):
    norm = nn.BatchNorm2d(width)
    for tensor in (norm.weight, norm.bias, norm.running_mean):
        tensor.data.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def residual():
    def block(self, x):
        out = self.b(F.relu(self.a(x)))
        out += x
        return out.relu_()

    return Custom(block, a=nn.Conv2d(6, 6, 3, padding=1), b=nn.Conv2d(6, 6, 3, padding=1))


class Noisy(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.mu, self.sigma = nn.Parameter(torch.randn(outputs, inputs) / 4), nn.Parameter(torch.ones(outputs, inputs))

    def forward(self, x):
        return F.linear(x, self.mu + self.sigma * torch.randn_like(self.mu) if self.training else self.mu)


def distributional(dueling, log=False):
    def forward(self, x):
        h = self.trunk(x).relu()
        logits = self.a(h).view(-1, 4, 5)
        if dueling:
            logits = self.v(h).view(-1, 1, 5) + logits - logits.mean(1, keepdim=True)
        support = torch.linspace(-2, 3, 5)
        return logits.log_softmax(2).exp() @ support if log else (logits.softmax(2) * support).sum(2)

    return Custom(forward, trunk=plain(actions=16), a=nn.Linear(16, 20), v=nn.Linear(16, 5))


def quantiles():
    def forward(self, x):
        h = self.trunk(x).relu()
        a = self.a(h).view(-1, 5, 4)
        return (self.v(h).unsqueeze(2) + a - a.mean(2, keepdim=True)).mean(1)

    return Custom(forward, trunk=plain(actions=16), a=nn.Linear(16, 20), v=nn.Linear(16, 5))


def branches():
    def forward(self, x):
        return self.out(torch.cat([self.a(x).relu().mean((2, 3)), self.b(x[:, :2]).relu().flatten(1)], 1))

    return Custom(forward, a=nn.Conv2d(3, 5, 3), b=nn.Conv2d(2, 2, 11), out=nn.Linear(11, 4))


ZOO = {
    "dueling": Duel,
    "max pool": lambda: plain(nn.MaxPool2d(3, 2, 1), nn.Conv2d(6, 4, 2), nn.ReLU(inplace=True)),
    "average pool": lambda: plain(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(2)),
    "residual": lambda: plain(residual(), residual()),
    "batch norm": lambda: plain(nn.Conv2d(6, 4, 3), batch_norm(4), nn.LeakyReLU(0.1), batch_norm(4)),
    "layer norm": lambda: plain(nn.LayerNorm([6, 11, 9]), nn.Conv2d(6, 4, 3), nn.GroupNorm(2, 4), nn.ELU()),
    "dropout and tanh": lambda: plain(nn.Dropout(), nn.Conv2d(6, 4, 3, padding=1, padding_mode="reflect"), nn.Tanh()),
    "noisy": lambda: nn.Sequential(plain(actions=9), nn.ReLU(), Noisy(9, 4)),
    "c51": lambda: distributional(False, log=True),
    "dueling c51": lambda: distributional(True),
    "dueling quantiles": quantiles,
    "branches": branches,
    "shifted input": lambda: nn.Sequential(Custom(lambda _, x: (x - 0.5) / 0.3), plain()),
    "policy": lambda: nn.Sequential(plain(), nn.Softmax(1)),
    "no convolution": lambda: nn.Sequential(nn.Flatten(), nn.Linear(429, 8), nn.Tanh(), nn.Linear(8, 4)),
    "control flow": lambda: Custom(lambda self, x: self.net(x / 2 if x[0, 0, 0, 0] > 0.3 else x), net=Duel()),
}


def one_by_one(network, x):
    with torch.no_grad():
        return np.concatenate([network.eval()(torch.as_tensor(state)[None]).numpy() for state in x])


def close(found, expected, tolerance=1e-4):
    expected = np.asarray(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max() + 1e-9)
