"""The free thousandths of every GPU in a cell, as a NumPy array with a row for each node."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.gpus.values import ASSUMED_MEBIBYTES, WHOLE, GpuRequest, NodeGpus
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from schedulers.columns import Column

ByDevice = NDArray[np.int64]  # a row for each node, and a column for each device of the largest node

_UNBOUNDED = 2**40


class _Row(Protocol):
    row: int
    node: Node | None

    def free_gpus(self) -> tuple[int, ...]: ...


class _Cell(Protocol):
    """What the columns read from the cell."""

    layout: int

    @property
    def rows(self) -> Sequence[_Row]: ...

    def per_node(self, key: Hashable, compute: Callable[[Node], int], dtype: type = bool) -> NDArray[Any]: ...


class GpuColumns:
    """A follower of the cell. A device that has failed, or that a node does not have, has nothing free."""

    def __init__(self, cell: _Cell) -> None:
        self._cell, self._layout = cell, -1
        self._stale: set[int] = set()
        self._free: ByDevice = np.zeros((0, 0), np.int64)

    def count(self, pod: Pod, row: int, change: int) -> None:
        if pod.shape.gpu:
            self._stale.add(row)

    def free(self) -> ByDevice:
        """Return the free thousandths of each device. The array must not be changed."""
        if self._layout != self._cell.layout:
            self._follow_nodes()
        for row in self._stale:
            free = self._cell.rows[row].free_gpus()
            self._free[row, : len(free)] = free
        self._stale.clear()
        return self._free

    def when_empty(self) -> ByDevice:
        """Return what would be free if no node had a pod."""
        empty = np.zeros_like(self.free())
        for info in self._cell.rows:
            if info.node and info.node.gpus:
                empty[info.row, : len(info.node.gpus.healthy)] = info.node.gpus.healthy
        return empty * WHOLE

    def shares(self, request: GpuRequest) -> Column:
        """Return the thousandths that the request takes of a device on each node, as `GpuRequest.share_of` does."""
        if not request.mebibytes:
            return np.full(len(self._cell.rows), request.milli, np.int64)
        memory = self._cell.per_node("gpu memory", lambda node: node.gpus.memory if node.gpus else 0, np.int64)
        memory, wanted = np.where(memory > 0, memory, ASSUMED_MEBIBYTES), min(request.mebibytes, _UNBOUNDED)
        return np.where(wanted > memory, WHOLE + 1, np.maximum(request.milli, WHOLE * wanted // memory))

    def fits(self, request: GpuRequest, free: ByDevice | None = None) -> NDArray[np.bool_]:
        """Return the rows whose devices hold the request. A row whose GPUs are only counted is not ruled out."""
        if request.others:
            return self.slots(request, free) > 0
        roomy = (self.free() if free is None else free) >= self.shares(request)[:, None]
        fits: NDArray[np.bool_] = (np.count_nonzero(roomy, axis=1) >= request.devices) | self._untracked()
        return fits

    def slots(self, request: GpuRequest, free: ByDevice | None = None) -> Column:
        """Return how many such requests each row's devices hold, when each is given the fullest that fit."""
        free = np.maximum(self.free() if free is None else free, 0)
        slots = (free // self.shares(request)[:, None]).sum(axis=1) // request.devices
        if request.others or (request.devices > 1 and not request.is_whole):
            for row in slots.nonzero()[0].tolist():
                node = self._cell.rows[row].node
                slots[row] = _times(request, node.gpus, free[row].tolist()) if node and node.gpus else 0
        return np.where(self._untracked(), _UNBOUNDED, slots)

    def _untracked(self) -> NDArray[np.bool_]:
        return self._cell.per_node("no gpu devices", lambda node: node.gpus is None)

    def _follow_nodes(self) -> None:
        cell, self._layout = self._cell, self._cell.layout
        counts = cell.per_node("gpu devices", lambda node: len(node.gpus.healthy) if node.gpus else 0, np.int64)
        self._free = np.zeros((len(cell.rows), counts.max(initial=0)), np.int64)
        self._stale = set(counts.nonzero()[0].tolist())


def _times(request: GpuRequest, gpus: NodeGpus, free: Sequence[int]) -> int:
    left, times = list(free), 0
    while shares := choose(request, gpus, left):
        times += 1
        for device, milli in shares:
            left[device] -= milli
    return times
