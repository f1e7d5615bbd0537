"""The network of a controllable generator."""

from torch import Tensor, nn


class Generator(nn.Module):
    """Residual 3x3 convolutions that score every tile in every cell, so that one network takes any size.

    It returns logits in row, column, tile order, and a critic's value.
    """

    def __init__(self, channels: int, tiles: int, width: int, layers: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, width, 1)
        self.conv = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(layers))
        self.actor = nn.Conv2d(width, tiles, 1)
        self.critic = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(observations).relu()
        for layer in self.conv:
            x = x + layer(x).relu()
        return self.actor(x).permute(0, 2, 3, 1).flatten(1), self.critic(x.mean((2, 3)))
