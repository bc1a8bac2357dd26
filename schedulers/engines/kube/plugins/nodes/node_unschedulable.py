"""The filter for a Node's `spec.unschedulable`."""

from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, tolerated
from schedulers.engines.kube.api import Shape, unresolvable
from schedulers.engines.kube.plugins.nodes.node_rule import NodeRule


class NodeUnschedulable(NodeRule):
    """Keeps pods off cordoned nodes, unless they tolerate the unschedulable taint."""

    refusal = unresolvable("node(s) were unschedulable")

    def cache_key(self, shape: Shape) -> bool:
        return tolerated(UNSCHEDULABLE_TAINT, shape.tolerations)

    def refuses(self, shape: Shape, node: Node) -> bool:
        return node.unschedulable and not self.cache_key(shape)
