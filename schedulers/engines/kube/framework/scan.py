"""The order in which nodes are looked at, and how many feasible ones are enough."""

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
    """A view's nodes, one from each zone in turn. It holds until a node or the slice changes."""

    def __init__(self, view: View, index: Index) -> None:
        self.layout, self.allowed = view.cell.layout, view.allowed
        self.nodes = Nodes.where(view.cell, view.nodes())
        self.size = len(self.nodes)
        self._rows = frozenset(self.nodes.rows.tolist()) if self.size < len(view.cell.rows) else None  # None: all
        zones, regions = index.domains(ZONE_LABEL), index.domains(REGION_LABEL)
        zone = self.nodes.take(regions.of_row * zones.size + zones.of_row)
        by_zone = zone.argsort(kind="stable")
        turn = np.arange(self.size) - zone[by_zone].searchsorted(zone[by_zone])
        self.order = self.nodes.rows[by_zone[turn.argsort(kind="stable")]]
        self.position = np.zeros(len(view.cell.rows), np.intp)  # of each row in `order`
        self.position[self.order] = np.arange(self.size)
        self._is_in_order = np.array_equal(self.order, np.arange(len(view.cell.rows)))

    def in_order(self, mask: Mask) -> tuple[Rows, memoryview]:
        """The rows that the mask picks, in the order of the scan, and their positions in it."""
        if self._is_in_order:
            return (rows := mask.nonzero()[0]), rows.data
        positions = mask.take(self.order).nonzero()[0]
        return self.order.take(positions), positions.data

    def own(self, rows: Iterable[int]) -> Set[int]:
        """Those of the rows that it looks at."""
        return set(rows) if self._rows is None else self._rows.intersection(rows)


def nodes_to_find(total: int, percentage: int) -> int:
    """A percentage of 0 is upstream's default, which falls as the cluster grows."""
    if total < MIN_FEASIBLE_NODES:
        return total
    return max(MIN_FEASIBLE_NODES, total * (percentage or max(MIN_PERCENTAGE, 50 - total // 125)) // 100)
