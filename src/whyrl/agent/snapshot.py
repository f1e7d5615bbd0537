"""Our own copy of the user's module, so that theirs is never touched."""

import copy

import torch
from torch import Tensor, nn

from whyrl.core.errors import WhyrlError
from whyrl.graph.mode import plain_float32


@plain_float32()
def snapshot(module: nn.Module, *, check: bool = True) -> nn.Module:
    """In float32 and evaluation mode. With `check`, its weights must be usable."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # From torch.compile.
    if check:
        _check_weights(module)
    cached = (value for part in module.modules() for value in vars(part).values() if isinstance(value, Tensor))
    try:  # Tensors left over from a training step cannot be copied as they are.
        own = copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in cached})
    except Exception as error:
        raise WhyrlError(f"Cannot copy {type(module).__name__} ({error}). Pass only the network itself.") from error
    return settled(own, check=False)


@plain_float32()
def settled(module: nn.Module, *, check: bool = True) -> nn.Module:
    """`snapshot` without the copy, for a module that is ours already."""
    if check:
        _check_weights(module)
    for parameter in module.parameters():
        parameter.requires_grad, parameter.grad = False, None
    module.eval()
    return module.to("cpu", torch.float32)


def _check_weights(module: nn.Module) -> None:
    parameters = dict(module.named_parameters())
    for name, tensor in (parameters | dict(module.named_buffers())).items():
        if nn.parameter.is_lazy(tensor):
            raise WhyrlError(f"The weights {name!r} do not exist yet: the layer is lazy, and has never been run.")
        broken = ~tensor.isfinite() if name in parameters else tensor.isnan()  # A buffer may hold a mask of -inf.
        if broken.any():
            raise WhyrlError(
                f"The weights {name!r} hold NaN or infinity: training diverged. Use an earlier checkpoint."
            )
