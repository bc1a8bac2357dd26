"""The filter for a pod's requests, and the three strategies that score how full a node would be."""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from apiserver.model.core.gpus.values import GpuRequest
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod, held
from apiserver.model.input.fields import Field
from apiserver.model.values.names import key_fault
from apiserver.model.values.quantity import GPU, is_extended
from schedulers.cell import Cell
from schedulers.engines.kube.api import (
    MAX_NODE_SCORE,
    Column,
    Cycle,
    Filter,
    Handle,
    Hints,
    Mask,
    NodeInfo,
    Nodes,
    Reads,
    Score,
    Shape,
    Status,
    events,
    unresolvable,
    unschedulable,
)
from schedulers.engines.kube.framework.status import merged
from schedulers.engines.kube.plugins.resources.resource_allocation import (
    FULL_SCORE,
    ONE,
    ZERO,
    as_array,
    counts_for,
    read_weights,
)

_LEAST, _MOST, _RATIO = _STRATEGIES = "LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"
_REPORTED_FIRST = {"pods": 0, "cpu": 1, "memory": 2, "ephemeral-storage": 3}
_LARGER_THAN_THE_NODE = unresolvable()
NO_GPU_WITH_ROOM = unschedulable(f"node(s) had enough {GPU} in all, but not on single devices")
_MAX_SHAPE_SCORE = 10


class NodeResourcesFit(Filter, Score):
    """Refuses nodes that lack room for a pod's requests, and scores the others by `scoringStrategy`."""

    arguments = ("ignoredResources", "ignoredResourceGroups", "scoringStrategy")
    reads = Reads.NODE_AND_PODS

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        by_extenders = [name for extender in handle.extenders for name in extender.ignored_resources]
        self._ignored = by_extenders or list(map(_resource_name, args["ignoredResources"].entries()))
        self._ignored_groups = list(map(_resource_group, args["ignoredResourceGroups"].entries()))
        strategy = args["scoringStrategy"]
        if strategy.given and not strategy["type"].given:
            strategy["type"].fail(f"is required. Give one of {', '.join(_STRATEGIES)}")
        self._strategy = strategy["type"].choice(_STRATEGIES, _LEAST)
        self._weights = read_weights(strategy["resources"])
        ratio = strategy["requestedToCapacityRatio"]
        curve = _read_curve(ratio.required()["shape"]) if ratio.given or self._strategy == _RATIO else []
        self._curve = curve if self._strategy == _RATIO else []
        self._checked = lru_cache(4096)(self._checked_of)
        self._scored = lru_cache(4096)(self._scored_of)
        self._too_small = lru_cache(256)(self._too_small_of)

    def cache_key(self, shape: Shape) -> Hashable:
        return self._checked(shape), self._scored(shape), shape.gpu

    def filter(self, cycle: Cycle, node: NodeInfo) -> Status | None:
        allocatable, used, found = node.allocatable, node.load.used, []
        for resource, amount, status in self._checked(cycle.shape):
            if used.get(resource, 0) + amount > allocatable.get(resource, 0):
                found.append(status)
                if amount > allocatable.get(resource, 0) and resource != "pods":
                    found.append(_LARGER_THAN_THE_NODE)
        if cycle.shape.gpu and (request := self._devices_of(cycle.shape)) and node.node and node.node.gpus:
            has_total = used.get(GPU, 0) + request.least <= allocatable[GPU]
            if has_total and not node.shares_for(cycle.pod):
                found.append(NO_GPU_WITH_ROOM)
        return merged(found) if found else None

    def filter_nodes(self, cycle: Cycle, nodes: Nodes) -> Iterator[tuple[Status, Mask]]:
        for resource, amount, status in self._checked(cycle.shape):
            yield status, nodes.free(resource) < as_array(amount)
        if cycle.shape.gpu and (request := self._devices_of(cycle.shape)):
            yield NO_GPU_WITH_ROOM, ~nodes.take(nodes.cell.gpus.fits(request)) & (nodes.free(GPU) >= request.least)
        if (too_small := self._too_small(nodes.cell, nodes.cell.layout, cycle.shape)) is not None:
            yield _LARGER_THAN_THE_NODE, nodes.take(too_small)

    def score(self, cycle: Cycle, node: NodeInfo) -> int:
        total = weights = 0
        for resource, amount, weight in self._scored(cycle.shape):
            if not (allocatable := node.allocatable.get(resource)):
                continue
            if resource == "cpu":
                used = node.non_zero_cpu + amount
            else:
                used = amount + (node.non_zero_memory if resource == "memory" else node.load.used.get(resource, 0))
            if used > allocatable:
                used = allocatable
            score = (allocatable - used if self._strategy == _LEAST else used) * MAX_NODE_SCORE // allocatable
            if self._curve and not (score := self._curve[score]):
                continue
            total += score * weight
            weights += weight
        if not weights:
            return 0
        return (2 * total + weights) // (2 * weights) if self._curve else total // weights

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        total = np.zeros(len(nodes.rows), np.int64)
        weights: Column | int = 0  # stays a number while it is the same for all nodes
        for resource, amount, weight in self._scored(cycle.shape):
            allocatable = nodes.allocatable(resource)
            before = nodes.non_zero_requested(resource) if resource in ("cpu", "memory") else nodes.requested(resource)
            used = np.minimum(before + as_array(amount), allocatable)
            share = allocatable - used if self._strategy == _LEAST else used
            if nodes.all_have(resource) and not self._curve:
                scores, weights = share * FULL_SCORE // allocatable, weights + weight
            else:
                scores, counted = share * FULL_SCORE // np.maximum(allocatable, ONE), allocatable > ZERO
                if self._curve:
                    scores = np.take(self._curve, scores) * counted
                    counted = scores > 0
                weights = weights + counted * weight
            total += scores if weight == 1 else scores * weight
        weights = (weights or 1) if isinstance(weights, int) else np.maximum(weights, ONE)
        return (2 * total + weights) // (2 * weights) if self._curve else total // weights

    def hints(self) -> Hints:
        return {
            events.POD_DELETED: events.always,
            events.POD_CHANGED: _scaled_down,
            events.NODE_ADDED: self._has_more_room,
            events.NODE_CHANGED: self._has_more_room,
        }

    def _checked_of(self, shape: Shape) -> tuple[tuple[str, int, Status], ...]:
        """Return the requests to check, each with its refusal, in the order in which upstream reports them."""
        in_order = sorted(shape.requests, key=lambda name: (_REPORTED_FIRST.get(name, len(_REPORTED_FIRST)), name))
        return tuple(
            (name, shape.requests[name], unschedulable("Too many pods" if name == "pods" else f"Insufficient {name}"))
            for name in in_order
            if not (is_extended(name) and (name in self._ignored or name.partition("/")[0] in self._ignored_groups))
        )

    def _devices_of(self, shape: Shape) -> GpuRequest | None:
        """Return the pod's request for GPUs, unless they are an ignored resource."""
        return shape.gpu if any(resource == GPU for resource, _, _ in self._checked(shape)) else None

    def _too_small_of(self, cell: Cell, layout: int, shape: Shape) -> Mask | None:
        """Return the nodes that would not hold the pod even if empty. `layout` is only a part of the cache key."""
        too_small = np.zeros(len(cell.rows), bool)
        for resource, amount, _ in self._checked(shape):
            if resource != "pods":
                too_small |= cell.allocatable(resource) < amount
        return too_small if too_small.any() else None

    def _scored_of(self, shape: Shape) -> tuple[tuple[str, int, int], ...]:
        """Return each scored resource, with the pod's request and the resource's weight."""
        amounts = shape.requests | {"cpu": shape.non_zero_cpu, "memory": shape.non_zero_memory}
        return tuple((name, amounts.get(name, 0), w) for name, w in self._weights.items() if counts_for(shape, name))

    def _has_more_room(self, pod: Pod, old: Node | None, new: Node) -> bool:
        wanted, now = self._checked(pod.shape), new.allocatable
        return all(amount <= now.get(resource, 0) for resource, amount, _ in wanted) and (
            old is None
            or any(now[resource] > old.allocatable.get(resource, 0) for resource, _, _ in wanted)
            or bool(pod.shape.gpu and old.gpus != new.gpus)
        )


