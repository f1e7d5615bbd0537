"""State dicts that their exact keys and convolutions identify: CleanRL's Atari agents, and Kaixhin's Rainbow."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from whyrl.agent.agent import Agent
from whyrl.atari.games import find_game
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import SIZE, Preprocessing
from whyrl.environments.ids import is_plain_id
from whyrl.graph.reading import Declared
from whyrl.loaders import cleanrl
from whyrl.loaders import networks as net
from whyrl.loaders.networks import Weights
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import NAME_THE_CLASS, layer_keys, state_dicts, summary, the_one

CLEANRL = Preprocessing("resize-grey", start_actions=(1, 2))
KAIXHIN = Preprocessing("emulator-bilinear", start_actions=(), zero_start=True)
STRIDES: dict[Any, tuple[int, ...]] = {  # Files do not hold them. By each convolution's filters and kernel.
    ((32, 8, 8), (64, 4, 4), (64, 3, 3)): net.NATURE_STRIDES,
    ((32, 5, 5), (64, 5, 5)): (5, 5),  # The data-efficient Rainbow.
}
TRUNK = ("network.0", "network.2", "network.4")
CONVS = ("convs.0", "convs.2", "convs.4")
OLD_CONVS = ("conv1", "conv2", "conv3")
NOISY_STREAMS = ("fc_h_v", "fc_z_v", "fc_h_a", "fc_z_a")
NOISY_HEADS = ("value_head.0", "value_head.2", "advantage_head.0", "advantage_head.2")


def _keys(*layers: str, noisy: tuple[str, ...] = (), also: str = "") -> frozenset[str]:
    parts = [f"{part}_{kind}" for part in ("weight", "bias") for kind in ("mu", "sigma", "epsilon")]
    return layer_keys(*layers, also=also) | {f"{name}.{part}" for name in noisy for part in parts}


def _agent(
    weights: Weights,
    convs: tuple[str, ...],
    head: list[nn.Module],
    preprocessing: Preprocessing,
    outputs: Declared = "q",
) -> Agent:
    kernels = [weights[f"{name}.weight"] for name in convs]
    strides = STRIDES.get(tuple((len(kernel), *kernel.shape[2:]) for kernel in kernels))
    if strides is None:
        raise WhyrlError(
            "it has the keys of a known Atari agent, but other convolutions. So it is another network, and weights "
            f"do not show its strides or its activation. {NAME_THE_CLASS}"
        )
    padding = nn.ZeroPad2d(1) if convs == OLD_CONVS else nn.Identity()
    network = nn.Sequential(net.Divide(), padding, net.convolutions(weights, convs, strides), nn.Flatten(), *head)
    sensors = net.pixels((kernels[0].shape[1], SIZE, SIZE))
    return Agent(network, sensors, outputs=outputs, takes_bytes=True, preprocessing=preprocessing)


def _dqn(weights: Weights) -> Agent:
    head = [net.mlp(net.named(weights, name) for name in ("network.7", "network.9"))]
    head += [net.Categorical(weights["atoms"])] if "atoms" in weights else []
    return _agent(weights, TRUNK, head, preprocessing=CLEANRL)


def _ppo(weights: Weights) -> Agent:
    hidden, actor, critic = (net.named(weights, name) for name in ("network.7", "actor", "critic"))
    head = [hidden, nn.ReLU(), net.ActorCritic(actor, critic)]
    return _agent(weights, TRUNK, head, preprocessing=CLEANRL, outputs="logits")


def _rainbow(
    convs: tuple[str, ...], streams: tuple[str, ...], preprocessing: Preprocessing
) -> Callable[[Weights], Agent]:
    def build(weights: Weights) -> Agent:
        means = [net.layer(weights[f"{name}.weight_mu"], weights[f"{name}.bias_mu"]) for name in streams]
        support = weights.get("support", torch.linspace(-10, 10, len(weights[f"{streams[1]}.bias_mu"])))
        head = [net.Dueling(net.mlp(means[:2]), net.mlp(means[2:])), net.Categorical(support)]
        return _agent(weights, convs, head, preprocessing=preprocessing)

    return build


KNOWN = {
    _keys(*TRUNK, "network.7", "network.9"): _dqn,
    _keys(*TRUNK, "network.7", "network.9", also="atoms"): _dqn,
    _keys(*TRUNK, "network.7", "actor", "critic"): _ppo,
    _keys(*TRUNK, noisy=NOISY_HEADS, also="support"): _rainbow(TRUNK, NOISY_HEADS, CLEANRL),
    **{_keys(*c, noisy=NOISY_STREAMS): _rainbow(c, NOISY_STREAMS, KAIXHIN) for c in (CONVS, CONVS[:2], OLD_CONVS)},
}


def recognise(checkpoint: Any, options: Options) -> Agent:
    candidates = state_dicts(checkpoint)
    known = [place for place, weights in candidates.items() if frozenset(weights) in KNOWN | cleanrl.KNOWN]
    if not known:
        listed = [f"{place}: {summary(weights)}".removeprefix(": ") for place, weights in candidates.items()]
        held = "; ".join(listed[:3]) or "no named tensors"
        raise WhyrlError(f"its weights do not say what network they belong to. It holds {held}.\n{NAME_THE_CLASS}")
    weights = candidates[the_one(known)]
    keys = frozenset(weights)
    arguments = checkpoint.get("args") if isinstance(checkpoint, Mapping) else None
    name = str(arguments.get("env_id")) if isinstance(arguments, Mapping) else ""
    if keys in KNOWN:
        return replace(KNOWN[keys](weights), env=find_game(name))
    return replace(cleanrl.KNOWN[keys](weights, candidates, options), env=name if is_plain_id(name) else None)
