"""The Cluster Autoscaler's limits on the whole cluster's cores, memory and GPUs."""

import math
from collections.abc import Iterable

from apiserver.model.core.node import Node
from apiserver.model.values.quantity import Resources, add_resources, parse_resources
from emulator.addons.autoscaling.supply import ScalingRules


class ClusterLimits:
    """The limits, held against the capacity of the given nodes, whether or not those are in a node group."""

    def __init__(self, rules: ScalingRules, nodes: Iterable[Node]) -> None:
        self._bounds = rules.totals
        self._total: Resources = {}
        for node in nodes if rules.totals else ():
            add_resources(self._total, _capacity(node))

    def room_for(self, node: Node) -> tuple[float, str]:
        """Return how many more such nodes the cluster may have, and the resource that limits them."""
        size = _capacity(node)
        rooms = (
            (max(0, (most - self._total.get(name, 0)) // size[name]), name)
            for name, (_, most) in self._bounds.items()
            if size.get(name)
        )
        return min(rooms, default=(math.inf, ""))

    def needs(self, node: Node) -> str:
        """Return a resource that would be below its minimum without the node, or empty text."""
        size = _capacity(node)
        for name, (least, _) in self._bounds.items():
            if size.get(name) and self._total[name] - size[name] < least:
                return name
        return ""

    def remove(self, node: Node) -> None:
        add_resources(self._total, _capacity(node), -1)


def _capacity(node: Node) -> Resources:
    return parse_resources(node.raw["status"].get("capacity"))
