"""An agent that has met its states, so that its sensors, its actions and its graph are all known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from whyrl.agent.blueprint import Blueprint
from whyrl.agent.wiring import Wiring, tensors
from whyrl.core.actions import Actions
from whyrl.core.batches import Named
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.graph.calling import Tensors
from whyrl.graph.graph import MEMORY, Graph
from whyrl.graph.mode import plain_float32
from whyrl.graph.reading import read


@dataclass(frozen=True, eq=False)
class Player:
    agent: Blueprint
    sensors: Mapping[str, Sensor]
    actions: Actions
    wiring: Wiring

    @property
    def graph(self) -> Graph:
        return self.wiring.graph

    @property
    def remembers(self) -> bool:
        """A network may use its recurrent layers within one step, and carry nothing to the next."""
        return MEMORY in self.graph.outputs

    def inputs(self, states: Named, memories: np.ndarray | None = None) -> Tensors:
        return tensors(self.agent, self.sensors, states, memories)

    def run(self, states: Named, memories: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """The scores for one batch, and the memories that follow it."""
        graph = self.graph
        with plain_float32(self.agent.device):
            values = graph.values(self.inputs(states, memories))
            scores = finite(graph.compute(graph.scores, values).cpu().numpy())
            if not self.remembers:
                return scores, None
            return scores, graph.compute(graph.outputs[MEMORY], values).cpu().numpy()

    def scores(self, episode: Episode) -> np.ndarray:
        size = self.graph.chunk
        parts = (episode[start : start + size] for start in range(0, len(episode), size))
        return np.concatenate([self.run(part.states, part.memories)[0] for part in parts])

    def predict(self, episode: Episode) -> np.ndarray:
        return self.actions.predictions(self.scores(episode), episode.masks)

    def graph_for(self, state: Tensors) -> Graph:
        """The explicit graph of one state, for a network whose path depends on it."""
        return read(self.wiring.call, state, self.wiring.declared, this_state_only=True)

    def with_network(self, network: nn.Module, name: str) -> "Player":
        """The same player, with other weights."""
        call = replace(self.wiring.call, network=network)
        wiring = replace(self.wiring, call=call, graph=read(call, self.wiring.example, self.wiring.declared))
        return replace(self, agent=replace(self.agent, network=network, name=name), wiring=wiring)

    def check(self, states: Named) -> None:
        """Refuse states that are not finite, or whose pixels are on another scale than the network's."""
        for name, sensor in self.sensors.items():
            raw = states[name]
            if raw.dtype.kind == "f" and not max(-raw.min(), raw.max()) <= np.finfo(np.float32).max:
                raise WhyrlError("The states hold NaN or infinity. Only finite numbers can be explained.")
            if self.agent.takes_bytes and raw.dtype == np.uint8:
                continue
            if sensor.holds_bytes(raw):
                self._check_bytes(name)
            elif sensor.holds_fractions(raw):
                self._check_fractions(name)

    def _check_bytes(self, name: str) -> None:
        agent = self.agent
        if agent.takes_bytes or agent.scale == 1:
            return
        takes = self.wiring.pixel_range(name)
        if agent.scale is None and takes == "unknown":
            raise WhyrlError(
                f"The states are pixels from 0 to 255, and {agent.name} does not scale them itself. Say how it was "
                "trained: scale=1/255 (--scale 1/255) for inputs from 0 to 1, or scale=1 for raw bytes."
            )
        shrunk = agent.scale is not None and agent.scale < 1 / 32
        if shrunk and takes == "bytes" and not getattr(agent.network, "may_divide_twice", False):
            raise WhyrlError(
                f"A scale of {agent.scale:.3g} was given, but {agent.name} divides its pixels down itself. Leave the "
                "scale out. If it really was trained with both, put both into the module."
            )

    def _check_fractions(self, name: str) -> None:
        agent = self.agent
        enlarged = agent.scale is not None and agent.scale > 32
        if agent.takes_bytes or (not enlarged and self.wiring.pixel_range(name) == "bytes"):
            raise WhyrlError(
                f"The states lie between 0 and 1, but {agent.name} takes 0 to 255 and scales them itself. "
                "Give the pixels as the environment does."
            )


def finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise WhyrlError("The network's outputs hold NaN or infinity on these states. Check their range and `scale`.")
    return outputs
