"""Where each number in a running network came from.

Every element of every operation's output has an id, and every piece of memory a table of the ids
that it holds. Views, in-place writes and any way of moving data about then need no special cases.
"""

from bisect import bisect_right

import torch
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.graph.ops import Constant, Gather, Input, Op

MOST_NUMBERS = 2**28  # In one pass. An Atari network has about 70,000.


class Ledger:
    def __init__(self, examples: dict[str, Tensor]) -> None:
        self._device = next(iter(examples.values())).device
        self._ops: list[Op] = []
        self._firsts = [1]  # Each operation's first id. Id 0 is a constant zero.
        self._tables: dict[int, tuple[Tensor, Tensor]] = {}  # Holding the tensor keeps its address taken.
        self.inputs: dict[str, Op] = {name: Input((), tuple(x.shape[1:])) for name, x in examples.items()}
        for name, op in self.inputs.items():
            self.write(examples[name], self.new(op))

    def follows(self, value: object) -> bool:
        """Whether `value` is a tensor that depends on the input."""
        return isinstance(value, Tensor) and value.numel() > 0 and _address(value) in self._tables

    def new(self, op: Op) -> Tensor:
        """The ids of a new operation, in its shape."""
        if self._firsts[-1] + op.size > MOST_NUMBERS:
            raise WhyrlError(
                f"For one state, the network works out over {MOST_NUMBERS:,} numbers, which is more than whyrl can "
                "follow. Give it smaller states, or shrink them before they reach it."
            )
        self._ops.append(op)
        self._firsts.append(self._firsts[-1] + op.size)
        return torch.arange(*self._firsts[-2:], device=self._device).view(op.shape)

    def ids(self, tensor: Tensor) -> Tensor:
        if self.follows(tensor):
            return _view(self._tables[_address(tensor)][1], tensor)
        if not tensor.any():
            return torch.zeros_like(tensor, dtype=torch.int64)
        return self.new(Constant(self._ops[:1], tuple(tensor.shape), tensor.clone()))

    def keep(self, tensor: Tensor) -> None:
        """Start following a constant's memory, which is about to be written to."""
        if not self.follows(tensor):
            whole = tensor.as_strided((_capacity(tensor),), (1,), 0)
            self._tables[_address(tensor)] = tensor, self.ids(whole)

    def write(self, tensor: Tensor, ids: Tensor) -> None:
        if not self.follows(tensor):
            table = torch.zeros(_capacity(tensor), dtype=torch.int64, device=self._device)
            self._tables[_address(tensor)] = tensor, table
        _view(self._tables[_address(tensor)][1], tensor).copy_(ids.reshape(tensor.shape).clone())

    def locate(self, ids: Tensor) -> tuple[Op, Tensor] | None:
        """The one operation that all of `ids` belong to, and their places in it."""
        number = bisect_right(self._firsts, int(ids.min())) - 1
        if number < 0 or int(ids.max()) >= self._firsts[number + 1]:
            return None
        return self._ops[number], ids - self._firsts[number]

    def rearranged(self, ids: Tensor) -> tuple[Op, Tensor] | None:
        """As `locate`, provided that no number occurs twice."""
        found = self.locate(ids)
        return found if found and torch.bincount(found[1].flatten()).max() == 1 else None

    def read(self, ids: Tensor) -> Op:
        """An operation whose output is `ids`."""
        shape, flat = tuple(ids.shape), ids.flatten().contiguous()
        found = self.locate(flat)
        if found and torch.equal(found[1], torch.arange(found[0].size, device=self._device)):
            return found[0] if found[0].shape == shape else Gather([found[0]], shape, None)
        owners = torch.bucketize(flat, torch.tensor(self._firsts, device=self._device), right=True) - 1
        sources: list[Op] = []
        index = torch.empty_like(flat)
        for number in torch.bincount(owners[owners >= 0]).nonzero()[:, 0].tolist() or [0]:
            mine = owners == number
            index[mine] = flat[mine] - self._firsts[number] + sum(source.size for source in sources)
            sources.append(self._ops[number])
        index[owners < 0] = sum(source.size for source in sources)
        return Gather(sources, shape, index)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _capacity(tensor: Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def _view(table: Tensor, like: Tensor) -> Tensor:
    return table.as_strided(like.shape, like.stride(), like.storage_offset())
