"""A saved `.zip`. Its pickles are read as data, and its network is rebuilt from the weights."""

import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from gymnasium import spaces
from torch import nn

from whyrl.agent.agent import Agent
from whyrl.core.actions import Outputs
from whyrl.core.errors import WhyrlError
from whyrl.core.shortfall import EXPECTED, expected_from_games
from whyrl.loaders import networks as net
from whyrl.loaders import own_model
from whyrl.loaders.inert import number
from whyrl.loaders.networks import Weights
from whyrl.loaders.normalization import MissingStatistics
from whyrl.loaders.options import Options
from whyrl.loaders.saved_spaces import saved_space, unpickled
from whyrl.loaders.sb3.policies import Joined, TowersWithLSTM, agent_for, finishing
from whyrl.loaders.tensors import read_torch, state_dicts

LIVE = "Load it with Stable-Baselines3 and pass the live model to whyrl.load."


@dataclass(frozen=True)
class Saved:
    data: dict[str, Any]
    weights: Weights
    observed: Any
    acted: Any
    model: Any  # The user's class for a custom extractor.

    @property
    def settings(self) -> dict[str, Any]:
        """Only those that the user set."""
        return self.data["policy_kwargs"]

    @property
    def masked(self) -> bool:
        return "maskable" in self.data["policy_class"]["__module__"]

    def under(self, prefix: str) -> Weights:
        start = f"{prefix}."
        return {key.removeprefix(start): tensor for key, tensor in self.weights.items() if key.startswith(start)}

    def has(self, prefix: str) -> bool:
        return bool(self.under(prefix))

    def layers(self, prefix: str) -> list[nn.Module]:
        """Those of a sequence, or the one layer of that name."""
        names = [prefix] if f"{prefix}.weight" in self.weights else net.numbered(self.weights, prefix)
        return [net.named(self.weights, name) for name in names]

    def activation(self, default: type[nn.Module] = nn.ReLU) -> type[nn.Module]:
        text = self.settings.get("activation_fn")
        if text is None:
            return default
        if not text.startswith("<class 'torch.nn.modules.activation.") or _class_name(text) == "PReLU":
            raise WhyrlError(f"its activation, {text[:80]}, cannot be rebuilt from its name. {LIVE}")
        return getattr(nn.modules.activation, _class_name(text))

    def mlp(self, prefix: str) -> nn.Module:
        if not self.has(prefix):
            raise WhyrlError(f"its weights have no layers named {prefix}. {LIVE}")
        return net.mlp(self.layers(prefix), self.activation())

    def extractor(self, prefix: str) -> nn.Module:
        custom = self.settings.get("features_extractor_class", "")
        if custom and not custom.startswith("<class 'stable_baselines3.common.torch_layers."):
            return self._custom_extractor(prefix, _class_name(custom))
        if self.model is not None:
            raise WhyrlError("it describes its own network, so leave out --model.")
        if isinstance(self.observed, spaces.Dict):
            return Joined({name: self._standard_extractor(f"{prefix}.extractors.{name}") for name in self.observed})
        return self._standard_extractor(prefix)

    def _standard_extractor(self, prefix: str) -> nn.Module:
        if not self.has(prefix):
            return nn.Flatten()
        trunk = net.convolutions(self.weights, net.numbered(self.weights, f"{prefix}.cnn"))
        return nn.Sequential(trunk, nn.Flatten(), net.named(self.weights, f"{prefix}.linear.0"), nn.ReLU())

    def _custom_extractor(self, prefix: str, name: str) -> nn.Module:
        if self.model is None:
            raise WhyrlError(
                f"it has a custom features extractor, {name}, whose code is not read. Name its class with "
                f"--model FILE.py:{name} (in Python, model=), or pass the live model to whyrl.load."
            )
        settings = self.settings.get("features_extractor_kwargs", {})
        module = own_model.build_extractor(self.model, self.observed, settings)
        return own_model.filled(module, {"": self.under(prefix)})

    def lstm(self, prefix: str) -> nn.LSTM:
        own = self.under(prefix)
        inputs, size = own["weight_ih_l0"].shape[1], own["weight_hh_l0"].shape[1]
        depth = sum(key.startswith("weight_hh") for key in own)
        lstm = nn.LSTM(inputs, size, depth, bias="bias_ih_l0" in own, device="meta")
        lstm.load_state_dict(own, assign=True)
        return lstm


def _dqn(saved: Saved) -> nn.Module:
    return nn.Sequential(saved.extractor("q_net.features_extractor"), saved.mlp("q_net.q_net"))


def _qrdqn(saved: Saved) -> nn.Module:
    quantiles = len(saved.layers("quantile_net.quantile_net")[-1].weight) // int(saved.acted.n)  # type: ignore[arg-type]
    extractor = saved.extractor("quantile_net.features_extractor")
    return nn.Sequential(extractor, saved.mlp("quantile_net.quantile_net"), net.QuantileMean(quantiles))


