"""The binpack plugin, and the two kube scores that carry its result."""

from collections.abc import Hashable, Iterator

import numpy as np

from apiserver.model.input.fields import Field
from schedulers.engines.kube.api import MAX_NODE_SCORE, Column, Cycle, Handle, NodeInfo, Nodes, Reads, Score, Shape
from schedulers.engines.volcano.api import POINT, NodePlugin, Plugin

_MAX_WEIGHT = 10**6
_ROUNDING_ERROR = 1e-6
_FULL = MAX_NODE_SCORE * POINT


class Binpack(Plugin):
    """Favours the node that would be the fullest with the task on it."""

    arguments = ("binpack.weight", "binpack.cpu", "binpack.memory", "binpack.resources", "binpack.resources.")

    def node_plugins(self) -> Iterator[NodePlugin]:
        """Yield one score for the whole points and one for the hundredths.

        A kube score is a whole number, and on a large node one pod is worth less than one point.
        """
        if weight := self.args["binpack.weight"].integer(1, most=_MAX_WEIGHT):
            yield NodePlugin("binpack", f"{__name__}:Fullness", self.args, weight=weight * POINT)
            yield NodePlugin("binpack's hundredths", f"{__name__}:Hundredths", self.args, weight=weight)


class Fullness(Score):
    """Scores the weighted mean of a node's used fractions, in whole percent. A node without room scores 0."""

    reads = Reads.NODE_AND_PODS

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        listed = filter(None, (name.strip() for name in args["binpack.resources"].text("").split(",")))
        keys = {"cpu": "binpack.cpu", "memory": "binpack.memory"} | {n: f"binpack.resources.{n}" for n in listed}
        self._weights = {name: weight for name, key in keys.items() if (weight := args[key].integer(1))}

    def cache_key(self, shape: Shape) -> Hashable:
        return tuple(shape.requests.get(name) for name in self._weights)

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        total, weights, requests = 0.0, 0, cycle.shape.requests
        for name, weight in self._weights.items():
            if amount := requests.get(name):
                needed, allocatable = node.load.used.get(name, 0) + amount, node.allocatable.get(name, 0)
                if needed > allocatable:
                    total = 0
                    break
                total += weight * needed / allocatable
                weights += weight
        points, cycle.state[Hundredths] = divmod(int(total * _FULL / (weights or 1) + _ROUNDING_ERROR), POINT)
        return points

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        total, weights, requests, fits = np.zeros(len(nodes)), 0, cycle.shape.requests, np.ones(len(nodes), bool)
        for name, weight in self._weights.items():
            if amount := requests.get(name):
                needed, allocatable = nodes.requested(name) + amount, nodes.allocatable(name)
                fits &= needed <= allocatable
                total += float(weight) * needed / np.maximum(allocatable, 1)
                weights += weight
        hundredths = (total * fits * _FULL / (weights or 1) + _ROUNDING_ERROR).astype(np.int64)
        cycle.state[Hundredths] = hundredths % POINT
        return hundredths // POINT


class Hundredths(Fullness):
    """Scores the hundredths of a percent that Fullness, which runs just before it on the same nodes, has left over."""

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        return int(cycle.state[Hundredths])

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        left_over: Column = cycle.state[Hundredths]
        return left_over
