"""The operations that every network is reduced to.

An operation describes one state: `shape` has no batch axis. Called on tensors that have one, it
treats each state alone, so no result can depend on what else is in the batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph.cells import cells, flat_cells, to_cells
from whyrl.kernels.layers import add_product, convolve
from whyrl.kernels.vectors import LANES, aligned

SPARSE_FROM = 2**17  # Weights in a dense layer.
SMALL_CALL = 2**22  # Products in a convolution. Below this, PyTorch spends half its time laying the weights out.
LARGEST_SPELT_OUT = 2**18  # Weights of a grouped or dilated convolution, with its zeros.


class Window(NamedTuple):
    """Which places of its input one place of an output reads."""

    height: int = 1
    width: int = 1
    sy: int = 1  # The stride.
    sx: int = 1
    top: int = 0  # The padding.
    left: int = 0


@dataclass(eq=False, repr=False)
class Op:
    inputs: Sequence["Op"]
    shape: tuple[int, ...]

    @cached_property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def carriers(self) -> Sequence["Op"]:
        """The inputs that relevance can go to."""
        return self.inputs

    def __call__(self, *xs: Tensor) -> Tensor:
        raise NotImplementedError


class Input(Op):
    pass


@dataclass(eq=False, repr=False)
class Constant(Op):
    """Takes an input of the network only to learn the batch size."""

    value: Tensor

    def __call__(self, *xs: Tensor) -> Tensor:
        return self.value.expand(len(xs[0]), *self.shape)


@dataclass(eq=False, repr=False)
class Gather(Op):
    """Any slice, transpose, broadcast, padding or concatenation.

    `index` points into the flattened inputs laid end to end, and one past them for a zero. It is
    None for a plain reshape.
    """

    index: Tensor | None

    @cached_property
    def run(self) -> slice | None:
        """Where `index` only counts up, as for a concatenation or one gate of an LSTM, a slice does the same."""
        if self.index is None or self.index[-1] == sum(source.size for source in self.inputs):
            return None
        return slice(int(self.index[0]), int(self.index[-1]) + 1) if (self.index.diff() == 1).all() else None

    def __call__(self, *xs: Tensor) -> Tensor:
        n = len(xs[0])
        if self.index is None:
            return xs[0].reshape(n, *self.shape)
        if self.run:
            flat = xs[0].reshape(n, -1) if len(xs) == 1 else torch.cat([x.reshape(n, -1) for x in xs], 1)
            return flat[:, self.run].reshape(n, *self.shape)
        flat = torch.cat([*(x.reshape(n, -1) for x in xs), xs[0].new_zeros(n, 1)], 1)
        return flat.index_select(1, self.index).view(n, *self.shape)


@dataclass(eq=False, repr=False)
class Layer(Op):
    """A convolution or a dense layer, which is a convolution over its whole input."""

    weight: Tensor
    bias: Tensor

    def __post_init__(self) -> None:
        layout = torch.channels_last if self.weight.ndim == 4 else torch.contiguous_format
        self.weight, self.bias = self.weight.detach().contiguous(memory_format=layout), self.bias.detach()

    @property
    def kernel(self) -> Tensor:
        """The weights as `(out, row, column, channel)`."""
        raise NotImplementedError

    @property
    def geometry(self) -> tuple[tuple[int, int], tuple[int, int, int, int]]:
        """The stride, and the padding to the left, right, top and bottom."""
        return (1, 1), (0, 0, 0, 0)

    @property
    def suits_kernels(self) -> bool:
        """Whether `kernel` is of a size to work with."""
        return True

    @property
    def after_relu(self) -> bool:
        """None of its inputs is negative, and many are zero."""
        return isinstance(self.inputs[0], Activation) and self.inputs[0].slope == 0

    @cached_property
    def by_input(self) -> np.ndarray:
        """A row of weights for each input in the kernel, for `add_rows`."""
        return aligned(self.kernel.flatten(1).T)

    @cached_property
    def biases(self) -> np.ndarray:
        return self.bias.numpy()

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def __call__(self, *xs: Tensor) -> Tensor:
        return self.apply(xs[0], self.weight, self.bias)


@dataclass(eq=False, repr=False)
class Conv(Layer):
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]
    dilation: tuple[int, int]
    groups: int

    @property
    def geometry(self) -> tuple[tuple[int, int], tuple[int, int, int, int]]:
        return self.stride, self.padding

    @property
    def suits_kernels(self) -> bool:
        growth = self.groups * prod(self.dilation)
        return growth == 1 or growth * self.weight.numel() <= LARGEST_SPELT_OUT

    @cached_property
    def kernel(self) -> Tensor:
        """Groups and dilation are spelt out as zeros."""
        (out, channels, h, w), (dy, dx) = self.weight.shape, self.dilation
        full = self.weight.new_zeros(out, dy * (h - 1) + 1, dx * (w - 1) + 1, channels * self.groups)
        for rows, weight, first in zip(
            full.chunk(self.groups), self.weight.chunk(self.groups), range(0, full.shape[3], channels), strict=True
        ):
            rows[:, ::dy, ::dx, first : first + channels] = weight.permute(0, 2, 3, 1)
        return full

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        left, right, top, bottom = self.padding
        if (left, top) != (right, bottom):
            x, left, top = F.pad(x, self.padding), 0, 0
        return F.conv2d(x, weight, bias, self.stride, (top, left), self.dilation, self.groups)

    @cached_property
    def window(self) -> Window:
        (height, width), (left, _, top, _) = self.kernel.shape[1:3], self.padding
        return Window(height, width, self.stride[0], self.stride[1], top, left)

    @cached_property
    def _most_for_kernel(self) -> int:
        """The largest batch on which our kernel beats PyTorch. It takes whole lanes, and gains from a ReLU's zeros."""
        if not self.after_relu or self.shape[0] % (2 * LANES) or self.groups * prod(self.dilation) > 1:
            return 0
        return SMALL_CALL // (self.size * self.weight[0].numel())

    def __call__(self, *xs: Tensor) -> Tensor:
        (x,) = xs
        if x.shape[0] > self._most_for_kernel or not x.is_cpu or x.requires_grad:
            return self.apply(x, self.weight, self.bias)
        inputs = np.ascontiguousarray(x.numpy().transpose(0, 2, 3, 1))
        out = np.empty((len(inputs), *cells(self.shape)), np.float32)
        convolve(inputs, self.by_input, self.biases, tuple(self.window), out)
        return torch.from_numpy(out.transpose(0, 3, 1, 2))


