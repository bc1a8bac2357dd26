"""A selection of a cell's nodes, as arrays."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.gpus.values import GpuRequest
from apiserver.model.core.node import Node
from schedulers.cell import Cell, Mask, Rows
from schedulers.columns import Column
from schedulers.gpu_columns import ByDevice
from schedulers.node_info import NodeInfo


class Nodes:
    """Some of a cell's nodes. Every array has an entry for each of `rows`, in that order, and must not be changed."""

    __slots__ = ("_whole", "cell", "rows")

    def __init__(self, cell: Cell, rows: Rows, whole: bool = False) -> None:
        self.cell, self.rows, self._whole = cell, rows, whole

    @classmethod
    def where(cls, cell: Cell, mask: Mask) -> "Nodes":
        rows = mask.nonzero()[0]
        return cls(cell, rows, len(rows) == len(cell.rows))

    @classmethod
    def of(cls, cell: Cell) -> "Nodes":
        return cls.where(cell, cell.per_node("present", lambda _: True))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[NodeInfo]:
        return map(self.cell.rows.__getitem__, self.rows.tolist())

    def only(self, mask: Mask) -> "Nodes":
        return Nodes(self.cell, self.rows[mask])

    def take(self, column: NDArray[Any]) -> NDArray[Any]:
        """Return these nodes' entries of an array that covers all rows of the cell."""
        return column if self._whole else column[self.rows]

    def all_have(self, resource: str) -> bool:
        """Return True only if every node has some of the resource allocatable."""
        return self.cell.columns.is_everywhere(resource)

    def allocatable(self, resource: str) -> Column:
        return self.take(self.cell.columns.of(resource).allocatable)

    def requested(self, resource: str) -> Column:
        return self.take(self.cell.columns.of(resource).requested)

    def free(self, resource: str) -> Column:
        return self.take(self.cell.columns.of(resource).free)

    def non_zero_requested(self, resource: str) -> Column:
        return self.take(self.cell.columns.of(resource).non_zero_requested)

    def free_gpus(self) -> ByDevice:
        """Return the free thousandths of each GPU: a row for each node, and a column for each device."""
        return self.take(self.cell.gpus.free())

    def gpu_shares(self, request: GpuRequest) -> Column:
        """Return the thousandths that the request takes of a device on each node."""
        return self.take(self.cell.gpus.shares(request))

    def per_node(
        self, key: Hashable, compute: Callable[[Node], Any], dtype: type = bool, among: Mask | None = None
    ) -> NDArray[Any]:
        """Return `compute` of each Node. Results are cached under `key`, and computed again for Nodes that change."""
        return self.take(self.cell.per_node(key, compute, dtype, among))


class OneNode(Nodes):
    """Presents one node, which may be a dry run's copy, to a plugin that is written over arrays."""

    __slots__ = ("_info",)

    def __init__(self, cell: Cell, info: NodeInfo) -> None:
        super().__init__(cell, np.array([info.row]))
        self._info = info

    def __iter__(self) -> Iterator[NodeInfo]:
        return iter((self._info,))

    def allocatable(self, resource: str) -> Column:
        return np.array([self._info.allocatable.get(resource, 0)])

    def requested(self, resource: str) -> Column:
        return np.array([self._info.load.used.get(resource, 0)])

    def free(self, resource: str) -> Column:
        return self.allocatable(resource) - self.requested(resource)

    def non_zero_requested(self, resource: str) -> Column:
        return np.array([self._info.non_zero_cpu if resource == "cpu" else self._info.non_zero_memory])

    def free_gpus(self) -> ByDevice:
        free = self._info.free_gpus()
        return np.array([free + (0,) * (self.cell.gpus.free().shape[1] - len(free))], np.int64)

    def per_node(
        self, key: Hashable, compute: Callable[[Node], Any], dtype: type = bool, among: Mask | None = None
    ) -> NDArray[Any]:
        assert self._info.node
        return np.array([compute(self._info.node)], dtype)
