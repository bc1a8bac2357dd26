"""The score for an even use of a node's resources."""

from collections.abc import Hashable
from functools import lru_cache
from math import sqrt

import numpy as np

from apiserver.model.input.fields import Field
from schedulers.engines.kube.api import MAX_NODE_SCORE, Column, Cycle, Handle, NodeInfo, Nodes, Reads, Score, Shape
from schedulers.engines.kube.plugins.resources.resource_allocation import (
    FULL_SCORE,
    ONE,
    TWO,
    ZERO,
    as_array,
    counts_for,
    read_weights,
)


class NodeResourcesBalancedAllocation(Score):
    """Favours the node whose resources would be the most evenly used with the pod on it."""

    arguments = ("resources",)
    reads = Reads.NODE_AND_PODS

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        weights = read_weights(args["resources"])
        for entry in args["resources"].entries():
            entry["weight"].integer(1, most=1)
            if weights[name := entry["name"].text("")] > 1:
                entry["name"].fail(f"{name!r} is given twice")
        self._resources = list(weights)
        self._asked = lru_cache(4096)(self._asked_of)

    def concerns(self, shape: Shape) -> bool:
        return any(amount for _, amount in self._asked(shape))

    def cache_key(self, shape: Shape) -> Hashable:
        return self._asked(shape)

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        shares, used = [], node.load.used
        for resource, amount in self._asked(cycle.shape):
            if allocatable := node.allocatable.get(resource):
                share = (used.get(resource, 0) + amount) / allocatable
                shares.append(share if share < 1.0 else 1.0)
        deviation = 0.0
        if len(shares) == 2:
            deviation = abs(shares[0] - shares[1]) / 2
        elif len(shares) > 2:
            mean = _sum(shares) / len(shares)
            squares = [(share - mean) * (share - mean) for share in shares]
            deviation = sqrt(_sum(squares) / len(shares))
        return int((1 - deviation) * MAX_NODE_SCORE)

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        shares, sizes, is_uniform = [], [], True
        for resource, amount in self._asked(cycle.shape):
            sizes.append(allocatable := nodes.allocatable(resource))
            is_uniform = is_uniform and nodes.all_have(resource)
            used = np.minimum(nodes.requested(resource) + as_array(amount), allocatable)
            shares.append(used / (allocatable if is_uniform else np.maximum(allocatable, ONE)))
        if len(shares) == 2:
            deviation = np.abs(shares[0] - shares[1]) / TWO
            if not is_uniform:
                deviation *= np.minimum(sizes[0], sizes[1]) > ZERO
        else:
            present = np.array(sizes) > ZERO
            count = np.maximum(np.sum(present, axis=0), 1)
            mean = np.sum(shares, axis=0) / count
            deviation = np.sqrt((np.square(shares - mean) * present).sum(axis=0) / count)
            gap = np.max(shares, axis=0) - np.where(present, shares, 1.0).min(axis=0)
            deviation = np.where(count == 2, gap / 2, deviation)
        scores: Column = ((ONE - deviation) * FULL_SCORE).astype(np.int64)
        return scores

    def _asked_of(self, shape: Shape) -> tuple[tuple[str, int], ...]:
        return tuple((name, shape.requests.get(name, 0)) for name in self._resources if counts_for(shape, name))


def _sum(values: list[float]) -> float:
    """Add the values from left to right, as Go does. Python's own `sum` corrects for rounding, and so can differ."""
    total = 0.0
    for value in values:
        total += value
    return total
