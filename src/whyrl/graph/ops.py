"""The operations that every network is reduced to.

An operation describes one state: `shape` has no batch axis. Called on tensors that have one, it
treats each state alone, so no result can depend on what else is in the batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import torch
import torch.nn.functional as F
from torch import Tensor

from whyrl.graph.cells import Window, cells, to_cells
from whyrl.graph.sparse import SPARSE_FROM, SparseConv, SparseDense

LARGEST_SPELT_OUT = 2**18  # Weights of a grouped or dilated convolution, with its zeros.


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
    def window(self) -> Window:
        raise NotImplementedError

    @property
    def suits_kernels(self) -> bool:
        """Whether `kernel` is of a size to work with."""
        return True

    @property
    def after_relu(self) -> bool:
        """None of its inputs is negative, and many are zero."""
        return isinstance(self.inputs[0], Activation) and self.inputs[0].slope == 0

    @property
    def sparse(self) -> SparseConv | SparseDense | None:
        """The same layer for the CPU's kernels, if they can ever be quicker."""
        raise NotImplementedError

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def __call__(self, *xs: Tensor) -> Tensor:
        (x,) = xs
        plain = x.is_cpu and x.dtype == self.weight.dtype == torch.float32 and not x.requires_grad
        y = self.sparse(x.numpy()) if plain and self.sparse else None
        return self.apply(x, self.weight, self.bias) if y is None else torch.from_numpy(y)


@dataclass(eq=False, repr=False)
class Conv(Layer):
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]  # Left, right, top and bottom.
    dilation: tuple[int, int]
    groups: int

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

    @cached_property
    def window(self) -> Window:
        (height, width), (left, _, top, _) = self.kernel.shape[1:3], self.padding
        return Window(height, width, *self.stride, top, left)

    @cached_property
    def suits_kernels(self) -> bool:
        growth = self.groups * prod(self.dilation)
        return growth == 1 or growth * self.weight.numel() <= LARGEST_SPELT_OUT

    @cached_property
    def sparse(self) -> SparseConv | None:
        first = isinstance(self.inputs[0], Input)
        if self.groups * prod(self.dilation) > 1 or not (first or self.after_relu):
            return None
        return SparseConv(self.kernel, self.bias, self.window, cells(self.shape), first)

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        left, right, top, bottom = self.padding
        if (left, top) != (right, bottom):
            x, left, top = F.pad(x, self.padding), 0, 0
        return F.conv2d(x, weight, bias, self.stride, (top, left), self.dilation, self.groups)


@dataclass(eq=False, repr=False)
class Dense(Layer):
    """Reads an image in row, column, channel order."""

    @property
    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), *cells(self.inputs[0].shape))

    @cached_property
    def window(self) -> Window:
        rows, columns, _ = cells(self.inputs[0].shape)
        return Window(rows, columns, rows, columns)

    @cached_property
    def sparse(self) -> SparseDense | None:
        return SparseDense(self.weight, self.bias) if self.weight.numel() >= SPARSE_FROM else None

    def apply(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.linear(x if x.ndim == 2 else to_cells(x).flatten(1), weight, bias)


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
        total = xs[0] if self.factors[0] == 1 else xs[0] * self.factors[0]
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