@dataclass(eq=False, repr=False)
class Dense(Layer):
    """Reads an image in row, column, channel order."""

    @property
    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), *cells(self.inputs[0].shape))

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.linear(x if x.ndim == 2 else to_cells(x).flatten(1), weight, bias)

    def __call__(self, *xs: Tensor) -> Tensor:
        (x,) = xs
        if self.weight.numel() < SPARSE_FROM or not x.is_cpu or x.requires_grad:
            return self.apply(x, self.weight, self.bias)
        inputs = flat_cells(x.numpy())
        if len(inputs) > 8 and np.count_nonzero(inputs[-1]) > inputs.shape[1] / 3:  # A matrix product is then quicker.
            return self.apply(x, self.weight, self.bias)
        out = np.zeros((len(inputs), self.by_input.shape[1]), np.float32)
        add_product(inputs, self.by_input, out)
        return torch.from_numpy(out[:, : self.size] + self.biases)


@dataclass(eq=False, repr=False)
class Affine(Op):
    """`x * scale + shift`: a constant factor, a normalisation or BatchNorm."""

    scale: Tensor
    shift: Tensor

    def __call__(self, *xs: Tensor) -> Tensor:
        return torch.addcmul(self.shift, xs[0], self.scale)


@dataclass(eq=False, repr=False)
class Sum(Op):
    factors: Sequence[float]

    def __call__(self, *xs: Tensor) -> Tensor:
        total = xs[0] * self.factors[0]
        for x, factor in zip(xs[1:], self.factors[1:], strict=True):
            total = total.add(x, alpha=factor)
        return total


class Gated(Op):
    """A signal times a gate, as in an LSTM or a GRU."""

    @property
    def carriers(self) -> Sequence[Op]:
        return self.inputs[:1]

    def __call__(self, *xs: Tensor) -> Tensor:
        return xs[0] * xs[1]


@dataclass(eq=False, repr=False)
class Function(Op):
    """An operation that PyTorch computes for us. Its class says which LRP rule applies."""

    name: str
    function: Callable[..., Tensor]

    def __call__(self, *xs: Tensor) -> Tensor:
        return self.function(*xs)


@dataclass(eq=False, repr=False)
class Activation(Function):
    slope: float | None = field(default=None)  # Below zero, for ReLU (0) and LeakyReLU.


class Average(Function):
    """Average pooling."""


class Total(Average):
    """A mean or sum over the last axis."""


@dataclass(eq=False, repr=False)
class MaxPool(Function):
    window: Window | None = field(default=None)  # None if it is adaptive or dilated.


class Norm(Function):
    """LayerNorm or GroupNorm."""


class Softmax(Function):
    """Over the last axis. Has a rule only at the head of a network."""


class Opaque(Function):
    """Anything else. It runs and has a gradient, but no LRP rule."""


class Pointwise(Opaque):
    """It leaves each number in its place, such as a sigmoid or a product."""


@dataclass(eq=False, repr=False)
class Dueling(Op):
    """Eq. 10 of Huber et al. on a value `(atoms,)` and advantages `(actions * atoms,)`."""

    centred: bool

    def parts(self, value: Tensor, advantage: Tensor) -> tuple[Tensor, Tensor]:
        """The two summands, as `(N, 1, atoms)` and `(N, actions, atoms)`."""
        advantage = advantage.view(value.shape[0], -1, value.shape[1])
        return value.unsqueeze(1), advantage - advantage.mean(1, keepdim=True) if self.centred else advantage

    def __call__(self, *xs: Tensor) -> Tensor:
        return torch.add(*self.parts(*xs)).view(-1, *self.shape)


@dataclass(eq=False, repr=False)
class Expectation(Op):
    """Q from a distribution `(actions, atoms)`. The second input is the logits behind it."""

    support: Tensor

    @property
    def carriers(self) -> Sequence[Op]:
        return self.inputs[1:]

    def __call__(self, *xs: Tensor) -> Tensor:
        return (xs[0] * self.support).sum(2)
