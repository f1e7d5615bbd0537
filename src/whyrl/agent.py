"""A trained network, and what it takes to feed it."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.preprocessing import Preprocessing
from whyrl.graph.graph import Graph, Outputs, read
from whyrl.graph.mode import plain_float32
from whyrl.graph.ops import Conv
from whyrl.graph.trace import Trace
from whyrl.kernels.pixels import to_network
from whyrl.levels.level import Level
from whyrl.levels.representation import Representation

CHUNK_FLOATS = 3 * 2**20  # Activations held at once: enough to batch well, and few enough to stay in cache.
RECURRENT = "it is recurrent, and whyrl explains feed-forward agents only for now."


@dataclass(eq=False)
class Agent:
    """Made by `whyrl.load`. It holds its own evaluation-mode copy of the network."""

    network: nn.Module = field(repr=False)
    name: str = "agent"
    declared_outputs: Outputs | None = None
    scale: float | None = None
    device: str = "cpu"
    env: Any = None  # A name, an environment or a factory.
    preprocessing: Preprocessing = field(default_factory=Preprocessing)  # Used if `env` names an Atari game.
    view: Representation | None = None  # How a level agent sees a level.
    input_shape: tuple[int, ...] | None = None
    takes_bytes: bool = False  # It is known to take images from 0 to 255.
    needs_scale: bool = False  # Its file does not say what range it takes.
    missing: str = ""  # What the user must supply before it can play.
    metadata: dict[str, Any] = field(default_factory=dict, repr=False)
    _graphs: dict[tuple[int, ...], Graph] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_graphs": {}}

    @property
    def outputs(self) -> Outputs:
        """What the network returns. A bare module's softmax is noticed when it first runs."""
        return next((graph.outputs for graph in self._graphs.values()), self.declared_outputs or "q")

    @property
    def blank(self) -> float:
        """The input that stands for something hidden."""
        return self.view.blank if self.view else 0.0

    def predict(self, states: Any) -> np.ndarray:
        """`(N, actions)`: Q-values, or probabilities for a policy."""
        graph, scores = self._run(states)
        return finite(graph.predictions(scores).cpu().numpy())

    def scores(self, states: Any) -> np.ndarray:
        """`(N, actions)`: Q-values, or logits for a policy."""
        return finite(self._run(states)[1].cpu().numpy())

    def _run(self, states: Any) -> tuple[Graph, Tensor]:
        batch = self.episode_of(states).observations
        graph = self.graph(batch)
        size = chunk_size(graph)
        with plain_float32(self.device):
            chunks = [graph.run(self.inputs(batch[i : i + size]))[graph.scores] for i in range(0, len(batch), size)]
        return graph, torch.cat(chunks)

    def episode_of(self, states: Any) -> Episode:
        """Any form of states as an episode whose observations this agent can take."""
        if isinstance(states, Level):
            states = [states]
        if isinstance(states, list | tuple) and states and all(isinstance(state, Level) for state in states):
            if self.view is None:
                raise WhyrlError(f"Levels were given, but {self.name} is not a level agent. Try whyrl.load('zelda').")
            return self.view.episode(states)
        episode = states if isinstance(states, Episode) else Episode(_array(states))
        if self.view and episode.observations.ndim == 4:
            episode = self.view.adopt(episode)
        self._check(episode.observations)
        return episode

    def inputs(self, states: np.ndarray) -> Tensor:
        return to_network(states, 1.0 if self.scale is None else self.scale).to(self.device)

    def graph(self, states: np.ndarray) -> Graph:
        """The network's graph for states like these."""
        shape = states.shape[1:]
        if shape not in self._graphs:
            try:
                self._graphs[shape] = read(self.network, self.inputs(states[:1]), self.declared_outputs)
                _check_layout(self._graphs[shape])
            except WhyrlError:
                self._graphs.pop(shape, None)
                raise
            except Exception as error:  # The user's own code.
                cause = str(error).partition("\n")[0] or repr(error)
                raise WhyrlError(
                    f"{self.name} cannot take states of shape {shape}: {cause}. "
                    "States are a batch, (N, channels, rows, columns) or (N, features), and are its only argument."
                ) from error
        graph = self._graphs[shape]
        if self.scale is None and states.dtype == np.uint8 and states.ndim == 4 and not self.takes_bytes:
            self._check_scale(graph, states)
        return graph

    def _check(self, states: np.ndarray) -> None:
        if states.ndim not in (2, 3, 4) or states.shape[1:] != (self.input_shape or states.shape[1:]):
            needed = ", ".join(map(str, self.input_shape or ("channels", "rows", "columns")))
            raise WhyrlError(
                f"The states have shape {states.shape}, but {self.name} needs a batch shaped (N, {needed})"
                f"{'' if self.input_shape else ' or (N, features)'}. Give one state as `state[None]`."
            )
        if not states.size:
            raise WhyrlError(f"There are no states: their shape is {states.shape}.")
        if states.dtype.kind == "f":
            low, high = float(states.min()), float(states.max())
            if not max(-low, high) <= np.finfo(np.float32).max:
                raise WhyrlError("The states hold NaN or infinity. Only finite numbers can be explained.")
            if self.takes_bytes and 0 < high <= 1 and (states % 1).any():
                raise WhyrlError(
                    f"The states lie between 0 and 1, but {self.name} takes 0 to 255 and scales them itself."
                )

    def _check_scale(self, graph: Graph, states: np.ndarray) -> None:
        if "scales bytes" not in graph.memo:
            if states.max() <= 1:  # One-hot tiles.
                return
            brightest = self.inputs(states[[states.reshape(len(states), -1).max(1).argmax()]])
            peak = Trace(self.network, brightest * (255 / brightest.max())).first_layer_peak
            graph.memo["scales bytes"] = peak is not None and peak < 32
        if not graph.memo["scales bytes"] and states.max() > 1:
            raise WhyrlError(
                f"The states are bytes from 0 to 255, and {self.name} does not scale them itself. Say how it was "
                "trained: scale=1/255 (--scale 1/255) for inputs from 0 to 1, or scale=1 for raw bytes."
            )


