"""The score for container images that a node already has."""

import numpy as np

from schedulers.engines.kube.api import MAX_NODE_SCORE, SKIP, Column, Cycle, Nodes, Reads, Score, Shape, Status

_MIN_BYTES = 23 * 2**20
_MAX_BYTES_PER_CONTAINER = 1000 * 2**20


class ImageLocality(Score):
    """Favours nodes that already have the pod's images. An image counts more if it is large and on many nodes."""

    reads = Reads.NODE

    def cache_key(self, shape: Shape) -> tuple[str, ...]:
        containers = (*(shape.spec.get("initContainers") or ()), *(shape.spec.get("containers") or ()))
        return tuple(_tagged(container.get("image") or "") for container in containers)

    def pre_score(self, cycle: Cycle, nodes: Nodes) -> Status | None:
        return None if cycle.cell.per_node("has images", lambda node: bool(node.images)).any() else SKIP

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        images, total = self.cache_key(cycle.shape), np.zeros(len(nodes), np.int64)
        for image in images:
            sizes = _sizes(cycle, image)
            if len(known := sizes[sizes > 0]):
                total += (nodes.take(sizes) > 0) * int(int(known[0]) * (len(known) / cycle.cell.node_count))
        most = _MAX_BYTES_PER_CONTAINER * len(images)
        scores: Column = MAX_NODE_SCORE * (total.clip(_MIN_BYTES, most) - _MIN_BYTES) // (most - _MIN_BYTES)
        return scores


def _sizes(cycle: Cycle, image: str) -> Column:
    return cycle.cell.per_node(("image", image), lambda node: node.images.get(image, 0), np.int64)


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
