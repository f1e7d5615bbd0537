"""The method that `explain` uses when none is named. It works on any agent."""

from math import prod

from whyrl.agent.player import Player
from whyrl.methods.lrp.tables import obstacle
from whyrl.methods.regions import MOST_PARTS
from whyrl.methods.table import METHODS, Method


def default_method(player: Player) -> Method:
    """The first sensor's choice, or that of an image if there is one.

    Too many features for Shapley values are treated like an image. Where LRP has no rule, it is occlusion.
    """
    sensors = sorted(player.sensors.values(), key=lambda sensor: not sensor.fine_grained)
    method = METHODS[sensors[0].default_method]
    if method.name == "shapley" and sum(prod(sensor.map_shape) for sensor in sensors) > MOST_PARTS:
        method = METHODS["argmax"]
    if not method.reads_graph:
        return method
    graph = player.graph_for(player.wiring.example) if player.graph.branches else player.graph
    return METHODS["occlusion"] if obstacle(graph, graph.scores) else method
