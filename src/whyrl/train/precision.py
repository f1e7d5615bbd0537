"""bfloat16 for a network's trunk, where the hardware has it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    # Builds for Apple's chips have no oneDNN.
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[torch.dtype]:
    """Yields the type that inputs should have."""
    half = _has_bfloat16(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=half):
        yield torch.bfloat16 if half else torch.float32


@contextmanager
def fixed_weights() -> Iterator[None]:
    """No gradients, and weights are cast only once: autocast keeps its casts until its outermost block ends."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        yield
