"""The order in which a search visits nodes, and how many feasible nodes it needs."""

from collections.abc import Iterable, Set

import numpy as np

from apiserver.model.core.node import ZONE_LABEL
from schedulers.cell import Mask, Rows
from schedulers.engines.kube.framework.nodes import Nodes
from schedulers.engines.kube.state.index import Index
from schedulers.view import View

MIN_FEASIBLE_NODES = 100
MIN_PERCENTAGE = 5
REGION_LABEL = "topology.kubernetes.io/region"


class Scan:
    """A view's nodes, taken from each zone in turn. The order stays valid until a Node or the slice changes."""

    def __init__(self, view: View, index: Index) -> None:
        self.layout, self.allowed = view.cell.layout, view.allowed
        self.nodes = Nodes.where(view.cell, view.nodes())
        self.size = len(self.nodes)
        # None if the scan covers every row.
        self._rows = frozenset(self.nodes.rows.tolist()) if self.size < len(view.cell.rows) else None
        zones, regions = index.domains(ZONE_LABEL), index.domains(REGION_LABEL)
        zone = self.nodes.take(regions.of_row * zones.size + zones.of_row)
        by_zone = zone.argsort(kind="stable")
        turn = np.arange(self.size) - zone[by_zone].searchsorted(zone[by_zone])
        self.order = self.nodes.rows[by_zone[turn.argsort(kind="stable")]]
        self.position = np.zeros(len(view.cell.rows), np.intp)  # each row's position in `order`
        self.position[self.order] = np.arange(self.size)
        self._is_in_order = np.array_equal(self.order, np.arange(len(view.cell.rows)))

    def in_order(self, mask: Mask) -> tuple[Rows, memoryview]:
        """Return the rows that the mask selects, in scan order, and their positions in that order."""
        if self._is_in_order:
            return (rows := mask.nonzero()[0]), rows.data
        positions = mask.take(self.order).nonzero()[0]
        return self.order.take(positions), positions.data

    def own(self, rows: Iterable[int]) -> Set[int]:
        """Return the given rows that belong to this scan."""
        return set(rows) if self._rows is None else self._rows.intersection(rows)


def nodes_to_find(total: int, percentage: int) -> int:
    """Return upstream's numFeasibleNodesToFind. A percentage of 0 means the default, which falls with the size."""
    if total < MIN_FEASIBLE_NODES:
        return total
    return max(MIN_FEASIBLE_NODES, total * (percentage or max(MIN_PERCENTAGE, 50 - total // 125)) // 100)
