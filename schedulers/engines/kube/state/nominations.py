"""Pods that have preempted, and the nodes on which room is being made for them."""

from apiserver.model.core.pod import Pod


class Nominations:
    """Each pod's nominated node, as upstream's PodNominator keeps it."""

    def __init__(self) -> None:
        self.by_node: dict[str, dict[str, Pod]] = {}
        self.node_of: dict[str, str] = {}  # the node's name, by the pod's UID

    def nominate(self, pod: Pod, node: str) -> None:
        """Nominate the pod to the node. An empty name ends the pod's nomination."""
        if before := self.node_of.pop(pod.uid, None):
            del self.by_node[before][pod.uid]
            if not self.by_node[before]:
                del self.by_node[before]
        if node:
            self.node_of[pod.uid] = node
            self.by_node.setdefault(node, {})[pod.uid] = pod

    def ahead_of(self, pod: Pod, node: str) -> list[Pod]:
        """Return the other pods nominated to the node that this pod must leave room for."""
        nominees = self.by_node.get(node)
        if not nominees:
            return []
        return [
            other for other in nominees.values() if other.shape.priority >= pod.shape.priority and other.uid != pod.uid
        ]
