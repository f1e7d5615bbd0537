"""PyTorch's tanh takes two thirds of a small policy's time on the CPU. This one is as accurate, for finite numbers."""

import numpy as np
import torch
from torch import Tensor

from whyrl.kernels.jit import kernel

F = np.float32


def tanh(x: Tensor) -> Tensor:
    out = torch.empty(x.shape)
    _tanh(x.contiguous().numpy().reshape(-1), out.numpy().reshape(-1))
    return out


@kernel
def _tanh(x: np.ndarray, out: np.ndarray) -> None:
    """Lambert's continued fraction gives tanh(x / 2) = p / q, and the rule for a double angle does the rest."""
    for i in range(len(x)):
        half = min(max(x[i], F(-9)), F(9)) * F(0.5)  # Further out, float32 holds just -1 or 1.
        square = half * half
        p = half * (F(135135) + square * (F(17325) + square * (F(378) + square)))
        q = F(135135) + square * (F(62370) + square * (F(3150) + square * F(28)))
        out[i] = F(2) * p * q / (p * p + q * q)