@plain_float32()
def snapshot(module: nn.Module, *, check: bool = True) -> nn.Module:
    """A float32, evaluation-mode copy, so that the user's own module is never touched."""
    module = module.module if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel) else module
    module = getattr(module, "_orig_mod", module)  # From torch.compile.
    if any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in module.modules()):
        raise WhyrlError(f"Cannot explain {type(module).__name__}: {RECURRENT}")
    cached = (value for part in module.modules() for value in vars(part).values() if isinstance(value, Tensor))
    try:  # Tensors left over from a training step cannot be copied as they are.
        own = copy.deepcopy(module, {id(tensor): tensor.detach().clone() for tensor in cached})
    except Exception as error:
        raise WhyrlError(f"Cannot copy {type(module).__name__} ({error}). Pass only the network itself.") from error
    broken = [name for name, tensor in own.named_parameters() if check and not tensor.isfinite().all()]
    for name in broken + [name for name, tensor in own.named_buffers() if check and tensor.isnan().any()]:
        raise WhyrlError(f"The weights {name!r} hold NaN or infinity: training diverged. Use an earlier checkpoint.")
    for parameter in own.parameters():
        parameter.requires_grad_(False).grad = None
    own.eval()
    return own.to("cpu", torch.float32)


def _check_layout(graph: Graph) -> None:
    """Summing a channel-last state over its first axis would give nonsense."""
    shape, first = graph.input.shape, next((op for op in graph.path(graph.scores) if isinstance(op, Conv)), None)
    if first and len(shape) == 3 and shape != first.inputs[0].shape == (shape[2], *shape[:2]):
        raise WhyrlError(
            f"The states are channel-last, {shape}, and whyrl needs images as (N, channels, rows, columns). "
            "Transpose them, and pass the part of the network that follows its own permute."
        )


def chunk_size(graph: Graph) -> int:
    if "chunk" not in graph.memo:
        graph.memo["chunk"] = max(1, CHUNK_FLOATS // sum(op.size for op in graph.path(graph.scores)))
    return int(graph.memo["chunk"])


def sample(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One action for each distribution in the last axis."""
    totals = probabilities.cumsum(-1, dtype=float)
    return np.asarray((totals <= rng.random((*totals.shape[:-1], 1)) * totals[..., -1:]).sum(-1))


def finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise WhyrlError("The network's outputs hold NaN or infinity on these states. Check their range and `scale`.")
    return outputs


def _array(states: Any) -> np.ndarray:
    if isinstance(states, Tensor):
        states = states.detach().cpu()
        states = states.float() if states.is_floating_point() else states
    try:
        array = np.asarray(states)
    except ValueError as error:
        raise WhyrlError("The states differ in shape. Give a batch of equally shaped states.") from error
    if array.dtype.kind not in "buif":
        raise WhyrlError(
            f"The states are a {type(states).__name__} of {array.dtype}. Give an Episode, a list of Level or an array "
            "of numbers; dict observations are not supported yet."
        )
    return array
