"""The state of PyTorch that graphs are recorded and run in, whatever the caller's is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def plain_float32(device: str = "cpu") -> Iterator[None]:
    """No inference mode, which hides operations, and no reduced precision, which changes winners."""
    kind = device.partition(":")[0]
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.is_autocast_enabled(kind):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if kind == "cuda":
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        stack.enter_context(torch.no_grad())
        yield
