"""What the paper's policies have in common: all nodes are scored, and ties go by a fixed order of the nodes."""

import numpy as np

from apiserver.model.input.fields import Field
from apiserver.model.values.randomness import stable_hash
from schedulers.engines.kube.api import Column, Handle, Nodes, Score

PER_RUN, PER_REPLICA, PER_POD = _TIES = ("perRun", "perReplica", "perPod")


class GpuPacking(Score):
    """A score that packs GPUs. Most nodes tie, and a fixed order then fills one node before it opens the next."""

    arguments = ("ties",)
    scores_all_nodes = True

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._ties = args["ties"].choice(_TIES, PER_RUN)
        seed = handle.context.seed if handle.context else 0
        self._order = f"{handle.random.getrandbits(64) if self._ties == PER_REPLICA else seed}/ties"

    def tie_ranks(self, nodes: Nodes) -> Column | None:
        if self._ties == PER_POD:
            return None
        # A hash of the name shuffles the nodes alike in every replica, and keeps their order as nodes come and go.
        return nodes.per_node(self._order, lambda node: stable_hash(f"{self._order}/{node.name}") >> 1, np.int64)
