"""The resources that bound pods hold on each node, which checked commits read."""

from collections import defaultdict

from apiserver.model.core.fit import NodeLoad
from apiserver.model.core.gpu_allocation import allot, named_shares
from apiserver.model.core.gpus.values import Shares
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held


class NodeUsage:
    """The parsed pods and nodes, each node's load, and who last placed a pod on each node."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.nodes: dict[str, Node] = {}
        self.loads: dict[str, NodeLoad] = defaultdict(NodeLoad)
        # By node: its latest placement's version and replica, and the version of the latest by another replica.
        self._placed: dict[str, tuple[int, str, int]] = {}

    def set_pod(self, key: str, pod: Pod | None, version: int, placed_by: str = "") -> None:
        old = self.pods.get(key)
        if pod is None:
            del self.pods[key]
        else:
            self.pods[key] = pod
        if old and old.node and not old.finished:
            if (
                pod
                and not pod.finished
                and old.node == pod.node
                and old.shape is pod.shape
                and (old.annotations is pod.annotations or held(old) is held(pod))
                and old.gpus == pod.gpus
            ):
                return
            self.loads[old.node].remove(old)
        if pod and pod.node and not pod.finished:
            self.loads[pod.node].add(pod)
            if not (old and old.node):
                latest, by, other = self._placed.get(pod.node, (0, "", 0))
                self._placed[pod.node] = version, placed_by, other if by == placed_by else latest

    def set_node(self, name: str, node: Node | None) -> None:
        if node is None:
            del self.nodes[name]
        else:
            self.nodes[name] = node

    def shares_for(self, pod: Pod, node_name: str) -> Shares:
        """Return the devices to name on a pod that comes to the node. A pod that has run keeps those that it had."""
        node = self.nodes.get(node_name)
        if node is None or node.gpus is None:
            return ()
        kept = named_shares(pod, node.gpus) if pod.phase == "Running" else ()
        return kept or allot(pod, node.gpus, self.loads[node_name].free_gpus(node.gpus))

    def placed_since(self, node: str, version: int, replica: str) -> bool:
        """Tell whether another replica has placed a pod on the node since `version`. A replica knows of its own."""
        latest, by, other = self._placed.get(node, (0, "", 0))
        return (other if by == replica else latest) > version
