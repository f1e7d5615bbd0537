"""PyTorch's recurrent layers, spelt out in operations that have LRP rules."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

State = list[Tensor]  # The hidden state and, for an LSTM, the cell's. Each is `(layers, 1, size)`.


def can_be_spelt_out(module: nn.Module) -> bool:
    if type(module) in (nn.LSTM, nn.GRU, nn.RNN):
        return not module.bidirectional and not module.proj_size
    return type(module) in (nn.LSTMCell, nn.GRUCell, nn.RNNCell)


class Recurrent:
    """The `forward` of an LSTM, GRU or RNN, or of one of their cells, for a batch of one.

    It notes the state that it first `received` and the one that it last `left`. It can be told what to `start_from`.
    """

    def __init__(self, layer: Any) -> None:
        self.layer, self.is_cell = layer, isinstance(layer, nn.RNNCellBase)
        self.depth, self.size = getattr(layer, "num_layers", 1), layer.hidden_size
        self.tensors = 2 if isinstance(layer, nn.LSTM | nn.LSTMCell) else 1
        self.forget()

    def forget(self) -> None:
        self.received: State | None = None
        self.left: State | None = None
        self.start_from: State | None = None

    def __call__(self, x: Tensor, hx: Any = None) -> Any:
        if hx is None:  # Zeros made from the input, so that a gate on them is still read as a gate.
            state = [(x.flatten()[:1] * 0).expand(self.depth, 1, self.size)] * self.tensors
        else:
            state = [part.reshape(self.depth, 1, self.size) for part in ([hx] if self.tensors == 1 else hx)]
        if self.received is None:
            self.received, state = state, self.start_from or state
        steps = x.reshape(-1, 1, x.shape[-1])
        batch = x.shape[0 if self.is_cell or self.layer.batch_first else 1] if x.ndim == 3 - self.is_cell else 1
        if batch != 1:
            raise ValueError(f"its recurrent layer gets a batch of {batch} for one state")
        outputs = []
        for step in steps:
            state = self.advance(step, state)
            outputs.append(state[0][-1])
        self.left = state
        shape = (*x.shape[:-1], self.size) if self.is_cell else (self.depth, *[1] * (x.ndim - 2), self.size)
        returned = state[0].view(shape) if self.tensors == 1 else tuple(part.view(shape) for part in state)
        return returned if self.is_cell else (torch.stack(outputs).view(*x.shape[:-1], self.size), returned)

    def advance(self, x: Tensor, state: State) -> State:
        """One step, from an input `(1, features)`."""
        layers = []
        for depth in range(self.depth):
            layers.append(self._step(depth, x, *(part[depth] for part in state)))
            x = layers[-1][0]
        return [torch.stack(parts) for parts in zip(*layers, strict=True)]

    def _step(self, depth: int, x: Tensor, h: Tensor, c: Tensor | None = None) -> State:
        suffix = "" if self.is_cell else f"_l{depth}"
        w, u = (getattr(self.layer, f"weight_{name}{suffix}") for name in ("ih", "hh"))
        b, d = (getattr(self.layer, f"bias_{n}{suffix}") if self.layer.bias else w[:, 0] * 0 for n in ("ih", "hh"))

        def both(rows: slice) -> Tensor:
            return F.linear(torch.cat([x, h], 1), torch.cat([w[rows], u[rows]], 1), b[rows] + d[rows])

        if c is not None:
            admit, keep, news, show = both(slice(None)).chunk(4, 1)
            c = keep.sigmoid() * c + admit.sigmoid() * news.tanh()
            return [show.sigmoid() * c.tanh(), c]
        if isinstance(self.layer, nn.GRU | nn.GRUCell):
            (recall, keep), last = both(slice(2 * self.size)).chunk(2, 1), slice(2 * self.size, None)
            news = (F.linear(x, w[last], b[last]) + recall.sigmoid() * F.linear(h, u[last], d[last])).tanh()
            keep = keep.sigmoid()
            return [(1 - keep) * news + keep * h]
        return [getattr(torch, self.layer.nonlinearity)(both(slice(None)))]
