"""Stable-Baselines3 and sb3-contrib: saved `.zip` files, which need neither installed, and live models."""

import io
import json
import re
import zipfile
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from torch import nn

from whyrl.actions import Discrete
from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import RECURRENT
from whyrl.core.batches import ONLY
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import Preprocessing
from whyrl.loaders import networks as net
from whyrl.loaders.networks import Weights
from whyrl.loaders.normalization import normalized
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import read_torch, state_dicts
from whyrl.sensors import Image
from whyrl.sensors.recognise import recognise
from whyrl.sensors.spatial import FIRST

LIVE = "Load it with Stable-Baselines3 and pass the live model to whyrl.load."
POLICIES = {  # By module: where the weights are, and the default activation.
    "stable_baselines3.dqn.policies": ("q_net", nn.ReLU),
    "sb3_contrib.qrdqn.policies": ("quantile_net", nn.ReLU),
    "stable_baselines3.common.policies": ("", nn.Tanh),
}
EXTRACTORS = ("NatureCNN", "FlattenExtractor")


def _check_spaces(observation: str, action: str) -> None:
    if action != "Discrete":
        kind = "continuous" if action == "Box" else action
        raise WhyrlError(f"it has {kind} actions, and whyrl explains one discrete action a step only for now.")
    if observation != "Box":
        raise WhyrlError(f"it has {observation.lower()} observations, and whyrl explains arrays (Box) only for now.")


def _agent(network: nn.Module, shape: tuple[int, ...], actions: int, image: bool, *, policy: bool) -> Agent:
    """It sends an action's number from 0, wherever the environment's own numbers start."""
    sensor = Image(shape, FIRST) if image else recognise(np.zeros((1, *shape)))
    return Agent(
        network,
        {ONLY: sensor},
        Discrete.of(actions, "logits" if policy else "q"),
        takes_bytes=image,
        preprocessing=Preprocessing(stack=min(shape[0], 32), start_actions=(1, 2), zero_start=True),
    )


