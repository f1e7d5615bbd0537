"""A state dict with the user's own class."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
from torch import Tensor, nn

from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import snapshot
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import Preprocessing
from whyrl.core.user_code import find, running
from whyrl.environments.making import opened
from whyrl.environments.wrappers import Env
from whyrl.loaders.networks import Weights
from whyrl.loaders.options import Options
from whyrl.loaders.tensors import bare, state_dicts, summary, the_one

FROM_ENV = {  # What a constructor is given, by the names that its parameters usually have.
    "env envs environment": lambda env: AsVector(env),
    "observation_space obs_space": lambda env: env.observation_space,
    "action_space act_space": lambda env: env.action_space,
    "state_shape obs_shape observation_shape input_shape": lambda env: env.observation_space.shape,
    "action_shape": lambda env: env.action_space.shape or int(env.action_space.n),
    "n_observations state_dim state_size obs_dim obs_size": lambda env: gymnasium.spaces.flatdim(env.observation_space),
    "n_actions num_actions action_dim act_dim action_size": lambda env: gymnasium.spaces.flatdim(env.action_space),
}
ARGUMENTS = {name: read for names, read in FROM_ENV.items() for name in names.split()}


class AsVector(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An environment that also has a vector environment's attributes, which CleanRL's classes read."""

    num_envs = 1

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space


def build(options: Options) -> nn.Module:
    """A module of our own from a module, a class or "file.py:Name"."""
    make = _maker(options.model)
    needed = _required(make)
    if not needed:
        return _made(make, options.model)
    if not set(needed) <= ARGUMENTS.keys():
        raise WhyrlError(
            f"{_shown(options.model)} needs the arguments {', '.join(needed)}, and whyrl can give it only the "
            "environment, its spaces or their sizes. Write a function that makes the network, and name that instead."
        )
    if options.env is None:
        raise WhyrlError(f"{_shown(options.model)} is made from its environment. Name that with --env (env=).")
    with opened(options.env, options.preprocessing or Preprocessing()) as env:
        with running(f"read {', '.join(needed)} from the environment"):
            arguments = {name: ARGUMENTS[name](env) for name in needed}
        return _made(make, options.model, **arguments)


def build_extractor(model: Any, space: Any, settings: Any) -> nn.Module:
    """A Stable-Baselines3 features extractor, called as its policy called it."""
    make = _maker(model)
    if not inspect.signature(make).parameters:
        return _made(make, model)
    if not isinstance(settings, dict):  # They were not all plain data, and only their pickle is whole.
        raise WhyrlError(
            f"its extractor's settings, {str(settings)[:200]}, hold Python objects. Write a function without "
            "arguments that makes the extractor, and name that with --model."
        )
    return _made(make, model, space, **settings)


def _maker(model: Any) -> Any:
    make = find(model, "model") if isinstance(model, str) else model
    if isinstance(make, nn.Module):
        return lambda: make
    if not callable(make):
        raise WhyrlError(f"The model is a {type(make).__name__}. Give a module, its class, or FILE.py:Class.")
    return make


def _required(make: Any) -> list[str]:
    parameters = inspect.signature(make).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _shown(model: Any) -> str:
    return getattr(model, "__name__", str(model))


def _made(make: Any, model: Any, /, *arguments: Any, **settings: Any) -> nn.Module:
    with running(f"make {_shown(model)}"):
        module = make(*arguments, **settings)
    if not isinstance(module, nn.Module):
        raise WhyrlError(f"{_shown(model)} returned a {type(module).__name__}, not a torch.nn.Module.")
    return snapshot(module, check=False)  # The user may still hold it.


def fit(options: Options, checkpoint: Any) -> Agent:
    candidates = state_dicts(checkpoint)
    if not candidates:
        raise WhyrlError("it holds no state dict. Save one with torch.save(model.state_dict(), path).")
    return Agent(filled(build(options), candidates))


def filled(module: nn.Module, candidates: Mapping[str, Weights]) -> nn.Module:
    """`module`, with the one set of weights that matches it."""
    own = module.state_dict()
    names = {bare(name): name for name, value in own.items() if isinstance(value, Tensor)}
    needed = {short: own[name] for short, name in names.items()}
    faults = {place: _faults(weights, needed) for place, weights in candidates.items()}
    if all(faults.values()):
        raise WhyrlError(f"its weights do not fit {type(module).__name__}. {min(faults.values(), key=len)}")
    weights = candidates[the_one([place for place in faults if not faults[place]])]
    module.load_state_dict({**own, **{names[key]: tensor for key, tensor in weights.items()}})
    return module


def _faults(weights: Weights, needed: Weights) -> str:
    missing = {k: v for k, v in needed.items() if k not in weights and not k.endswith("num_batches_tracked")}
    extra = {k: v for k, v in weights.items() if k not in needed}
    sized = [k for k in weights if k in needed and not nn.parameter.is_lazy(needed[k])]
    other = [k for k in sized if weights[k].shape != needed[k].shape]
    shapes = [f"{k} is {tuple(weights[k].shape)} in the file and {tuple(needed[k].shape)} in the class." for k in other]
    unmatched = {"the class": missing, "the file": extra}
    return " ".join(shapes[:3] + [f"Only {where} has {summary(keys, 4)}." for where, keys in unmatched.items() if keys])
