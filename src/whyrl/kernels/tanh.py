"""PyTorch's tanh takes two thirds of a small policy's time on the CPU. This one is as accurate."""

import numpy as np
import torch
from torch import Tensor

from whyrl.kernels.jit import kernel

F = np.float32
FEWEST = 2**12  # Numbers that are worth the call.


def tanh(x: Tensor) -> Tensor:
    if x.numel() < FEWEST or not x.is_cpu or x.requires_grad or x.dtype != torch.float32:
        return torch.tanh(x)
    out = x.clamp(-9, 9)  # Further out, float32 holds just -1 or 1.
    _in_place(out.as_strided((out.numel(),), (1,)).numpy())
    return out


@kernel
def _in_place(x: np.ndarray) -> None:
    """Lambert's continued fraction gives tanh(x / 2) = p / q, and the rule for a double angle does the rest."""
    for i in range(len(x)):
        half = x[i] * F(0.5)
        square = half * half
        p = half * (F(135135) + square * (F(17325) + square * (F(378) + square)))
        q = F(135135) + square * (F(62370) + square * (F(3150) + square * F(28)))
        x[i] = F(2) * p * q / (p * p + q * q)
