"""The NodeResourcesAllocatable plugin of scheduler-plugins, which its Helm chart enables."""

import numpy as np

from apiserver.model.input.fields import Field
from apiserver.model.values.quantity import GPU
from schedulers.engines.kube.api import MAX_NODE_SCORE, Column, Cycle, Handle, Nodes, Score

_DEFAULT_WEIGHTS = {"cpu": 2**20, "memory": 1}  # a millicore weighs as much as a mebibyte


class NodeResourcesAllocatable(Score):
    """Prefers the smallest nodes or the largest, whatever runs on them."""

    arguments = ("resources", "mode")

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._sign = 1 if args["mode"].choice(("Least", "Most"), "Least") == "Most" else -1
        entries = [each.only("name", "weight") for each in args["resources"].entries()]
        self._weights = {each["name"].text(): each["weight"].integer(least=1) for each in entries} or _DEFAULT_WEIGHTS

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        total = sum(self._weights.values())
        parts = [nodes.allocatable(name) / (1000 if name == GPU else 1) * w for name, w in self._weights.items()]
        scores: Column = self._sign * (np.sum(parts, axis=0) // total).astype(np.int64)
        return scores

    def normalize(self, cycle: Cycle, scores: Column) -> Column:
        lowest = int(scores.min())
        return (scores - lowest) * MAX_NODE_SCORE // max(1, int(scores.max()) - lowest)
