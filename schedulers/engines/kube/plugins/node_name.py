"""Keeps a pod that names its node to that node."""

from schedulers.engines.kube.api import SKIP, Cycle, Filter, NodeInfo, Status, unresolvable


class NodeName(Filter):
    def pre_filter(self, cycle: Cycle) -> Status | None:
        return None if cycle.pod.node else SKIP

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        return None if node.name == cycle.pod.node else unresolvable("node(s) didn't match the requested node name")
