"""A network class for a bare state dict. whyrl needs no changes to it.

    whyrl explain WEIGHTS.pth --model examples/own_network.py:Net --env ALE/Enduro-v5 --steps 1000 -o enduro.mp4

This one fits the dueling Enduro agent that github.com/XinJingHao/DRL-Pytorch publishes.
"""

from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, actions: int = 9) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            nn.Conv2d(4, 32, 8, stride=4),
            nn.ReLU(),
            nn.Conv2d(32, 64, 4, stride=2),
            nn.ReLU(),
            nn.Conv2d(64, 64, 3),
            nn.ReLU(),
        )
        self.fc = nn.Linear(3136, 200)
        self.A = nn.Linear(200, actions)
        self.V = nn.Linear(200, 1)

    def forward(self, frames: Tensor) -> Tensor:
        hidden = self.fc(self.conv(frames / 255).flatten(1)).relu()
        advantage = self.A(hidden)
        return self.V(hidden) + advantage - advantage.mean(1, keepdim=True)
