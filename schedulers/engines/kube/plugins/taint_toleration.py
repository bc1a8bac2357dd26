"""Keeps pods off taints that they do not tolerate."""

from collections.abc import Iterator

import numpy as np

from apiserver.model.pod import Pod
from schedulers.cell import Column, Mask, Rows
from schedulers.engines.kube.framework import MAX_NODE_SCORE
from schedulers.view import View


class TaintToleration:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        tolerations = pod.shape.tolerations
        tainted = view.cell.per_node(
            ("tainted", tolerations), lambda node: bool(node.untolerated(tolerations, "NoSchedule", "NoExecute"))
        )
        yield "node(s) had untolerated taint(s)", tainted

    def score(self, pod: Pod, view: View, rows: Rows) -> Column:
        tolerations = pod.shape.tolerations
        counts: Column = view.cell.per_node(
            ("disliked", tolerations), lambda node: len(node.untolerated(tolerations, "PreferNoSchedule")), np.int64
        )[rows]
        return MAX_NODE_SCORE - MAX_NODE_SCORE * counts // max(1, int(counts.max()))
