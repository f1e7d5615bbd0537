"""A state dict with the user's own class."""

import runpy
import sys
from pathlib import Path
from typing import Any

from torch import nn

from whyrl.agent.agent import Agent
from whyrl.agent.snapshot import snapshot
from whyrl.core.errors import WhyrlError, unknown
from whyrl.loaders.tensors import state_dicts, summary, the_one


def build(model: Any) -> nn.Module:
    """A module of our own from a module, a class or "file.py:Name"."""
    if isinstance(model, nn.Module):
        return snapshot(model, check=False)
    try:
        module = (_find(model) if isinstance(model, str) else model)()
    except WhyrlError:
        raise
    except (Exception, SystemExit) as error:  # The user's own code.
        raise WhyrlError(f"Cannot make {model}, called without arguments: {type(error).__name__}: {error}") from error
    if not isinstance(module, nn.Module):
        raise WhyrlError(f"{model} returned a {type(module).__name__}, not a torch.nn.Module.")
    return module


def _find(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    if not file or not name.isidentifier():
        raise WhyrlError(f"The model is given as {spec!r}; write it as FILE.py:Class.")
    if not Path(file).is_file():
        raise WhyrlError(f"Cannot read the model file {file}: there is no such file.")
    sys.path.insert(0, str(Path(file).resolve().parent))  # It may import its neighbours.
    try:
        names = runpy.run_path(file, run_name="whyrl_model")
    finally:
        sys.path.pop(0)
    if name not in names:
        raise unknown(f"name in {file}:", name, [n for n, value in names.items() if isinstance(value, type)])
    return names[name]


def fit(module: nn.Module, checkpoint: Any) -> Agent:
    """Fill `module` with the weights in the checkpoint that match it."""
    candidates, own = state_dicts(checkpoint), module.state_dict()
    if not candidates:
        raise WhyrlError("it holds no state dict. Save one with torch.save(model.state_dict(), path).")
    names = dict(zip(state_dicts(own).get("", {}), own, strict=False))
    needed = {bare: own[name] for bare, name in names.items()}
    faults = {place: _faults(weights, needed) for place, weights in candidates.items()}
    if all(faults.values()):
        raise WhyrlError(f"its weights do not fit {type(module).__name__}. {min(faults.values(), key=len)}")
    weights = candidates[the_one([place for place in faults if not faults[place]])]
    module.load_state_dict({**own, **{names[key]: tensor for key, tensor in weights.items()}})
    return Agent(module)


def _faults(weights: dict[str, Any], needed: dict[str, Any]) -> str:
    missing = {k: v for k, v in needed.items() if k not in weights and not k.endswith("num_batches_tracked")}
    extra = {k: v for k, v in weights.items() if k not in needed}
    other = [k for k in weights if k in needed and weights[k].shape != needed[k].shape]
    parts = [
        f"{k} is {tuple(weights[k].shape)} in the file and {tuple(needed[k].shape)} in the class." for k in other[:3]
    ]
    parts += [
        f"Only {where} has {summary(keys, 4)}." for where, keys in (("the class", missing), ("the file", extra)) if keys
    ]
    return " ".join(parts)
