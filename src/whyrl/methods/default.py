"""The methods that are used when none is named. They work on any agent."""

from collections.abc import Iterable
from math import prod

from whyrl.agent.player import Player
from whyrl.core.sensor import Sensor
from whyrl.methods.lrp.tables import obstacle
from whyrl.methods.regions import MOST_PARTS
from whyrl.methods.table import METHODS, Method


def default_method(player: Player) -> Method:
    """Too many features for Shapley values are treated like an image. Where LRP has no rule, it is occlusion."""
    sensors = player.sensors.values()
    method = METHODS[_leading(sensors).default_method]
    if method.name == "shapley" and sum(prod(sensor.map_shape) for sensor in sensors) > MOST_PARTS:
        method = METHODS["argmax"]
    if not method.reads_graph:
        return method
    graph = player.graph_for(player.wiring.example) if player.graph.branches else player.graph
    return METHODS["occlusion"] if obstacle(graph, graph.scores) else method


def reasoning_method(sensors: Iterable[Sensor]) -> Method:
    """The method that gives a sentence for each state."""
    return METHODS[_leading(sensors).reasoning_method]


def _leading(sensors: Iterable[Sensor]) -> Sensor:
    """An image if there is one, or else the first."""
    return max(sensors, key=lambda sensor: sensor.fine_grained)