def _scaled_down(pod: Pod, old: Pod, new: Pod) -> bool:
    before, after = held(old), held(new)
    return (old.node, old.gpus) != (new.node, new.gpus) or any(
        after.get(name, 0) < before.get(name, 0) for name in pod.shape.requests
    )


def _resource_name(entry: Field) -> str:
    return entry.fail(fault) if (fault := key_fault(entry.text())) else entry.text()


def _resource_group(entry: Field) -> str:
    return entry.fail("a group is the part of a name before the /") if "/" in entry.text() else _resource_name(entry)


def _read_curve(shape: Field) -> list[int]:
    """Return the score at each whole percentage of utilization."""
    points: list[tuple[int, int]] = []
    for point in shape.entries() or shape.fail("needs at least one point"):
        utilization = point["utilization"].integer(0, most=100)
        if points and utilization <= points[-1][0]:
            point["utilization"].fail("must be greater than the one before")
        points.append((utilization, point["score"].integer(0, most=_MAX_SHAPE_SCORE) * _MAX_SHAPE_SCORE))
    curve = [points[0][1]] * (points[0][0] + 1)
    for (u0, s0), (u1, s1) in pairwise(points):
        curve += [s0 + int((s1 - s0) * (u - u0) / (u1 - u0)) for u in range(u0 + 1, u1 + 1)]  # toward zero, as in Go
    return curve + [points[-1][1]] * (101 - len(curve))
