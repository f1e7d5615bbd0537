"""Tianshou's policies and algorithms, which are called on a `Batch`. Its bare networks need no adapter."""

from dataclasses import replace
from typing import Any

from gymnasium import spaces
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.core.errors import WhyrlError
from whyrl.environments.spaces import read_action_space
from whyrl.graph.returns import as_tensor
from whyrl.loaders import networks as net

Q_LEARNERS = ("DiscreteQLearningPolicy", "DQNPolicy", "C51Policy", "QRDQNPolicy")  # By the class that has `forward`.
SQUASHED = ("SACPolicy", "REDQPolicy")
PLAIN = ("ProbabilisticActorPolicy", "PGPolicy", "ContinuousDeterministicPolicy", "DDPGPolicy", "DiscreteSACPolicy")


def is_policy(module: Any) -> bool:
    return hasattr(getattr(module, "policy", module), "map_action")


def adapted(agent: Agent) -> Agent:
    policy: Any = getattr(agent.network, "policy", agent.network)
    kind = type(policy).forward.__qualname__.partition(".")[0]
    if kind in Q_LEARNERS:
        return replace(agent, network=QValues(policy), outputs="q")
    if kind not in SQUASHED + PLAIN:
        raise WhyrlError(
            f"Tianshou's {kind} acts in a way of its own. Pass a module of yours that calls its network, and returns "
            "its Q-values, its logits or its deterministic action."
        )
    if not isinstance(policy.action_space, spaces.Box):
        return replace(agent, network=Actor(policy), outputs="logits")
    actions = read_action_space(policy.action_space, "actions")
    return replace(agent, network=ContinuousActor(policy, squashed=kind in SQUASHED), actions=actions)


class PolicyAdapter(nn.Module):
    """Its `forward` passes a recurrent state on, as Tianshou's networks do."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy


class QValues(PolicyAdapter):
    def forward(self, x: Any, state: Any = None) -> tuple[Tensor, Any]:
        outputs, state = self.policy.model(x, state=state)
        return self.policy.compute_q_value(outputs, None), state


class Actor(PolicyAdapter):
    def forward(self, x: Any, state: Any = None) -> tuple[Any, Any]:
        outputs, state = self.policy.actor(x, state=state)
        return self.policy.dist_fn(outputs) if hasattr(self.policy, "dist_fn") else outputs, state


class ContinuousActor(Actor):
    """With the steps of the policy's `map_action`."""

    def __init__(self, policy: Any, *, squashed: bool) -> None:
        super().__init__(policy)
        space, bounding = policy.action_space, {"clip": nn.Hardtanh, "tanh": nn.Tanh}
        self.finish = nn.Sequential(
            nn.Tanh() if squashed else nn.Identity(),
            bounding.get(policy.action_bound_method, nn.Identity)(),
            net.Stretch(space.low, space.high) if policy.action_scaling else nn.Identity(),
        )

    def forward(self, x: Any, state: Any = None) -> tuple[Tensor, Any]:
        outputs, state = super().forward(x, state)
        return self.finish(outputs[0] if isinstance(outputs, tuple) else as_tensor(outputs)), state
