"""State dicts that their exact key names identify: CleanRL's Atari agents, and Kaixhin's Rainbow."""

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
from whyrl.loaders.tensors import layer_keys, state_dicts, summary, the_one

CLEANRL = Preprocessing("resize-grey", start_actions=(1, 2))
KAIXHIN = Preprocessing("emulator-bilinear", start_actions=(), zero_start=True)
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
    strides = net.NATURE_STRIDES if len(convs) == 3 else (5, 5)
    padding = nn.ZeroPad2d(1) if convs == OLD_CONVS else nn.Identity()
    network = nn.Sequential(net.Divide(), padding, net.convolutions(weights, convs, strides), nn.Flatten(), *head)
    sensors = net.pixels((weights[f"{convs[0]}.weight"].shape[1], SIZE, SIZE))
    return Agent(network, sensors, outputs=outputs, takes_bytes=True, preprocessing=preprocessing)


def _dqn(weights: Weights) -> Agent:
    head = [net.mlp(net.named(weights, name) for name in ("network.7", "network.9"))]
    head += [net.Categorical(weights["atoms"])] if "atoms" in weights else []
    return _agent(weights, TRUNK, head, preprocessing=CLEANRL)


def _ppo(weights: Weights) -> Agent:
    head = [
        net.named(weights, "network.7"),
        nn.ReLU(),
        net.ActorCritic(*(net.named(weights, n) for n in ("actor", "critic"))),
    ]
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
        held = "; ".join(
            f"{place}: " * bool(place) + summary(weights) for place, weights in list(candidates.items())[:3]
        )
        raise WhyrlError(
            f"its weights do not say what network they belong to. It holds {held or 'no named tensors'}.\n"
            "Name the network's class with: --model FILE.py:Class (in Python, model=...)."
        )
    weights = candidates[the_one(known)]
    keys = frozenset(weights)
    arguments = checkpoint.get("args") if isinstance(checkpoint, Mapping) else None
    name = str(arguments.get("env_id")) if isinstance(arguments, Mapping) else ""
    if keys in KNOWN:
        return replace(KNOWN[keys](weights), env=find_game(name))
    return replace(cleanrl.KNOWN[keys](weights, candidates, options), env=name if is_plain_id(name) else None)