def _actor_critic(saved: Saved) -> nn.Module:
    def tower(role: str, hidden: str, head: str) -> nn.Sequential:
        own = f"{role}_features_extractor"
        layers = [*saved.layers("mlp_extractor.shared_net"), *saved.layers(f"mlp_extractor.{hidden}")]
        return nn.Sequential(
            saved.extractor(own if saved.has(own) else "features_extractor"),
            net.mlp([*layers, net.named(saved.weights, head)], saved.activation(nn.Tanh)),
        )

    actor, critic = tower("pi", "policy_net", "action_net"), tower("vf", "value_net", "value_net")
    squashed = bool(saved.settings.get("squash_output"))
    if squashed and saved.data.get("use_sde"):
        actor.append(nn.Tanh())
    actor.append(finishing(saved.acted, squashed=squashed, masked=saved.masked))
    if not saved.has("lstm_actor"):
        return net.Towers(actor, critic)
    critics = saved.lstm("lstm_critic") if saved.has("lstm_critic") else next(iter(saved.layers("critic")), None)
    return TowersWithLSTM(actor, critic, saved.lstm("lstm_actor"), critics)


def _ars(saved: Saved) -> nn.Module:
    linear = len(saved.layers("action_net")) == 1 and "net_arch" not in saved.settings
    squashed = isinstance(saved.acted, spaces.Box) and bool(saved.settings.get("squash_output", not linear))
    squash = nn.Tanh() if squashed else nn.Identity()
    return nn.Sequential(nn.Flatten(), saved.mlp("action_net"), squash, finishing(saved.acted, squashed=squashed))


def _soft_actor(saved: Saved) -> nn.Module:
    hidden = net.activated(saved.layers("actor.latent_pi"), saved.activation())
    actor = nn.Sequential(saved.extractor("actor.features_extractor"), hidden, saved.mlp("actor.mu"))
    if saved.has("actor.mu.0"):  # With gSDE, the mean is clipped.
        limit = float(saved.settings.get("clip_mean", 2))
        actor.append(nn.Hardtanh(-limit, limit))
    return actor.append(nn.Tanh())


def _sac(saved: Saved, *, quantiles: bool = False) -> nn.Module:
    count = len({key.split(".")[1] for key in saved.weights if key.startswith("critic.qf")})
    critics = [saved.mlp(f"critic.qf{number}") for number in range(count)]
    extractor = saved.extractor("critic.features_extractor")
    finish = finishing(saved.acted, squashed=True)
    return net.QCritics(_soft_actor(saved), finish, extractor, critics, quantiles=quantiles)


def _td3(saved: Saved) -> nn.Module:
    actor = nn.Sequential(saved.extractor("actor.features_extractor"), saved.mlp("actor.mu"), nn.Tanh())
    extractor = saved.extractor("critic.features_extractor")
    return net.QCritics(actor, finishing(saved.acted, squashed=True), extractor, [saved.mlp("critic.qf0")])


POLICIES: dict[str, tuple[Callable[[Saved], nn.Module], Outputs]] = {  # By the module of the policy's class.
    "stable_baselines3.dqn.policies": (_dqn, "q"),
    "sb3_contrib.qrdqn.policies": (_qrdqn, "q"),
    "stable_baselines3.common.policies": (_actor_critic, "logits"),
    "sb3_contrib.common.maskable.policies": (_actor_critic, "logits"),
    "sb3_contrib.common.recurrent.policies": (_actor_critic, "logits"),
    "sb3_contrib.ars.policies": (_ars, "scores"),
    "stable_baselines3.sac.policies": (_sac, "actions"),
    "sb3_contrib.tqc.policies": (partial(_sac, quantiles=True), "actions"),
    "stable_baselines3.td3.policies": (_td3, "actions"),
}


def read(path: Path, options: Options) -> Agent:
    with zipfile.ZipFile(path) as archive:
        data, policy = json.loads(archive.read("data")), archive.read("policy.pth")
    module = data["policy_class"].get("__module__", "")
    if module not in POLICIES:
        raise WhyrlError(
            f"its policy class comes from {module or 'code of your own'}, which whyrl cannot rebuild. {LIVE}"
        )
    build, outputs = POLICIES[module]
    weights = state_dicts(read_torch(io.BytesIO(policy)))[""]
    observed, acted = saved_space(data["observation_space"]), saved_space(data["action_space"])
    saved = Saved(data, weights, observed, acted, options.model)
    divides = bool(saved.settings.get("normalize_images", True))
    agent = agent_for(build(saved), observed, acted, outputs, divides, options.layout)
    # With a replay buffer, the original observation is kept whether or not there was a VecNormalize.
    normalised = outputs in ("logits", "scores") and data.get("_last_original_obs") is not None
    return replace(
        agent,
        masked=saved.masked,
        wrappers=(MissingStatistics(),) if normalised else (),
        metadata={**agent.metadata, EXPECTED: expected_from_games(_last_games(data.get("ep_info_buffer")))},
    )


def _last_games(entry: Any) -> list[dict[str, Any]]:
    """A pickled deque has them as its items, or from older Pythons as its argument."""
    games = entry if isinstance(entry, list) else []
    if (record := unpickled(entry)) is not None:
        games = record.items or next(iter(record.args), [])
    return [{key: number(game[key]) for key in ("r", "l")} for game in games]


def _class_name(text: str) -> str:
    return text.strip("<>'").rpartition(".")[2]
