"""The filter for host ports."""

from collections.abc import Hashable

from apiserver.model.core.fit import NODE_PORTS_REASON
from apiserver.model.core.pod import Pod
from schedulers.engines.kube.api import Cycle, Filter, Hints, NodeInfo, Reads, Shape, Status, events, unschedulable

_TAKEN = unschedulable(NODE_PORTS_REASON)


class NodePorts(Filter):
    """Refuses nodes on which another pod uses one of the pod's host ports."""

    reads = Reads.NODE_AND_PODS

    def concerns(self, shape: Shape) -> bool:
        return bool(shape.ports)

    def cache_key(self, shape: Shape) -> Hashable:
        return shape.ports

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        return _TAKEN if node.load.ports and not node.load.has_ports_for(cycle.shape.ports) else None

    def hints(self) -> Hints:
        return {events.POD_DELETED: _frees_a_port, events.NODE_ADDED: events.always}


def _frees_a_port(pod: Pod, old: Pod, new: None) -> bool:
    return any(wanted.clashes(freed) for wanted in pod.shape.ports for freed in old.shape.ports)
