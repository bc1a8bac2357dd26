"""nodeSelector and required node affinity."""

from collections.abc import Iterator

from apiserver.model.fit import NODE_AFFINITY_REASON
from apiserver.model.pod import Pod
from schedulers.cell import Mask
from schedulers.view import View


class NodeAffinity:
    def filter(self, pod: Pod, view: View) -> Iterator[tuple[str, Mask]]:
        affinity = pod.shape.node_affinity
        if affinity.selector or affinity.terms is not None:
            yield NODE_AFFINITY_REASON, ~view.cell.per_node(affinity, affinity.matches)
