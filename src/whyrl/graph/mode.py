"""The state of PyTorch that graphs are recorded and run in, whatever the caller's is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch


@contextmanager
def plain_float32(device: str = "cpu") -> Iterator[None]:
    """No inference mode, which hides operations, and no other precision, which changes winners.

    Precision is one setting for the whole process, so enter this before starting threads, and again in each.
    """
    kind = device.partition(":")[0]
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.is_autocast_enabled(kind):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        for backend, name, exact in _precision_switches(kind):
            if (own := getattr(backend, name)) not in (exact, "none"):
                stack.callback(setattr, backend, name, own)
                setattr(backend, name, exact)
        stack.enter_context(torch.no_grad())
        yield


class _Products:
    """The one switch for matrix products on all devices, as an attribute like the others."""

    precision = property(
        lambda _: torch.get_float32_matmul_precision(), lambda _, value: torch.set_float32_matmul_precision(value)
    )


@cache
def _precision_switches(kind: str) -> list[tuple[Any, str, Any]]:
    """Each switch that allows TF32 or bfloat16 products, with the value that forbids them."""
    backends: Any = torch.backends
    if not hasattr(backends.cudnn, "conv"):  # Before PyTorch 2.9.
        return [(_Products(), "precision", "highest"), (backends.cudnn, "allow_tf32", False)]
    on_gpu = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    on_cpu = backends.mkldnn.matmul, backends.mkldnn.conv
    return [(backend, "fp32_precision", "ieee") for backend in (on_gpu if kind == "cuda" else on_cpu)]
