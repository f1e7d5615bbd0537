"""A network as operations from named inputs to named outputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from torch import Tensor

from whyrl.core.actions import Outputs
from whyrl.graph.ops import Op
from whyrl.graph.walk import ancestry, evaluate

SCORES, VALUE = "scores", "value"
MEMORY = "(memory)"  # One more input and output, under a name that no observation has.
CHUNK_FLOATS = 3 * 2**20  # Activations held at once: enough to batch well, and few enough to stay in cache.
CACHE_FLOATS = 2**17  # The widest value, for the rows that are run at once when none is kept.
Cached = TypeVar("Cached", bound=Callable[..., Any])


@dataclass(eq=False)
class Graph:
    inputs: dict[str, Op]
    outputs: dict[str, Op]
    kind: Outputs  # What the scores are.
    explicit: bool = True  # Else it is a black box that calls the network on one state at a time.
    branches: bool = False  # The path depends on the state, so each state has an explicit graph of its own.
    _paths: dict[Op, list[Op]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.scores = self.outputs[SCORES]
        self.value = self.outputs.get(VALUE)  # A critic's output or a dueling network's V.
        self.chunk = max(1, CHUNK_FLOATS // sum(op.size for op in self.path(self.scores)))  # States to run at once.
        widest = max(op.size for op in self.path(self.scores))
        self.rows = min(self.chunk, max(32, CACHE_FLOATS // widest))  # The same, for `outcome`.

    def path(self, output: Op) -> list[Op]:
        """The operations from the inputs to `output`."""
        if output not in self._paths:
            self._paths[output] = ancestry(output)
        return self._paths[output]

    def values(self, inputs: dict[str, Tensor]) -> dict[Op, Tensor]:
        return {op: inputs[name] for name, op in self.inputs.items()}

    def compute(self, output: Op, values: dict[Op, Tensor]) -> Tensor:
        """`output`, from the inputs' values. Every operation on the way is added to them."""
        return values[output] if output in values else evaluate(self.path(output), values)[output]


def per_graph(function: Cached) -> Cached:
    """Remember `function(graph, *arguments)` for as long as the graph lives."""
    known: WeakKeyDictionary[Graph, dict[Any, Any]] = WeakKeyDictionary()

    @wraps(function)
    def remembering(graph: Graph, *arguments: Any) -> Any:
        results = known.setdefault(graph, {})
        if arguments not in results:
            results[arguments] = function(graph, *arguments)
        return results[arguments]

    return remembering  # type: ignore[return-value]
