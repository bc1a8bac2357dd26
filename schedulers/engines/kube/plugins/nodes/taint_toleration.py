"""The filter and the score for taints."""

from collections.abc import Hashable

import numpy as np

from apiserver.model.core.node import Node
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    Column,
    Cycle,
    Mask,
    Nodes,
    Score,
    Shape,
    scaled_to_max,
    unresolvable,
)
from schedulers.engines.kube.plugins.nodes.node_rule import NodeRule


class TaintToleration(NodeRule, Score):
    """Refuses nodes with a taint that the pod does not tolerate, but only scores PreferNoSchedule taints lower."""

    refusal = unresolvable("node(s) had untolerated taint(s)")

    def cache_key(self, shape: Shape) -> Hashable:
        return shape.tolerations

    def refuses(self, shape: Shape, node: Node) -> bool:
        return bool(node.taints and node.untolerated(shape.tolerations, "NoSchedule", "NoExecute"))

    def may_refuse(self, cycle: Cycle) -> Mask:
        return _tainted(cycle)

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        tolerations = cycle.shape.tolerations
        return nodes.per_node(
            ("disliked", tolerations),
            lambda node: len(node.untolerated(tolerations, "PreferNoSchedule")),
            np.int64,
            _tainted(cycle),
        )

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        return MAX_NODE_SCORE - scaled_to_max(scores)


def _tainted(cycle: Cycle) -> Mask:
    return cycle.cell.per_node("tainted", lambda node: bool(node.taints))
