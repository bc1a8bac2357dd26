"""The plugin for `spec.nodeName`."""

from schedulers.engines.kube.api import Cycle, Filter, NodeInfo, Shape, Status, unresolvable


class NodeName(Filter):
    """Refuses every node but the one that the pod names."""

    def concerns(self, shape: Shape) -> bool:
        return False  # as upstream, a pod that names its node goes straight to the kubelet and is never queued

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        if cycle.pod.node in ("", node.name):
            return None
        return unresolvable("node(s) didn't match the requested node name")
