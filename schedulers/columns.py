"""A cell's resource amounts as NumPy arrays, with an entry for each row."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.fit import NodeLoad
from apiserver.model.values.quantity import Resources

Column = NDArray[np.int64]


class Row(Protocol):
    """What the columns read from a row of the cell."""

    allocatable: Resources
    load: NodeLoad
    non_zero_cpu: int
    non_zero_memory: int


class Amounts(NamedTuple):
    """The amounts of one resource, with an entry for each row."""

    allocatable: Column
    requested: Column
    free: Column
    non_zero_requested: Column  # for CPU and memory only


class Columns:
    """The arrays of each resource. The entries of changed rows are updated when an array is next read."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.stale: set[int] = set()  # rows whose pods have changed
        self.resized: set[int] = set()  # rows that are new, or whose Node has changed
        self._rows, self._width = rows, 0
        self._amounts: dict[str, Amounts] = {}
        self._blocks: dict[str, Column] = {}  # each resource's arrays, as the rows of one
        self._entries: dict[str, tuple[memoryview, ...]] = {}  # the same arrays, quicker to write a row at a time
        self._node_resources: set[str] = set()
        self._everywhere: set[str] = set()

    def of(self, resource: str) -> Amounts:
        if self.stale:
            self._catch_up()
        return self._amounts.get(resource) or self._new_arrays(resource)

    def is_everywhere(self, resource: str) -> bool:
        """Return whether every row has some of the resource allocatable."""
        if self.stale:
            self._catch_up()
        return resource in self._everywhere

    def resources(self) -> list[str]:
        """Return the resources that any node has ever had."""
        self._catch_up()
        return sorted(self._node_resources)

    def copy_rows(self, other: "Columns", rows: set[int]) -> None:
        """Update these stale rows from columns that have the same Nodes, and the same pods on these rows."""
        other._catch_up()
        if self.resized:
            self._widen()
            self._node_resources, self._everywhere = set(other._node_resources), other._everywhere
            self.resized -= rows
        indexes = np.fromiter(rows, np.intp, len(rows))
        for resource, block in other._blocks.items():
            if resource not in self._blocks:
                self._new_arrays(resource)
            self._blocks[resource][:, indexes] = block.take(indexes, axis=1)
        self.stale -= rows

    def _new_arrays(self, resource: str) -> Amounts:
        block = self._blocks[resource] = np.zeros((len(Amounts._fields), self._width), np.int64)
        amounts = self._amounts[resource] = Amounts(*block)
        self._entries[resource] = tuple(column.data for column in amounts)
        return amounts

    def _catch_up(self) -> None:
        if self.resized:
            self._update_nodes()
        if not self.stale:
            return
        rows, entries = self._rows, self._entries
        non_zero_cpu, non_zero_memory = entries["cpu"][3], entries["memory"][3]
        for row in self.stale:
            info = rows[row]
            non_zero_cpu[row], non_zero_memory[row] = info.non_zero_cpu, info.non_zero_memory
            for resource, amount in info.load.used.items():
                if resource not in entries:
                    self._new_arrays(resource)
                allocatable, requested, free, _ = entries[resource]
                requested[row], free[row] = amount, allocatable[row] - amount
        self.stale.clear()

    def _widen(self) -> None:
        if len(self._rows) > self._width:
            kept, self._width = self._width, len(self._rows)
            for resource, narrower in list(self._blocks.items()):
                self._new_arrays(resource)
                self._blocks[resource][:, :kept] = narrower

    def _update_nodes(self) -> None:
        self._widen()
        for row in self.resized:
            self._node_resources.update(self._rows[row].allocatable)
        for resource in {"cpu", "memory", *self._node_resources} - self._amounts.keys():
            self._new_arrays(resource)
        for resource, (allocatable, requested, free, _) in self._entries.items():
            for row in self.resized:
                allocatable[row] = amount = self._rows[row].allocatable.get(resource, 0)
                free[row] = amount - requested[row]
        self._everywhere = {name for name, amounts in self._amounts.items() if amounts.allocatable.all()}
        self.resized.clear()
