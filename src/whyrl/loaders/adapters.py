"""Modules that are not called on a tensor and do not return their scores: those of TorchRL, Tianshou and CleanRL."""

import importlib
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY, by_name
from whyrl.core.errors import WhyrlError
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import SCORES, VALUE
from whyrl.loaders import tianshou
from whyrl.loaders.networks import Clip
from whyrl.loaders.normalization import CLEANRL_NORMALISER
from whyrl.loaders.options import Options


def adapted(agent: Agent, options: Options) -> Agent:
    module: Any = agent.network
    if hasattr(module, "in_keys") and hasattr(module, "out_keys"):
        return _torchrl(agent, module)
    if tianshou.is_policy(module):
        return tianshou.adapted(agent)
    if all(hasattr(module, name) for name in ("fc_mean", "fc_logstd", "action_scale", "action_bias")):
        return replace(agent, network=SquashedMean(module), outputs=agent.outputs or "actions")
    if getattr(module.forward, "__func__", None) is not nn.Module.forward:
        return agent
    if hasattr(module, "get_action") and hasattr(module, "atoms"):
        return replace(agent, network=Distributional(module), outputs="q")
    if all(hasattr(module, name) for name in ("get_action_and_value", "actor_mean", "actor_logstd")):
        network, wrappers = Tapped(module, "actor_mean"), (*agent.wrappers, CLEANRL_NORMALISER)
        if bounded := options.continuous_actions(module.actor_logstd.numel()):
            network.finish = Clip(bounded.low, bounded.high)
        return replace(agent, network=network, outputs="actions", wrappers=wrappers)
    if hasattr(module, "get_action_and_value") and hasattr(module, "actor"):
        return replace(agent, network=Tapped(module, "actor"), outputs=agent.outputs or "logits")
    raise WhyrlError(
        f"{type(module).__name__} has no forward method. Give it one that returns its Q-values, its logits, its "
        "distribution or its deterministic action."
    )


class Adapter(nn.Module):
    def __init__(self, module: Any, key: str = "") -> None:
        super().__init__()
        self.module, self.key = module, key


class Reached(Exception):
    """Carries a layer's output out of the user's method."""


def _output_of(layer: nn.Module, method: Any, x: Any) -> Tensor:
    """Run `method` as far as that layer, and so with its own scaling, but not as far as its sampling."""

    def stop(_: nn.Module, __: Any, output: Tensor) -> None:
        raise Reached(output)

    with layer.register_forward_hook(stop):
        try:
            method(x)
        except Reached as reached:
            return reached.args[0]
    raise WhyrlError(
        f"{method.__name__} does not use the layer that holds its scores. Give the class a forward method."
    )


class Tapped(Adapter):
    """PPO's `Agent`."""

    def __init__(self, module: Any, key: str) -> None:
        super().__init__(module, key)
        self.finish: nn.Module = nn.Identity()

    def forward(self, x: Any) -> Tensors:
        scores = self.finish(_output_of(getattr(self.module, self.key), self.module.get_action_and_value, x))
        if not hasattr(self.module, "get_value"):
            return {SCORES: scores}
        return {SCORES: scores, VALUE: self.module.get_value(x)}


class Distributional(Adapter):
    """C51's `QNetwork`."""

    def forward(self, x: Any) -> Tensor:
        logits, atoms = _output_of(self.module.network, self.module.get_action, x), self.module.atoms
        return (logits.unflatten(1, (-1, len(atoms))).softmax(2) * atoms).sum(2)


class SquashedMean(Adapter):
    """SAC's `Actor`, which returns a mean and a log deviation."""

    def forward(self, x: Any) -> Tensor:
        return self.module(x)[0].tanh() * self.module.action_scale + self.module.action_bias


def _torchrl(agent: Agent, module: Any) -> Agent:
    if hasattr(module, "get_policy_operator"):
        module = module.get_policy_operator()
    if any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in module.modules()):
        raise WhyrlError(
            "whyrl does not follow a memory through TensorDicts. Pass a module whose forward(observation, state) "
            "calls these layers, and returns its scores and the new state."
        )
    if any(type(part).__name__ == "DistributionalQValueModule" for part in module.modules()):
        support = next(part.support for part in module.modules() if hasattr(part, "support"))
        return replace(agent, network=TorchRLExpectation(module, support), outputs="q")
    if "action_value" in module.out_keys:
        return replace(agent, network=TorchRL(module, "action_value"), outputs=agent.outputs or "q")
    if any(hasattr(part, "distribution_class") for part in module.modules()):
        return replace(agent, network=TorchRL(module))
    if "action" in module.out_keys:
        return replace(agent, network=TorchRL(module, "action"), outputs=agent.outputs or "actions")
    if len(module.out_keys) > 1:
        keys = ", ".join(map(str, module.out_keys))
        raise WhyrlError(
            f"The module writes {keys}, and no action. Pass the whole actor, such as its ProbabilisticActor."
        )
    return replace(agent, network=TorchRL(module, module.out_keys[0]))


class TorchRL(Adapter):
    """What the module writes under `key`, or without a key its distribution."""

    def forward(self, observation: Any) -> Any:
        entries, keys = by_name(observation), self.module.in_keys
        if ONLY in entries and len(keys) > 1:
            raise WhyrlError(f"The module reads {', '.join(map(str, keys))}. Give the states as a dict of those.")
        entries = {keys[0]: observation} if ONLY in entries else entries
        given = importlib.import_module("tensordict").TensorDict(entries, batch_size=[1])
        return self.module(given)[self.key] if self.key else self.module.get_dist(given)


class TorchRLExpectation(TorchRL):
    """Its "action_value" is log-probabilities, shaped `(N, atoms, actions)`."""

    def __init__(self, module: Any, support: Tensor) -> None:
        super().__init__(module, "action_value")
        self.support = nn.Parameter(support.detach().float())

    def forward(self, observation: Any) -> Tensor:
        return (super().forward(observation).transpose(1, 2).exp() * self.support).sum(2)
