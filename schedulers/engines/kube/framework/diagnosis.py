"""Why each node was ruled out, and upstream's message that sums it up."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from schedulers.cell import Rows
from schedulers.engines.kube.framework.plugin import merged
from schedulers.engines.kube.framework.status import Code, Status

NO_NODES = "no nodes available to schedule pods"
NO_ROWS: Rows = np.zeros(0, np.intp)


class Refusal(NamedTuple):
    plugin: str
    status: Status
    rows: Rows


class Diagnosis:
    """A node is refused by one plugin only, the first, though perhaps for several reasons."""

    def __init__(self, node_count: int, refusals: Iterable[Refusal] = (), at_pre_filter: bool = False) -> None:
        self.node_count, self.refusals, self.at_pre_filter = node_count, list(refusals), at_pre_filter
        self._resolvable: Rows | None = None

    def with_more(self, refusals: Iterable[Refusal]) -> "Diagnosis":
        return Diagnosis(self.node_count, [*self.refusals, *refusals])

    @cached_property
    def plugins(self) -> list[str]:
        return list(dict.fromkeys(refusal.plugin for refusal in self.refusals))

    @property
    def resolvable(self) -> Rows:
        """The nodes on which preemption might help."""
        if self._resolvable is None:
            soft = [each.rows for each in self.refusals if each.status.code is Code.UNSCHEDULABLE]
            hopeful = np.bincount(np.concatenate(soft) if soft else NO_ROWS)
            for _, status, rows in self.refusals:
                if status.code is not Code.UNSCHEDULABLE:
                    hopeful[rows[rows < len(hopeful)]] = 0
            self._resolvable = hopeful.nonzero()[0]
        return self._resolvable

    @cached_property
    def message(self) -> str:
        if not self.node_count:
            return NO_NODES
        if self.at_pre_filter:
            return f"0/{self.node_count} nodes are available: {self.refusals[-1].status.message}."
        counts: dict[str, int] = {}
        for refusal in self.refusals:
            for reason in refusal.status.reasons:
                counts[reason] = counts.get(reason, 0) + len(refusal.rows)
        return summary(self.node_count, counts)

    def by_row(self) -> dict[int, tuple[str, Status]]:
        found: dict[int, tuple[str, Status]] = {}
        for plugin, status, rows in self.refusals:
            for row in rows.tolist():
                found[row] = plugin, (merged([found[row][1], status]) or status) if row in found else status
        return found


def summary(node_count: int, counts: Mapping[str, int]) -> str:
    reasons = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
    return f"0/{node_count} nodes are available:" + (f" {reasons}." if reasons else "")
