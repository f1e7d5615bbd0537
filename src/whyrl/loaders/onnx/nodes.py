"""Find the deterministic scores in an ONNX graph that goes on to choose an action, and cut the graph there."""

from collections.abc import Iterator, Sequence
from typing import Any

from whyrl.core.errors import WhyrlError

CHOOSING = ("ArgMax", "Multinomial", "Round")
NOISE = ("RandomNormalLike", "RandomNormal")
SOFTMAX = ("Softmax", "LogSoftmax")
LAYERS = ("Gemm", "MatMul", "Conv", "LSTM", "GRU", "RNN")
# They only move the numbers of their first input.
MOVING = ("Identity", "Cast", "Expand", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather")
MAX_NODES = 5_000  # The converter's time grows with the square of this.


class Nodes:
    def __init__(self, graph: Any) -> None:
        if len(graph.node) > MAX_NODES:
            raise WhyrlError(f"it has {len(graph.node):,} operations, over the limit of {MAX_NODES:,}.")
        self.graph = graph
        self.makers = {name: node for node in graph.node for name in node.output}

    def kind(self, name: str) -> str:
        """The operation that makes this value, or nothing for an input or a weight."""
        return self.makers[name].op_type if name in self.makers else ""

    def first_input(self, name: str) -> str:
        return self.makers[name].input[0]

    def behind(self, names: Sequence[str], stop: Sequence[str] = ()) -> Iterator[str]:
        """These values and all that they are made from, first inputs first, but not through the kinds in `stop`."""
        waiting, seen = list(reversed(names)), {""}
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                yield name
                if name in self.makers and self.kind(name) not in stop:
                    waiting += reversed(self.makers[name].input)

    def choices(self, action: str) -> list[str]:
        """Where each of an action's components is chosen. A choice that feeds a layer is part of the network."""
        found = [name for name in self.behind([action], CHOOSING + LAYERS) if self.kind(name) in CHOOSING]
        if found and set(found) != set(self._sources(action)):
            raise WhyrlError(
                "it goes on computing after it has chosen, so the choice is not its action. Export it with the "
                "scores from which it chooses as its output."
            )
        return found

    def _sources(self, name: str) -> list[str]:
        """The values whose numbers were only moved and joined to make this one."""
        name = self._before(name, MOVING)
        if self.kind(name) != "Concat":
            return [name]
        return [source for part in dict.fromkeys(self.makers[name].input) for source in self._sources(part)]

    def logits(self, choice: str) -> str | None:
        """What the softmax before a choice was given, or the sigmoid before a rounding, if there is one."""
        name = self.first_input(choice)
        if self.kind(name) == "Log":
            name = self.first_input(name)
            if self.kind(name) == "Add" and self.kind(self.makers[name].input[1]) in ("", "Constant"):
                name = self.first_input(name)  # A small number keeps the logarithm finite.
        name = self._before(name, ("Identity",))
        if self.kind(name) in (("Sigmoid",) if self.kind(choice) == "Round" else SOFTMAX):
            return self._unnormalised(self.first_input(name))
        return self._unnormalised(name) if self._unnormalised(name) != name else None

    def _unnormalised(self, name: str) -> str:
        less_log_sum = self.kind(name) == "Sub" and self.kind(self.makers[name].input[1]) == "ReduceLogSumExp"
        return self.first_input(name) if less_log_sum else name

    def last_step(self, name: str) -> str:
        """The kind of the last operation that changes any number."""
        return self.kind(self._before(name, MOVING))

    def _before(self, name: str, kinds: Sequence[str]) -> str:
        """The first value, going back along first inputs, that no operation of those kinds makes."""
        return next(each for each in self.behind([name]) if self.kind(each) not in kinds)

    def drop_noise(self) -> None:
        """`mean + noise * deviation` becomes `mean`."""
        noise = {name for name in self.makers if self.kind(name) in NOISE}
        scaled = {name for name, node in self.makers.items() if node.op_type == "Mul" and noise & set(node.input)}
        for node in self.graph.node:
            if node.op_type == "Add" and len(means := [name for name in node.input if name not in scaled]) == 1:
                node.op_type, node.input[:] = "Identity", means

    def cut(self, outputs: Sequence[str]) -> list[Any]:
        """Keep only what these outputs need. Returns the inputs that are left, with the names that they had.

        Every value gets a plain new name, since the converter writes names into Python code.
        """
        graph, needed = self.graph, list(self.behind(outputs))
        plain = {"": "", **{name: f"value_{number}" for number, name in enumerate(needed)}}
        weights = {tensor.name for tensor in graph.initializer}
        _keep(graph.node, lambda node: any(name and name in plain for name in node.output))
        _keep(graph.initializer, lambda tensor: tensor.name in plain)
        _keep(graph.input, lambda value: value.name in plain and value.name not in weights)
        inputs = [type(value).FromString(value.SerializeToString()) for value in graph.input]
        for number, node in enumerate(graph.node):
            _check(node)
            node.name, node.input[:] = f"node_{number}", [plain[name] for name in node.input]
            node.output[:] = [plain.get(name, f"unused_{number}_{slot}") for slot, name in enumerate(node.output)]
        for value in (*graph.initializer, *graph.input):
            value.name = plain[value.name]
        del graph.output[:], graph.value_info[:]
        for name in outputs:
            graph.output.add().name = plain[name]
        return inputs


def _keep(items: Any, wanted: Any) -> None:
    for number in reversed(range(len(items))):
        if not wanted(items[number]):
            del items[number]


def _check(node: Any) -> None:
    if node.op_type in ("If", "Loop", "Scan", "SequenceMap"):
        raise WhyrlError(f"it has control flow ({node.op_type}), which is not read. Export it by tracing one pass.")
    if node.op_type.startswith(("Random", "Bernoulli", "Multinomial")):
        raise WhyrlError(f"it draws random numbers ({node.op_type}). Export it with deterministic=True.")