def read(archive: zipfile.ZipFile, options: Options) -> Agent:
    data = json.loads(archive.read("data"))
    module, settings, space = (
        data["policy_class"].get("__module__", ""),
        data["policy_kwargs"],
        data["observation_space"],
    )
    if "recurrent" in module:
        raise WhyrlError(RECURRENT)
    _check_spaces(_class_name(space[":type:"]), _class_name(data["action_space"][":type:"]))
    if module not in POLICIES:
        raise WhyrlError(
            f"its policy class comes from {module or 'code of your own'}, which whyrl cannot rebuild. {LIVE}"
        )
    extractor = settings.get("features_extractor_class", "stable_baselines3.common.torch_layers.FlattenExtractor")
    if "stable_baselines3." not in extractor or _class_name(extractor) not in EXTRACTORS:
        raise WhyrlError(
            f"it has a custom features extractor, {_class_name(extractor)}, whose code is not read. {LIVE}"
        )
    (prefix, default), weights = POLICIES[module], state_dicts(read_torch(io.BytesIO(archive.read("policy.pth"))))[""]
    activation, shape = (
        _activation(settings.get("activation_fn"), default),
        tuple(space.get("_shape") or space["shape"]),
    )
    pixels = len(shape) == 3 and space["dtype"] == "uint8" and set(re.findall(r"\d+", space["high"])) == {"255"}
    parts: list[nn.Module] = [net.Divide()] if pixels and settings.get("normalize_images", True) else []
    if prefix:
        head = net.mlp((net.named(weights, name) for name in net.numbered(weights, f"{prefix}.{prefix}")), activation)
        parts += [_extractor(weights, f"{prefix}.features_extractor"), head]
        if prefix == "quantile_net":
            parts.append(net.QuantileMean(head[-1].out_features // int(data["action_space"]["n"])))  # type: ignore[index]
    else:
        parts.append(net.ActorCritic(_tower(weights, "pi", activation), _tower(weights, "vf", activation)))
    if not prefix and data.get("_last_original_obs") is not None and options.normalization is None:
        raise WhyrlError(
            "it was trained under VecNormalize, whose statistics are in a file of their own. Give that file with "
            "--normalization (in Python, normalization=). If only rewards were scaled, give none (False)."
        )
    return _agent(nn.Sequential(*parts), shape, int(data["action_space"]["n"]), pixels, policy=not prefix)


def _class_name(text: str) -> str:
    return text.strip("<>'").rpartition(".")[2]


def _activation(text: str | None, default: type[nn.Module]) -> type[nn.Module]:
    if text is None:
        return default
    if not text.startswith("<class 'torch.nn.modules.activation.") or _class_name(text) == "PReLU":
        raise WhyrlError(f"its activation, {text[:80]}, cannot be rebuilt from its name. {LIVE}")
    return getattr(nn.modules.activation, _class_name(text))


def _extractor(weights: Weights, prefix: str) -> nn.Module:
    if not any(key.startswith(f"{prefix}.") for key in weights):
        return nn.Flatten()
    trunk = net.convolutions(weights, net.numbered(weights, f"{prefix}.cnn"))
    return nn.Sequential(trunk, nn.Flatten(), net.named(weights, f"{prefix}.linear.0"), nn.ReLU())


def _tower(weights: Weights, role: str, activation: type[nn.Module]) -> nn.Module:
    own = any(key.startswith(f"{role}_features_extractor.") for key in weights)
    tower, head = ("policy_net", "action_net") if role == "pi" else ("value_net", "value_net")
    hidden = [*net.numbered(weights, "mlp_extractor.shared_net"), *net.numbered(weights, f"mlp_extractor.{tower}")]
    return nn.Sequential(
        _extractor(weights, f"{role}_features_extractor" if own else "features_extractor"),
        net.mlp((net.named(weights, name) for name in [*hidden, head]), activation),
    )


def is_live(source: Any) -> bool:
    return any(base.__module__.startswith("stable_baselines3") for base in type(source).__mro__) and hasattr(
        source, "action_space"
    )


class _Method(nn.Module):
    """One method of a module as a module."""

    def __init__(self, module: nn.Module, name: str) -> None:
        super().__init__()
        self.module, self.name = module, name

    def forward(self, x: Any) -> Any:
        return getattr(self.module, self.name)(x)


def from_live(model: Any) -> Agent:
    """From an algorithm or its policy."""
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.preprocessing import is_image_space

    policy = getattr(model, "policy", model)
    if hasattr(policy, "lstm_actor"):
        raise WhyrlError(RECURRENT)
    space = policy.observation_space
    _check_spaces(
        type(space).__name__,
        "Discrete" if isinstance(policy.action_space, spaces.Discrete) else type(policy.action_space).__name__,
    )
    acting = ("forward", "extract_features", "_get_action_dist_from_latent")
    if hasattr(policy, "quantile_net"):
        network = nn.Sequential(policy.quantile_net, net.QuantileMean(policy.n_quantiles))
    elif hasattr(policy, "q_net"):
        network = nn.Sequential(policy.q_net)
    elif all(getattr(type(policy), name, None) is getattr(ActorCriticPolicy, name) for name in acting):
        actor = nn.Sequential(
            policy.pi_features_extractor, _Method(policy.mlp_extractor, "forward_actor"), policy.action_net
        )
        critic = nn.Sequential(
            policy.vf_features_extractor, _Method(policy.mlp_extractor, "forward_critic"), policy.value_net
        )
        scaling = [net.Divide()] if is_image_space(space) and policy.normalize_images else []
        network = nn.Sequential(*scaling, net.ActorCritic(actor, critic))
    else:
        raise WhyrlError(
            f"its {type(policy).__name__} acts in a way of its own. Pass a module that returns its logits."
        )
    pixels = len(space.shape) == 3 and space.dtype == np.uint8 and bool((space.high == 255).all())
    agent = _agent(network, space.shape, policy.action_space.n, pixels, policy=isinstance(policy, ActorCriticPolicy))
    if policy is model:
        return agent
    agent = replace(agent, env=_plain_env(model.get_env()))
    return normalized(agent, model.get_vec_normalize_env() or False)


def _plain_env(vector: Any) -> str | None:
    """The id of the training environment, if making it anew gives the same one."""
    spec = vector.get_attr("spec", [0])[0] if vector else None
    if spec is None or {wrapper.name for wrapper in spec.additional_wrappers} - {"Monitor"}:
        return None
    registered = gymnasium.registry.get(spec.id)
    settings = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    return spec.id if registered and registered.kwargs == settings else None
