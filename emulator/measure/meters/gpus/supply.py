"""All of a cluster's GPUs, whichever way its nodes publish them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.gpus.values import WHOLE, device_name
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.values.quantity import GPU
from emulator.measure.meters.gpus.claimed import ClaimedGpus
from emulator.measure.meters.gpus.demands import Devices
from schedulers.cell import Cell, Mask, Rows
from schedulers.gpu_columns import ByDevice


class ChangedRows:
    """A follower of the cell, which collects the rows whose pods have changed."""

    def __init__(self, cell: Cell) -> None:
        self.rows: set[int] = set()

    def count(self, pod: Pod, row: int, change: int) -> None:
        self.rows.add(row)


class Supply:
    """Gives arrays with a row for each device and a column for each node, as sums over devices are then quick.

    The first row has the GPUs of nodes with too many to track, as one device. The tracked devices of
    `nvidia.com/gpu` follow, and then those of ResourceSlices.
    """

    def __init__(self) -> None:
        self.cell = Cell()
        self.claimed = ClaimedGpus(self.cell)
        self.changed_rows = self.cell.follower(ChangedRows).rows
        self._capacity_at = lru_cache(1)(self._read_capacity)

    @property
    def layout(self) -> tuple[int, int]:
        """A value that changes whenever a Node or a slice does."""
        return self.cell.layout, self.claimed.layout

    def free(self, rows: Rows | slice) -> ByDevice:
        """Return the free thousandths of each device of these rows of the cell."""
        counted = np.maximum(self.cell.free(GPU)[rows], 0) * self._is_only_counted()[rows]
        return np.concatenate((counted[None], self.cell.gpus.free()[rows].T, self.claimed.free()[rows].T))

    def capacity(self) -> ByDevice:
        return self._capacity_at(self.layout)

    def _read_capacity(self, layout: tuple[int, int]) -> ByDevice:
        """`layout` is only the cache key."""
        counted = self.cell.allocatable(GPU) * self._is_only_counted()
        return np.concatenate((counted[None], self.cell.gpus.when_empty().T, WHOLE * self.claimed.selected(()).T))

    def selected(self, devices: Devices) -> Mask:
        """Return the devices that could serve the request if they were free."""
        first_claimed, claimed = self.first_claimed(), self.claimed.free()
        mask = np.zeros((first_claimed + claimed.shape[1], len(claimed)), bool)
        if devices.selectors is None:
            mask[:first_claimed] = self.shares(devices) <= WHOLE
        else:
            mask[first_claimed:] = self.claimed.selected(devices.selectors).T
        return mask

    def shares(self, devices: Devices) -> NDArray[np.int64]:
        return self.cell.gpus.shares(devices.request)

    def first_claimed(self) -> int:
        return 1 + int(self.cell.gpus.free().shape[1])

    def name_of(self, row: int, device: int) -> str:
        if device >= self.first_claimed():
            return self.claimed.names[row, device - self.first_claimed()]
        return device_name(device - 1) if device else "all"

    def _is_only_counted(self) -> Mask:
        return self.cell.per_node("only counted", _is_only_counted)


def _is_only_counted(node: Node) -> bool:
    return node.gpus is None and GPU in node.allocatable
