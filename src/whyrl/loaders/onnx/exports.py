"""What each exporter's inputs and outputs mean."""

import re
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from whyrl.actions import Continuous, Discrete, MultiDiscrete
from whyrl.agent.agent import Agent
from whyrl.core.actions import Actions, Outputs
from whyrl.core.batches import ONLY, as_given
from whyrl.core.errors import WhyrlError, require
from whyrl.core.files import check_size
from whyrl.core.sensor import Sensor
from whyrl.graph.graph import MEMORY, VALUE
from whyrl.loaders import networks as net
from whyrl.loaders.onnx.network import MASKS, Converted, Slot
from whyrl.loaders.onnx.nodes import Nodes
from whyrl.loaders.options import Options
from whyrl.loaders.sb3.policies import usual_preprocessing
from whyrl.loaders.tensors import MAX_BYTES
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import FIRST, Spatial

UNITY_INPUTS = {"action_masks": MASKS, "recurrent_in": MEMORY}
FLOAT, UINT8, INT32, INT64 = 1, 2, 6, 7  # ONNX's numbers for these types.


@dataclass(frozen=True)
class Meaning:
    scores: list[str]  # The values that hold them: one for each component of a choice.
    outputs: Outputs | None = None  # None if the file does not show it.
    extras: dict[str, str] = field(default_factory=dict)
    squashed: bool = False  # A continuous action that lies between -1 and 1.
    binary: bool = False


def read(path: Path, options: Options) -> Agent:
    model = _with_weights(path)
    nodes, names = Nodes(model.graph), [output.name for output in model.graph.output]
    nodes.drop_noise()
    from_unity = "memory_size" in names
    meaning = _unity(nodes, names, options) if from_unity else _other(nodes, names)
    for value in model.graph.input:
        if value.type.tensor_type.elem_type == UINT8:  # Its first step makes floats of them, and methods need those.
            value.type.tensor_type.elem_type = FLOAT
    inputs = nodes.cut([*meaning.scores, *meaning.extras.values()])
    slots = _slots(inputs)
    observed = [slot for slot in slots if slot.source not in (MASKS, MEMORY)]
    memory = sum(prod(slot.shape) for slot in slots if slot.source == MEMORY)
    network = Converted(model.SerializeToString(), slots, list(meaning.extras), nn.Identity())
    blank = as_given({slot.source: torch.zeros(slot.shape) for slot in observed})
    scores = network.parts(blank, torch.zeros(1, memory))[: len(meaning.scores)]
    actions, network.finish = _actions(meaning, [part.shape for part in scores], None if from_unity else options)
    kinds = {node.op_type for node in model.graph.node}
    layout = FIRST if "Conv" in kinds and "Transpose" not in kinds else None
    return Agent(
        network,
        {slot.source: _sensor(slot, layout) for slot in observed},
        actions,
        entry=next((value.name for value, slot in zip(inputs, slots, strict=True) if slot.source == ONLY), ""),
        memory=memory,
        preprocessing=usual_preprocessing(observed[0].shape[1] if len(observed[0].shape) == 4 else 4),
    )


def _with_weights(path: Path) -> Any:
    """PyTorch's newer exporter puts them in a second file."""
    onnx = require("onnx", "onnx")
    model = onnx.load(path, format="protobuf", load_external_data=False)
    check_size("as float32, the network", 4 * sum(prod(tensor.dims) for tensor in model.graph.initializer), MAX_BYTES)
    try:
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
    except onnx.checker.ValidationError as error:
        raise WhyrlError(
            "its weights are in another file, such as NAME.onnx.data, which is not beside it as a plain file under "
            "the name that it was exported with. Put it there, or export with external_data=False."
        ) from error
    return model


def _unity(nodes: Nodes, names: list[str], options: Options) -> Meaning:
    extras = {MEMORY: "recurrent_out"} if "recurrent_out" in names else {}
    continuous, discrete = (_unity_output(names, kind) for kind in ("continuous", "discrete"))
    if continuous and discrete and options.outputs is None:
        raise WhyrlError(
            "its action has both continuous and discrete parts. Choose which to explain, with --outputs actions or "
            "--outputs logits (in Python, outputs=)."
        )
    if continuous and (not discrete or options.outputs == "actions"):
        return Meaning([continuous], "actions", extras, squashed=True)
    if not discrete:
        raise WhyrlError("it comes from ML-Agents before its release 11. Export it again with a later release.")
    return replace(_choosing(nodes, discrete), extras=extras)


