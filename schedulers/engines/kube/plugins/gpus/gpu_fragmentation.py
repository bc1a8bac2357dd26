"""Fragmentation gradient descent: the score for the node and GPU on which a pod adds the least fragmentation."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apiserver.model import fast_paths
from apiserver.model.core.pod import Pod
from apiserver.model.input.fields import Field
from schedulers.cell import Cell
from schedulers.engines.kube.api import Column, Cycle, GpuRequest, Handle, NodeInfo, Nodes, Rows
from schedulers.engines.kube.plugins.gpus.packing import GpuPacking
from schedulers.engines.kube.plugins.gpus.policies import NEVER, Demand, TypicalPods, gradient_scores
from schedulers.engines.kube.plugins.gpus.seen_pods import GpuShape, SeenPods

_MOST_KEPT = 256  # different requests


class _Scores(NamedTuple):
    """The scores of one request, with a row for each row of the cell."""

    of_node: Column
    of_device: NDArray[np.int8]
    as_of: Column  # the count of the row's changes at which it was scored


class _Changes:
    """A follower of the cell, which counts how often each row's pods have changed."""

    def __init__(self, cell: Cell) -> None:
        self.counts: Column = np.zeros(0, np.int64)

    def count(self, pod: Pod, row: int, change: int) -> None:
        self.widen(row + 1)
        self.counts[row] += 1

    def widen(self, rows: int) -> None:
        if rows > len(self.counts):
            self.counts = np.pad(self.counts, (0, 2 * rows - len(self.counts)))


class GpuFragmentation(GpuPacking):
    """Favours the placement that leaves the most GPU thousandths usable for the pods that typically come."""

    def __init__(self, args: Field, handle: Handle) -> None:
        super().__init__(args, handle)
        self._seen, self._changes = handle.cell.follower(SeenPods), handle.cell.follower(_Changes)
        if self._seen.see not in handle.on_queued:
            handle.on_queued.append(self._seen.see)
        # The framework's cache cannot be used, as the scores also change with the typical pods.
        self._scores_of = lru_cache(_MOST_KEPT if fast_paths.are_on() else 0)(self._unscored)
        self._shapes: list[tuple[GpuShape, int]] = []
        self._layout = -1

    def score_nodes(self, cycle: Cycle, nodes: Nodes) -> Column:
        return nodes.take(self._scored(cycle, nodes.rows).of_node)

    def choose_gpus(self, cycle: Cycle, node: NodeInfo, free: Sequence[int]) -> Sequence[int] | None:
        request = cycle.shape.gpu
        assert request and node.node and node.node.gpus
        if request.devices > 1 or request.others or request.is_whole:
            return None
        scores = self._scored(cycle, np.array([node.row])).of_device[node.row].tolist()
        # An offer may hold less of a device than is free. A device has the score of the first that is as full.
        actual, milli = node.free_gpus(), request.share_of(node.node.gpus.memory)
        fitting = [device for device, room in enumerate(free) if room >= milli]
        return [max(fitting, key=lambda device: scores[actual.index(actual[device])])] if fitting else None

    def _scored(self, cycle: Cycle, rows: Rows) -> _Scores:
        """Return the scores of the pod's request, up to date for these rows."""
        cell, request, cpu = cycle.cell, cycle.shape.gpu, cycle.shape.requests.get("cpu", 0)
        self._seen.see(cycle.pod)
        if (shapes := self._seen.typical()) is not self._shapes or self._layout != cell.layout:
            self._shapes, self._layout, self._typical = shapes, cell.layout, _as_arrays(shapes, cell)
            self._changes.widen(len(cell.rows))
            self._scores_of.cache_clear()
        scores, changes, free = self._scores_of(cpu, request), self._changes.counts, cell.gpus.free()
        stale = rows[scores.as_of[rows] != changes[rows]]
        if stale.size and free.size:
            milli = cell.gpus.shares(request)[stale] if request else np.zeros(len(stale), np.int64)
            demand = Demand(cpu, request.devices if request else 0, milli)
            by_device = gradient_scores(free[stale], cell.free("cpu")[stale], demand, self._typical.on(stale))
            scores.of_device[stale], scores.of_node[stale] = by_device, by_device.max(axis=1, initial=0)
            scores.as_of[stale] = changes[stale]
        return scores

    def _unscored(self, cpu: int, request: GpuRequest | None) -> _Scores:
        rows, devices = self.handle.cell.gpus.free().shape
        return _Scores(np.zeros(rows, np.int64), np.zeros((rows, devices), np.int8), np.full(rows, -1))


def _as_arrays(shapes: list[tuple[GpuShape, int]], cell: Cell) -> TypicalPods:
    milli = np.full((len(cell.rows), len(shapes)), NEVER, np.int16)
    for column, (shape, _) in enumerate(shapes):
        if shape.gpu:
            accepted = cell.per_node(("accepted", shape.affinity), shape.affinity.matches)
            milli[accepted, column] = cell.gpus.shares(shape.gpu)[accepted].clip(max=NEVER)
    rows = [(shape.cpu, shape.gpu.devices if shape.gpu else 0, count) for shape, count in shapes]
    cpu, gpus, counts = np.array(rows, np.int64).reshape(-1, 3).T.copy()
    return TypicalPods(cpu, gpus, milli, counts)
