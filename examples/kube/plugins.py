"""Three plugins: a filter written per node, a score written over arrays, and a Permit that gathers a job."""

import numpy as np

from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    Filter,
    Permit,
    Reads,
    Score,
    Wait,
    scaled_to_max,
    unschedulable,
)


class PodLimit(Filter):
    """No more than `most` pods on a node."""

    arguments = ("most",)
    reads = Reads.NODE_AND_PODS

    def __init__(self, args, handle):
        super().__init__(args, handle)
        self.most = args["most"].integer(10, least=1)

    def filter(self, cycle, node):
        return unschedulable("node(s) had reached the pod limit") if len(node.pods) >= self.most else None


class Cheapest(Score):
    """The lower a node's `price` label, the better."""

    reads = Reads.NODE

    def score_nodes(self, cycle, nodes):
        return nodes.per_node("price", lambda node: int(node.labels.get("price", 0)), np.int64)

    def normalize(self, cycle, scores):
        return MAX_NODE_SCORE - scaled_to_max(scores)


class Together(Permit):
    """A job's pods hold their room until all have some, and are then bound as one."""

    def permit(self, cycle, node):
        others = [waiting for waiting in self.handle.waiting.values() if waiting.pod.job == cycle.pod.job]
        if len(others) + 1 < cycle.pod.job_size:
            return Wait(30)
        for waiting in others:
            waiting.allow(self.name)
        return None
