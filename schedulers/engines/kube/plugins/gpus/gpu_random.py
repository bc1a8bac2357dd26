"""The paper's baseline: any node that fits, and any of its GPUs that fits."""

from collections.abc import Sequence

import numpy as np

from schedulers.engines.kube.api import Column, Cycle, NodeInfo, Nodes, Score


class GpuRandom(Score):
    """Scores all nodes alike, so that the framework draws one."""

    scores_all_nodes = True

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        return np.zeros(len(nodes), np.int64)

    def choose_gpus(self, cycle: Cycle, node: NodeInfo, free: Sequence[int]) -> Sequence[int] | None:
        request = cycle.shape.gpu
        assert request and node.node and node.node.gpus
        milli = request.share_of(node.node.gpus.memory)
        fitting = [device for device, room in enumerate(free) if room >= milli]
        if request.others or len(fitting) < request.devices:
            return None
        return self.handle.random.sample(fitting, request.devices)
