"""Keeps a pod that names its node to that node."""

from schedulers.engines.kube.api import Cycle, Filter, NodeInfo, Shape, Status, unresolvable


class NodeName(Filter):
    def concerns(self, shape: Shape) -> bool:
        return False  # as upstream, such a pod goes straight to its kubelet and never reaches the queue

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if cycle.pod.node in ("", node.name):
            return None
        return unresolvable("node(s) didn't match the requested node name")
