"""Read a network as a graph, and check the graph against the network itself."""

from typing import Literal

import torch
from torch import Tensor

from whyrl.core.actions import Outputs
from whyrl.core.errors import WhyrlError
from whyrl.graph import ops
from whyrl.graph.calling import Caller, Tensors
from whyrl.graph.fold import fold
from whyrl.graph.graph import SCORES, VALUE, Graph
from whyrl.graph.heads import HUGE, find_head, strip_reshapes
from whyrl.graph.mode import plain_float32
from whyrl.graph.ops import Op
from whyrl.graph.threads import one_thread
from whyrl.graph.trace import Trace
from whyrl.graph.walk import ancestry, evaluate

Declared = Literal["q", "logits", "probabilities", "actions"]  # What a user may say that a network returns.
Form = Literal["probabilities", "log-probabilities"] | None


@one_thread()
def read(call: Caller, state: Tensors, declared: Declared | None, *, this_state_only: bool = False) -> Graph:
    """The graph of a network, from a batch of one state. It is a black box if no fixed graph is right."""
    with plain_float32(next(iter(state.values())).device.type):
        return _read(call, {name: x.clone() for name, x in state.items()}, declared, this_state_only)


def _read(call: Caller, state: Tensors, declared: Declared | None, this_state_only: bool) -> Graph:
    trace = Trace(call, state)
    probes = state if this_state_only else {name: _with_noise(x) for name, x in state.items()}
    returned = _one_at_a_time(call, probes)
    if not all(_same(y, returned[name][:1]) for name, y in _one_at_a_time(call, state).items()):
        raise WhyrlError(
            "The network gives different answers to the same state, so it keeps a memory between calls. "
            "Have it take its memory as a second argument, and return the new one beside its scores."
        )
    form = None if declared in ("q", "actions") else _form(returned[SCORES])
    kind = _kind(declared, form, has_value=VALUE in returned)
    box = _black_box(call, trace, kind, form)
    box.branches = trace.branches and not trace.escapes and not this_state_only
    if trace.escapes or box.branches:
        return box
    try:
        graph = _explicit(trace, probes, kind, form)
        return graph if _agrees(graph, probes, returned, form) else box
    except RuntimeError:  # Some call cannot be run on a batch.
        return box


def _with_noise(x: Tensor) -> Tensor:
    noise = torch.rand((2, *x.shape[1:]), generator=torch.Generator().manual_seed(0)).to(x.device)
    return torch.cat([x, noise * x.abs().max().clamp(min=1)])


def _one_at_a_time(call: Caller, inputs: Tensors) -> Tensors:
    count = len(next(iter(inputs.values())))
    states = [{name: x[n : n + 1].contiguous().clone() for name, x in inputs.items()} for n in range(count)]
    results = [call(state) for state in states]
    return {name: torch.stack([result[name].flatten().float() for result in results]) for name in results[0]}


def _form(rows: Tensor) -> Form:
    """A policy shows in what it returns, however that is written."""

    def add_up_to_one(p: Tensor) -> bool:
        return bool((p >= 0).all() and ((p.sum(1) - 1).abs() < 1e-4).all())

    rows = rows[~rows.isnan().any(1)]
    if rows.shape[1] == 1 or not len(rows):
        return None
    if add_up_to_one(rows):
        return "probabilities"
    return "log-probabilities" if add_up_to_one(rows.exp()) else None


def _kind(declared: Declared | None, form: Form, *, has_value: bool) -> Outputs:
    if declared == "probabilities" and form != "probabilities":
        raise WhyrlError('outputs="probabilities" was given, but the outputs are not probabilities that add up to 1.')
    if declared == "logits" and form == "probabilities":
        raise WhyrlError('outputs="logits" was given, but the outputs are probabilities that add up to 1.')
    if form or declared == "probabilities":
        return "logits"
    if declared is None and has_value:
        raise WhyrlError(
            "The network returns action scores and a state value. Say what the scores are: "
            'outputs="logits" for an actor-critic (--outputs logits), outputs="q", or outputs="actions".'
        )
    return declared or "scores"


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-38).log()


def _black_box(call: Caller, trace: Trace, kind: Outputs, form: Form) -> Graph:
    inputs = trace.ledger.inputs

    def output(name: str) -> Op:
        def run(*xs: Tensor) -> Tensor:
            y = _one_at_a_time(call, dict(zip(inputs, xs, strict=True)))[name]
            return _log(y) if form == "probabilities" and name == SCORES else y

        return ops.Opaque([*inputs.values()], (trace.result[name].numel(),), "code that whyrl cannot follow", run)

    return Graph(inputs, {name: output(name) for name in trace.result}, kind, explicit=False)


def _explicit(trace: Trace, probes: Tensors, kind: Outputs, form: Form) -> Graph:
    inputs, device = trace.ledger.inputs, trace.result[SCORES].device
    outputs = {name: trace.op(tensor) for name, tensor in trace.result.items()}
    if form:
        outputs[SCORES] = _logits_behind(outputs[SCORES], {inputs[name]: x for name, x in probes.items()}, form)
    outputs = dict(zip(outputs, fold([find_head(op, device) for op in outputs.values()]), strict=True))
    head = outputs[SCORES]
    head = head.inputs[0] if isinstance(head, ops.Affine) else head
    if isinstance(head, ops.Dueling):
        outputs.setdefault(VALUE, head.inputs[0])
    if kind == "scores" and isinstance(head, ops.Dueling | ops.Expectation):  # Only Q-networks have such heads.
        kind = "q"
    return Graph(inputs, outputs, kind)


def _logits_behind(output: Op, values: dict[Op, Tensor], form: Form) -> Op:
    """The last operation that is not yet normalised, and whose softmax is the policy."""
    path = ancestry(output)
    evaluate(path, values)
    policy = values[output] if form == "probabilities" else values[output].exp()
    for op in reversed(path):
        if op.size == output.size and values[op].is_floating_point():
            rows = values[op].reshape(len(policy), -1)
            if not _form(rows) and torch.allclose(rows.softmax(1), policy, rtol=1e-4, atol=1e-6):
                logits = strip_reshapes(op)
                return logits if logits.shape == output.shape else ops.Gather([logits], output.shape, None)
    if form == "probabilities":
        return ops.Opaque([output], output.shape, "probabilities made without a softmax", _log)
    return output


def _agrees(graph: Graph, probes: Tensors, returned: Tensors, form: Form) -> bool:
    values = graph.values(probes)
    found = {name: graph.compute(graph.outputs[name], values) for name in returned}
    expected = dict(returned)
    if graph.kind == "logits":
        logits = _log(returned[SCORES]) if form == "probabilities" else returned[SCORES]
        found[SCORES], expected[SCORES] = (y.log_softmax(1).clamp(min=-10) for y in (found[SCORES], logits))
    return all(_same(found[name], expected[name]) for name in returned)


def _same(found: Tensor, expected: Tensor) -> bool:
    """Within a thousandth of the row's size. A huge entry, such as a mask, widens only its own tolerance."""
    size = expected.abs()
    ordinary = torch.where(size < HUGE, size, 0).amax(1, keepdim=True)
    tolerance = 1e-3 * torch.maximum(size, ordinary) + 1e-6
    if found.shape != expected.shape:
        return False
    return bool((((found - expected).abs() <= tolerance) | ~expected.isfinite()).all())
