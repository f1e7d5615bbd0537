"""The method that `explain` uses when none is named. It works on any agent."""

from whyrl.agent.player import Player
from whyrl.methods.lrp.tables import obstacle
from whyrl.methods.table import METHODS, Method


def default_method(player: Player) -> Method:
    """The first sensor's choice, or that of an image if there is one. Where LRP has no rule, occlusion."""
    sensors = sorted(player.sensors.values(), key=lambda sensor: not sensor.fine_grained)
    method = METHODS[sensors[0].default_method]
    if not method.reads_graph:
        return method
    graph = player.graph_for(player.wiring.example) if player.graph.branches else player.graph
    return METHODS["occlusion"] if obstacle(graph, graph.scores) else method
