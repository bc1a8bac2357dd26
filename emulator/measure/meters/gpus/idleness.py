"""Finds the cause for which each free part of a GPU is idle."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from apiserver.model.core.gpus.values import WHOLE
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, NodeAffinity, Toleration, tolerated
from emulator.measure.meters.gpus.demands import ALL, Cause, Demand, Devices
from emulator.measure.meters.gpus.supply import Supply
from schedulers.cell import Mask, Rows
from schedulers.columns import Column

_ALL_ROWS = slice(None)
_MOST_KEPT = 512
_MOST_ELEMENTS = 2_000_000  # of an array over demands, devices and nodes


class _Batch:
    """Some demands, as arrays whose first axis is the demand, and whose last is the node."""

    def __init__(self, demands: list[Demand], places: list[tuple[Mask, Mask, NDArray[np.int16]]]) -> None:
        self.accepts, self.is_open, self.milli = (np.array(each) for each in zip(*places, strict=True))
        self.cause = np.array([[each.cause] for each in demands], np.int8)
        self.devices = np.array([[each.devices.request.devices] for each in demands])
        self.wants_all = any(each.devices.request.devices == ALL for each in demands)
        self.in_parts = [(index, each.devices.request) for index, each in enumerate(demands) if each.devices[0].others]
        amounts = [dict(each.beside) for each in demands]
        self.beside = {name: np.array([[each.get(name, 0)] for each in amounts]) for name in set().union(*amounts)}


class Idleness:
    """Keeps the idle thousandths by cause. While the demands stay the same, only changed nodes are looked at again."""

    def __init__(self, supply: Supply) -> None:
        self._supply, self._layout = supply, (-1, -1)
        self._demands: list[Demand] = []
        self._batches: list[_Batch] = []
        self._place_of = lru_cache(_MOST_KEPT)(self._find_place)
        self._free: Column = np.zeros((0, 0), np.int64)
        self._causes: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self._totals: NDArray[np.float64] = np.zeros(len(Cause))

    def by_cause(self, demands: list[Demand]) -> NDArray[np.float64]:
        """Return the free thousandths for each Cause. There must be a demand."""
        supply, is_new = self._supply, demands is not self._demands and demands != self._demands
        if self._layout != supply.layout:
            self._layout, self._free, is_new = supply.layout, supply.free(_ALL_ROWS), True
            self._place_of.cache_clear()
        elif supply.changed_rows:
            rows = np.fromiter(supply.changed_rows, np.intp)
            before, self._free[:, rows] = self._free[:, rows], supply.free(rows)
            if not is_new:
                causes = self._causes_on(rows)
                self._totals = self._totals + _sums(causes, self._free[:, rows]) - _sums(self._causes[:, rows], before)
                self._causes[:, rows] = causes
        supply.changed_rows.clear()
        self._demands = demands
        if is_new:
            size = max(1, _MOST_ELEMENTS // max(1, self._free.size))
            parts = (demands[first : first + size] for first in range(0, len(demands), size))
            self._batches = [_Batch(part, [self._place_of(*each[1:4]) for each in part]) for part in parts]
            self._causes = self._causes_on(_ALL_ROWS)
            self._totals = _sums(self._causes, self._free)
        return self._totals

    def _causes_on(self, rows: Rows | slice) -> NDArray[np.int8]:
        first, *others = (self._furthest(batch, rows) for batch in self._batches)
        return np.max([first, *others], axis=0) if others else first

    def _furthest(self, batch: _Batch, rows: Rows | slice) -> NDArray[np.int8]:
        """Return the highest cause that any of the demands gives each device."""
        cell, free, accepts = self._supply.cell, self._free[:, rows], batch.accepts[..., rows]
        milli, is_open = batch.milli[:, rows], batch.is_open[:, rows]
        suffices = accepts & (np.minimum(free, WHOLE).astype(np.int16) >= milli[:, None])
        count = suffices.sum(axis=1, dtype=np.int16)
        enough = (count >= batch.devices) | (free[0] >= batch.devices * milli)
        if batch.wants_all:
            enough = np.where(batch.devices == ALL, count == accepts.sum(axis=1), enough)
        for index, request in batch.in_parts:
            enough[index] &= cell.gpus.fits(request)[rows]
        has_room = np.ones_like(enough)
        for name, amounts in batch.beside.items():
            has_room &= np.maximum(cell.free(name)[rows], 0) >= amounts
        # What a device that suffices adds to the cause of one that the pod merely accepts.
        further = (np.where(has_room, batch.cause, Cause.CPU_OR_MEMORY) - Cause.REMAINDER) * (enough & is_open)
        accepted = np.where(is_open, Cause.REMAINDER, Cause.CLOSED_NODE).astype(np.int8)
        causes: NDArray[np.int8] = accepts * accepted[:, None] + suffices * further.astype(np.int8)[:, None]
        return causes.max(axis=0)  # type: ignore[no-any-return]

    def _find_place(
        self, devices: Devices, affinity: NodeAffinity, tolerations: tuple[Toleration, ...]
    ) -> tuple[Mask, Mask, NDArray[np.int16]]:
        """Return the devices that a pod accepts, the nodes that are open to it, and the share that it takes on each."""
        supply, cell = self._supply, self._supply.cell
        accepts = supply.selected(devices) & cell.per_node(("accepted", affinity), affinity.matches)
        is_open = cell.per_node(("open", tolerations), lambda node: _is_open(node, tolerations))
        return accepts, is_open, supply.shares(devices).astype(np.int16)


def _is_open(node: Node, tolerations: tuple[Toleration, ...]) -> bool:
    is_cordoned = node.unschedulable and not tolerated(UNSCHEDULABLE_TAINT, tolerations)
    return not (is_cordoned or node.untolerated(tolerations, "NoSchedule", "NoExecute"))


def _sums(causes: NDArray[np.int8], free: Column) -> NDArray[np.float64]:
    return np.bincount(causes.ravel(), free.ravel(), len(Cause))  # type: ignore[return-value]
