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
from whyrl.graph.heads import HUGE, find_head
from whyrl.graph.mode import plain_float32
from whyrl.graph.ops import Op
from whyrl.graph.policies import Normalised, log_chances, logits_behind, logits_of_choices, normalised, safe_log
from whyrl.graph.threads import one_thread
from whyrl.graph.trace import Trace

Declared = Literal["q", "logits", "probabilities", "actions"]  # What a user may say that a network returns.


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
    form = None if declared in ("q", "actions") else normalised(returned[SCORES])
    kind = _kind(declared, form, has_value=VALUE in returned)
    box = _black_box(call, trace, kind, form)
    box.branches = trace.branches and not trace.escapes and not this_state_only
    if trace.escapes or box.branches:
        return box
    try:
        graph = _explicit(trace, probes, kind, form, call.form.sizes)
        return graph if _agrees(graph, probes, returned, form, call.form.sizes) else box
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


def _kind(declared: Declared | None, form: Normalised, *, has_value: bool) -> Outputs:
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


def _black_box(call: Caller, trace: Trace, kind: Outputs, form: Normalised) -> Graph:
    inputs = trace.ledger.inputs

    def output(name: str) -> Op:
        def run(*xs: Tensor) -> Tensor:
            y = _one_at_a_time(call, dict(zip(inputs, xs, strict=True)))[name]
            return safe_log(y) if form == "probabilities" and name == SCORES else y

        return ops.Opaque([*inputs.values()], (trace.result[name].numel(),), "code that whyrl cannot follow", run)

    return Graph(inputs, {name: output(name) for name in trace.result}, kind, explicit=False)


def _explicit(trace: Trace, probes: Tensors, kind: Outputs, form: Normalised, sizes: tuple[int, ...]) -> Graph:
    inputs, device = trace.ledger.inputs, trace.result[SCORES].device
    outputs = {name: trace.op(tensor) for name, tensor in trace.result.items()}
    values = {inputs[name]: x for name, x in probes.items()}
    if form:
        outputs[SCORES] = logits_behind(outputs[SCORES], values, form)
    elif sizes and kind == "logits":
        outputs[SCORES] = logits_of_choices(outputs[SCORES], values, sizes)
    outputs = dict(zip(outputs, fold([find_head(op, device) for op in outputs.values()]), strict=True))
    head = outputs[SCORES]
    head = head.inputs[0] if isinstance(head, ops.Affine) else head
    if isinstance(head, ops.Dueling):
        outputs.setdefault(VALUE, head.inputs[0])
    if kind == "scores" and isinstance(head, ops.Dueling | ops.Expectation):  # Only Q-networks have such heads.
        kind = "q"
    return Graph(inputs, outputs, kind)


def _agrees(graph: Graph, probes: Tensors, returned: Tensors, form: Normalised, sizes: tuple[int, ...]) -> bool:
    values = graph.values(probes)
    found = {name: graph.compute(graph.outputs[name], values) for name in returned}
    expected = dict(returned)
    if graph.kind == "logits":
        logits = safe_log(returned[SCORES]) if form == "probabilities" else returned[SCORES]
        found[SCORES], expected[SCORES] = (log_chances(y, sizes).clamp(min=-10) for y in (found[SCORES], logits))
    return all(_same(found[name], expected[name]) for name in returned)


def _same(found: Tensor, expected: Tensor) -> bool:
    """Within a thousandth of the row's size. A huge entry, such as a mask, widens only its own tolerance."""
    size = expected.abs()
    ordinary = torch.where(size < HUGE, size, 0).amax(1, keepdim=True)
    tolerance = 1e-3 * torch.maximum(size, ordinary) + 1e-6
    if found.shape != expected.shape:
        return False
    return bool((((found - expected).abs() <= tolerance) | ~expected.isfinite()).all())
