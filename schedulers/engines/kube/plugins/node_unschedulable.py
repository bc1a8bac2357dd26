"""Keeps pods off cordoned nodes."""

from collections.abc import Iterator

from apiserver.model.node import UNSCHEDULABLE_TAINT, tolerated
from apiserver.model.pod import Pod
from schedulers.cell import Mask
from schedulers.view import View


class NodeUnschedulable:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        if not tolerated(UNSCHEDULABLE_TAINT, pod.shape.tolerations):
            yield "node(s) were unschedulable", view.cell.per_node("cordoned", lambda node: node.unschedulable)
