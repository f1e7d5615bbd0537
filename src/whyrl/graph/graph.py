"""A network's graph, checked against the network itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor

from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.fold import fold
from whyrl.graph.heads import find_head, softmax_behind, strip_reshapes
from whyrl.graph.mode import plain_float32
from whyrl.graph.ops import Op
from whyrl.graph.threads import one_thread
from whyrl.graph.trace import Trace

Outputs = Literal["q", "logits", "probabilities"]
Network = Callable[[Tensor], Any]


@dataclass(eq=False)
class Graph:
    input: Op
    scores: Op  # Q-values or logits, `(actions,)`.
    value: Op | None  # A critic's output or a dueling network's V, `(1,)`.
    outputs: Outputs
    explicit: bool = True  # Else it is a black box that calls the network on one state at a time.
    branches: bool = False  # The path depends on the state, so each state has an explicit graph of its own.
    memo: dict[Any, Any] = field(default_factory=dict)  # What methods work out once per graph.

    @property
    def policy(self) -> bool:
        return self.outputs != "q"

    def path(self, output: Op) -> list[Op]:
        """The operations from the input to `output`."""
        if output not in self.memo:
            self.memo[output] = ops.ancestry(output)
        return self.memo[output]

    def run(self, x: Tensor, output: Op | None = None) -> dict[Op, Tensor]:
        """The value of each operation up to `output`, by default the scores."""
        return ops.evaluate(self.path(output or self.scores), {self.input: x})

    def predictions(self, scores: Tensor) -> Tensor:
        return scores.softmax(-1) if self.policy else scores


@one_thread()
def read(network: Network, state: Tensor, outputs: Outputs | None, *, this_state_only: bool = False) -> Graph:
    """The graph of `network`, from a batch of one state. It is a black box if no fixed graph is right."""
    with plain_float32(state.device.type):
        return _read(network, state.clone(), outputs, this_state_only)


def _read(network: Network, state: Tensor, outputs: Outputs | None, this_state_only: bool) -> Graph:
    trace = Trace(network, state)
    returned = _heads(trace.result)
    outputs = _kind(trace, returned, outputs)
    box = _black_box(network, trace.ledger.input, returned, outputs)
    probes = state
    if not this_state_only:
        noise = torch.rand((2, *state.shape[1:]), generator=torch.Generator().manual_seed(0)).to(state.device)
        probes = torch.cat([state, noise * state.abs().max().clamp(min=1)])
    expected = _answers(box, probes)
    if not _same(expected[:1], _answers(box, state)):
        raise WhyrlError(
            "The network gives different answers to the same state, so it keeps a memory between calls. "
            "whyrl explains feed-forward agents only; recurrent ones are not supported yet."
        )
    box.branches = trace.branches and not trace.escapes and not this_state_only
    if trace.escapes or box.branches:
        return box
    try:
        graph = _explicit(trace, returned, outputs)
        return graph if _same(_answers(graph, probes), expected) else box
    except RuntimeError:  # Some call cannot be run on a batch.
        return box


def _heads(result: Any) -> list[Tensor]:
    """The scores, then the state value if there is one."""
    parts = list(result) if isinstance(result, tuple | list) else [result]
    if all(isinstance(part, Tensor) and part.is_floating_point() for part in parts) and len(parts) in (1, 2):
        parts.sort(key=lambda part: -part.numel())
        scores, *value = parts
        if scores.ndim <= 2 and scores.numel() == (scores.shape or [1])[-1] and all(v.numel() == 1 for v in value):
            return parts
    arrived = ", ".join(str(tuple(p.shape)) if isinstance(p, Tensor) else type(p).__name__ for p in parts)
    raise WhyrlError(
        f"For one state the network returned {arrived}. whyrl needs one score for each discrete action, shaped "
        "(1, actions), or a pair of those and a state value; continuous actions and recurrent state are not "
        "supported yet. Wrap the network in a module that returns its Q-values or logits."
    )


def _kind(trace: Trace, returned: list[Tensor], declared: Outputs | None) -> Outputs:
    scores = returned[0]
    normalised = scores.numel() > 1 and bool(scores.min() >= 0) and abs(float(scores.sum()) - 1) < 1e-4
    last = strip_reshapes(trace.op(scores))
    softmax = softmax_behind(last)
    by_hand = trace.escapes or (isinstance(last, ops.Opaque) and last.name == "div")
    found: Outputs | None = "logits" if softmax else None
    if normalised and (softmax or by_hand):
        found = "probabilities"
    if (declared == "probabilities" and not normalised) or (declared == "logits" and found == "probabilities"):
        verb = "are" if normalised else "are not"
        raise WhyrlError(f'outputs="{declared}" was given, but the outputs {verb} probabilities that add up to 1.')
    if not (declared or found) and len(returned) == 2:
        raise WhyrlError(
            "The network returns action scores and a state value. Say what the scores are: "
            'outputs="logits" for an actor-critic (--outputs logits), or outputs="q".'
        )
    return declared or found or "q"


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-38).log()


def _black_box(network: Network, source: Op, returned: list[Tensor], outputs: Outputs) -> Graph:
    def head(number: int) -> Op:
        def one_at_a_time(x: Tensor) -> Tensor:
            states = x.contiguous().split(1)
            y = torch.stack([_heads(network(state.clone()))[number].flatten().float() for state in states])
            return _log(y) if outputs == "probabilities" and number == 0 else y

        return ops.Opaque([source], (returned[number].numel(),), "code that whyrl cannot follow", one_at_a_time)

    return Graph(source, head(0), head(1) if len(returned) == 2 else None, outputs, explicit=False)


def _explicit(trace: Trace, returned: list[Tensor], outputs: Outputs) -> Graph:
    scores, *critic = (trace.op(tensor) for tensor in returned)
    softmax = softmax_behind(scores)
    if outputs != "q" and softmax and softmax.shape[0] == 1:
        logits = strip_reshapes(softmax.inputs[0])
        scores = logits if logits.shape == scores.shape else ops.Gather([logits], scores.shape, None)
    elif outputs == "probabilities":
        scores = ops.Opaque([scores], scores.shape, "probabilities made without a softmax", _log)
    scores, *critic = fold([find_head(head, returned[0].device) for head in (scores, *critic)])
    value = critic[0] if critic else scores.inputs[0] if isinstance(scores, ops.Dueling) else None
    return Graph(trace.ledger.input, scores, value, outputs)


def _answers(graph: Graph, x: Tensor) -> Tensor:
    scores = graph.run(x)[graph.scores]
    columns = [scores.log_softmax(1).clamp(min=-30) if graph.policy else scores]
    if graph.value and not (isinstance(graph.scores, ops.Dueling) and graph.value is graph.scores.inputs[0]):
        columns.append(graph.run(x, graph.value)[graph.value])
    return torch.cat(columns, 1)


def _same(a: Tensor, b: Tensor) -> bool:
    tolerance = 1e-3 * b.abs().amax(1, keepdim=True) + 1e-6
    return a.shape == b.shape and bool((((a - b).abs() <= tolerance) | ~b.isfinite()).all())
