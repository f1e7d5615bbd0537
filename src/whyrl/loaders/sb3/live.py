"""A live model or policy, whose own layers are used, and what its environment shows of its training."""

from dataclasses import replace
from typing import Any

from gymnasium import spaces
from torch import nn

from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import snapshot
from whyrl.core.actions import Outputs
from whyrl.core.batches import ONLY, by_name
from whyrl.core.errors import WhyrlError
from whyrl.core.shortfall import EXPECTED, expected_from_games
from whyrl.loaders import networks as net
from whyrl.loaders.normalization import MissingStatistics
from whyrl.loaders.options import Options
from whyrl.loaders.sb3.policies import TowersWithLSTM, agent_for, finishing
from whyrl.loaders.sb3.training import as_it_trains

ACTING = ("forward", "_predict", "extract_features", "get_distribution", "_get_action_dist_from_latent")


def is_live(source: Any) -> bool:
    return any(_is_theirs(base) for base in type(source).__mro__) and hasattr(source, "action_space")


def _is_theirs(thing: Any) -> bool:
    return thing.__module__.startswith(("stable_baselines3.", "sb3_contrib."))


def _is_masked(policy: Any) -> bool:
    return any(base.__name__ == "MaskableActorCriticPolicy" for base in type(policy).__mro__)


def from_live(model: Any, options: Options) -> Agent:
    """From an algorithm or its policy."""
    policy = getattr(model, "policy", model)
    if not isinstance(policy, nn.Module) or not hasattr(policy, "normalize_images"):
        raise WhyrlError("it is neither an algorithm nor a policy. Pass the model, such as PPO.load(path).")
    network, outputs = _network(policy)
    observed, acted = policy.observation_space, policy.action_space
    agent = agent_for(network, observed, acted, outputs, bool(policy.normalize_images), options.layout)
    agent = replace(agent, masked=_is_masked(policy))
    if policy is model:
        return agent
    agent = replace(agent, metadata={**agent.metadata, EXPECTED: expected_from_games(model.ep_info_buffer or [])})
    if model.get_env() is not None:
        agent = as_it_trains(agent, model.get_env())
    normalised = outputs in ("logits", "scores") and model._last_original_obs is not None
    if normalised and model.get_vec_normalize_env() is None:  # It was loaded from a file without them.
        return replace(agent, wrappers=(*agent.wrappers, MissingStatistics()))
    return agent


def _network(policy: Any) -> tuple[nn.Module, Outputs]:
    if hasattr(policy, "quantile_net"):
        return nn.Sequential(_on_floats(policy.quantile_net), net.QuantileMean(policy.n_quantiles)), "q"
    if hasattr(policy, "q_net"):
        return _on_floats(policy.q_net), "q"
    if hasattr(policy, "mlp_extractor"):
        return _actor_critic(policy), "logits"
    if hasattr(policy, "actor"):
        return _with_q_critics(policy), "actions"
    if hasattr(policy, "action_net"):
        _check_acts_as_usual(policy)
        finish = finishing(policy.action_space, squashed=policy.squash_output)
        return nn.Sequential(policy.features_extractor, policy.action_net, finish), "scores"
    raise _own_way(policy)


def _on_floats(model: Any) -> nn.Module:
    """A copy that takes its images already scaled, and its codes as one-hot vectors."""
    own: Any = snapshot(model)
    floats: dict[str, Any] = dict.fromkeys(by_name(model.observation_space), spaces.Box(0, 1, (1,)))
    own.observation_space = floats[ONLY] if ONLY in floats else spaces.Dict(floats)
    return own


class _Method(nn.Module):
    """One method of a module as a module."""

    def __init__(self, module: nn.Module, name: str) -> None:
        super().__init__()
        self.module, self.name = module, name

    def forward(self, x: Any) -> Any:
        return getattr(self.module, self.name)(x)


def _actor_critic(policy: Any) -> nn.Module:
    _check_acts_as_usual(policy)
    hidden = policy.mlp_extractor
    actor = nn.Sequential(policy.pi_features_extractor, _Method(hidden, "forward_actor"), policy.action_net)
    critic = nn.Sequential(policy.vf_features_extractor, _Method(hidden, "forward_critic"), policy.value_net)
    if getattr(policy.action_dist, "bijector", None):
        actor.append(nn.Tanh())
    actor.append(finishing(policy.action_space, squashed=policy.squash_output, masked=_is_masked(policy)))
    if not hasattr(policy, "lstm_actor"):
        return net.Towers(actor, critic)
    critics = policy.critic if policy.lstm_critic is None else policy.lstm_critic
    return TowersWithLSTM(actor, critic, policy.lstm_actor, critics)


def _with_q_critics(policy: Any) -> nn.Module:
    _check_acts_as_usual(policy)
    own, critics = policy.actor, policy.critic.q_networks
    if hasattr(own, "latent_pi"):
        _check_acts_as_usual(own, "get_action_dist_params")
        actor: nn.Module = nn.Sequential(own.features_extractor, own.latent_pi, own.mu, nn.Tanh())
    else:
        actor, critics = _on_floats(own), critics[:1]
    quantiles = hasattr(policy.critic, "n_quantiles")
    finish = finishing(policy.action_space, squashed=True)
    return net.QCritics(actor, finish, policy.critic.features_extractor, critics, quantiles=quantiles)


def _check_acts_as_usual(policy: Any, *more: str) -> None:
    methods = [getattr(policy, name) for name in (*ACTING, *more) if hasattr(policy, name)]
    distribution = getattr(policy, "action_dist", None)
    if not all(map(_is_theirs, methods)) or not (distribution is None or _is_theirs(type(distribution))):
        raise _own_way(policy)


def _own_way(policy: Any) -> WhyrlError:
    return WhyrlError(
        f"its {type(policy).__name__} acts in a way of its own. Pass a module of yours that calls it, and returns "
        "its logits, its distribution or its deterministic action."
    )