def _unity_output(names: list[str], kind: str) -> str | None:
    return next((name for name in (f"deterministic_{kind}_actions", f"{kind}_actions") if name in names), None)


def _other(nodes: Nodes, names: list[str]) -> Meaning:
    """Stable-Baselines3's layers are known by the names of their weights. Godot RL exports no more than the actor."""
    weights = " ".join(tensor.name for tensor in nodes.graph.initializer)
    whole_policy = "value_net" in weights and "action_net" in weights and len(names) in (2, 3)
    extras = {VALUE: names[1]} if whole_policy else {}
    if nodes.choices(names[0]):
        meaning = replace(_choosing(nodes, names[0]), extras=extras)
        return replace(meaning, outputs="q") if re.search(r"\b(q|quantile)_net\.", weights) else meaning
    if re.search(r"actor\.mu\.|latent_pi\.|\bmu\.0\.weight", weights) or (whole_policy and len(names) == 3):
        return Meaning(names[:1], "actions", extras, squashed=nodes.last_step(names[0]) == "Tanh")
    if whole_policy or len(names) == 1 or names[1:] == ["state_outs"]:
        return Meaning(names[:1], None, extras)
    raise WhyrlError(
        f"it has the outputs {', '.join(names)[:200]}, and nothing says which holds the action. Export it with "
        "its scores or its action as the only output."
    )


def _choosing(nodes: Nodes, action: str) -> Meaning:
    choices = nodes.choices(action)
    logits = [found for choice in choices if (found := nodes.logits(choice))]
    kinds = {nodes.kind(choice) for choice in choices}
    if choices and len(logits) == len(choices):
        return Meaning(logits, "logits", binary=kinds == {"Round"})
    if kinds != {"ArgMax"}:
        raise WhyrlError("whyrl cannot find the scores from which it chooses. Export it with those as its output.")
    return Meaning([nodes.first_input(choice) for choice in choices], "scores")


def _slots(inputs: list[Any]) -> list[Slot]:
    alone = sum(value.name not in UNITY_INPUTS for value in inputs) == 1
    slots = []
    for value in inputs:
        tensor = value.type.tensor_type
        first, *rest = [side.dim_value for side in tensor.shape.dim]
        if not all(rest) or (first > 1 and rest):
            raise WhyrlError(
                f"its input {value.name[:80]!r} is not one state of a fixed size. Export it with a batch of one, or "
                "with only the batch axis dynamic."
            )
        source = UNITY_INPUTS.get(value.name, ONLY if alone else value.name)
        slots.append(Slot(source, net.check_input([first or 1, *rest]), tensor.elem_type in (INT32, INT64)))
    return slots


def _sensor(slot: Slot, layout: Any) -> Sensor:
    """An input may have been exported without a batch axis."""
    sensor = recognise(np.zeros((1, *slot.shape) if slot.shape[0] > 1 else slot.shape, np.float32))
    return sensor.laid_out(layout) if isinstance(sensor, Spatial) else sensor


def _actions(meaning: Meaning, shapes: list[torch.Size], options: Options | None) -> tuple[Actions | None, nn.Module]:
    """An export leaves out the last step to the environment's units. `options` may name the environment."""
    if meaning.outputs is None:
        return None, nn.Identity()
    sizes = [shape.numel() for shape in shapes]
    if meaning.binary:
        return MultiDiscrete.of([2] * sizes[0], "logits", binary=True), net.Switches()
    if meaning.outputs != "actions":
        if tables := [tuple(shape) for shape in shapes if max(shape) != shape.numel()]:
            raise WhyrlError(
                f"it makes several choices at once, from scores of shape {tables[0]}. Export it with those as one "
                "row for its output, and give their sizes, as in --outputs logits:3,3 (in Python, outputs=)."
            )
        if len(sizes) > 1:
            return MultiDiscrete.of(sizes, meaning.outputs), nn.Identity()
        return Discrete.of(sizes[0], meaning.outputs), nn.Identity()
    if bounded := options and options.continuous_actions(sizes[0]):
        return bounded, (net.Stretch if meaning.squashed else net.Clip)(bounded.low, bounded.high)
    limit = np.full(sizes[0], 1 if meaning.squashed else np.inf)
    return Continuous.of(-limit, limit), nn.Identity()
