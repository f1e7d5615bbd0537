"""CleanRL's agents for feature vectors, by their exact keys and layer widths. Its Atari agents are in `known_keys`.

Weights do not show an activation, and other people use the same keys. So a file with other widths is refused.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from whyrl.actions import Continuous, Discrete
from whyrl.agent.agent import Agent
from whyrl.core.actions import Actions
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError
from whyrl.loaders import networks as net
from whyrl.loaders.networks import Weights
from whyrl.loaders.normalization import CLEANRL_NORMALISER
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import NAME_THE_CLASS, layer_keys, playing
from whyrl.sensors import Features

Candidates = Mapping[str, Weights]  # Every state dict in the checkpoint.
Build = Callable[[Weights, Candidates, Options], Agent]
CRITIC = ("fc1", "fc2", "fc3")


class Layers(NamedTuple):
    """The hidden layers of one of its scripts."""

    widths: tuple[int, int]
    activation: type[nn.Module]


DQN, PPO, OFF_POLICY = Layers((120, 84), nn.ReLU), Layers((64, 64), nn.Tanh), Layers((256, 256), nn.ReLU)


def _three(prefix: str) -> tuple[str, ...]:
    return tuple(f"{prefix}.{number}" for number in (0, 2, 4))


def _mlp(weights: Weights, names: tuple[str, ...], theirs: Layers) -> Any:
    matrices = [weights[f"{name}.weight"] for name in names]
    if any(matrix.ndim != 2 for matrix in matrices):
        raise WhyrlError(f"its weights do not say what network they belong to. {NAME_THE_CLASS}")
    widths = tuple(len(matrix) for matrix in matrices[:-1])
    if widths != theirs.widths:
        raise WhyrlError(
            f"it has CleanRL's keys, but hidden layers of widths {widths} and not {theirs.widths}. So it is another "
            f"network, and weights do not show its activation. {NAME_THE_CLASS} CleanRL's classes work as they are."
        )
    return net.mlp((net.named(weights, name) for name in names), theirs.activation)


def _agent(network: nn.Module, actor: Any, actions: Actions) -> Agent:
    return Agent(network, {ONLY: Features((actor[0].in_features,))}, actions)


def _dqn(weights: Weights, candidates: Candidates, options: Options) -> Agent:
    layers = _mlp(weights, _three("network"), DQN)
    if "atoms" not in weights:
        return _agent(layers, layers, Discrete.of(layers[-1].out_features, "q"))
    actions = Discrete.of(layers[-1].out_features // len(weights["atoms"]), "q")
    return _agent(nn.Sequential(layers, net.Categorical(weights["atoms"])), layers, actions)


def _ppo(weights: Weights, candidates: Candidates, options: Options) -> Agent:
    actor, critic = (_mlp(weights, _three(name), PPO) for name in ("actor", "critic"))
    return _agent(net.Towers(actor, critic), actor, Discrete.of(actor[-1].out_features, "logits"))


def _continuous_ppo(weights: Weights, candidates: Candidates, options: Options) -> Agent:
    actor, critic = (_mlp(weights, _three(name), PPO) for name in ("actor_mean", "critic"))
    size = actor[-1].out_features
    actions = options.continuous_actions(size) or Continuous.unbounded(size)
    agent = _agent(net.Towers(actor.append(net.Clip(actions.low, actions.high)), critic), actor, actions)
    return replace(agent, wrappers=(CLEANRL_NORMALISER,))


def _squashed(head: str, most_critics: int) -> Build:
    """SAC, TD3 and DDPG. Their critics, if saved beside the actor, take the action in the environment's units."""

    def build(weights: Weights, candidates: Candidates, options: Options) -> Agent:
        scale, middle = (weights[name].double().flatten().numpy() for name in ("action_scale", "action_bias"))
        low, high = np.array([middle - scale, middle + scale], np.float32)
        actor = _mlp(weights, ("fc1", "fc2", head), OFF_POLICY).extend([nn.Tanh(), net.Stretch(low, high)])
        saved = [candidates[place] for place in playing(candidates) if candidates[place].keys() == layer_keys(*CRITIC)]
        critics = [_mlp(each, CRITIC, OFF_POLICY) for each in saved[:most_critics]]
        network = net.QCritics(actor, nn.Identity(), nn.Flatten(), critics) if critics else actor
        return _agent(network, actor, Continuous.of(low, high))

    return build


BOUNDS = "action_scale action_bias"
KNOWN: dict[frozenset[str], Build] = {
    layer_keys(*_three("network")): _dqn,
    layer_keys(*_three("network"), also="atoms"): _dqn,
    layer_keys(*_three("actor"), *_three("critic")): _ppo,
    layer_keys(*_three("actor_mean"), *_three("critic"), also="actor_logstd"): _continuous_ppo,
    layer_keys("fc1", "fc2", "fc_mean", "fc_logstd", also=BOUNDS): _squashed("fc_mean", 2),
    layer_keys("fc1", "fc2", "fc_mu", also=BOUNDS): _squashed("fc_mu", 1),
}
