"""Why each node was ruled out, and upstream's summary of those reasons."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from schedulers.cell import Mask, Rows
from schedulers.engines.kube.framework.status import Code, Status, merged

NO_NODES = "no nodes available to schedule pods"
NO_ROWS: Rows = np.zeros(0, np.intp)


class Refusal(NamedTuple):
    """The nodes that one plugin refused with one status."""

    plugin: str
    status: Status
    rows: Rows


class FilterResult(Struct, gc=False):
    """The refusals of one Filter plugin, among the nodes that passed the filters before it."""

    plugin: str
    rows: Rows
    reasons: list[tuple[Status, Mask, int]]  # each status, with a mask over `rows` and the number of nodes in it
    refused: Mask

    def resolvable_count(self) -> int:
        """Return the number of refused nodes on which preemption might help."""
        unresolvable = [(mask, count) for status, mask, count in self.reasons if status.code is not Code.UNSCHEDULABLE]
        if len(unresolvable) == len(self.reasons):
            return 0
        masks = [mask for mask, _ in unresolvable]
        excluded = unresolvable[0][1] if len(masks) == 1 else np.count_nonzero(np.any(masks, axis=0)) if masks else 0
        return int(np.count_nonzero(self.refused) - excluded)


class Diagnosis:
    """Why nodes do not fit a pod. Only the first plugin to refuse a node counts, but it may give several reasons.

    Most failed attempts need only the counts, so the masks in `results` are turned into rows only on demand.
    """

    def __init__(
        self,
        node_count: int,
        refusals: Iterable[Refusal] = (),
        at_pre_filter: bool = False,
        results: Sequence[FilterResult] = (),
    ) -> None:
        self.node_count, self.at_pre_filter = node_count, at_pre_filter
        self._results, self._others = results, list(refusals)
        rejections = [(result.plugin, status, count) for result in results for status, _, count in result.reasons]
        for plugin, status, rows in self._others:
            rejections.append((plugin, status, len(rows)))
        self.plugins, self.is_pending, self.counts, self.message = _sum_up(node_count, at_pre_filter, tuple(rejections))
        self._resolvable: Rows | None = None
        self._resolvable_count: int | None = None

    def with_more(self, refusals: Iterable[Refusal]) -> "Diagnosis":
        return Diagnosis(self.node_count, [*self._others, *refusals], results=self._results)

    @property
    def refusals(self) -> list[Refusal]:
        by_filters = [Refusal(s.plugin, status, s.rows[mask]) for s in self._results for status, mask, _ in s.reasons]
        return by_filters + self._others

    @property
    def resolvable(self) -> Rows:
        """The rows of the nodes on which preemption might help."""
        if self._resolvable is None:
            refusals = self.refusals
            resolvable = [each.rows for each in refusals if each.status.code is Code.UNSCHEDULABLE]
            refusals_by_row = np.bincount(np.concatenate(resolvable) if resolvable else NO_ROWS)
            for _, status, rows in refusals:
                if status.code is not Code.UNSCHEDULABLE:
                    refusals_by_row[rows[rows < len(refusals_by_row)]] = 0
            self._resolvable = refusals_by_row.nonzero()[0]
        return self._resolvable

    @property
    def resolvable_count(self) -> int:
        if self._resolvable_count is None:
            counts = [len(self.resolvable)] if self._others else map(FilterResult.resolvable_count, self._results)
            self._resolvable_count = sum(counts)
        return self._resolvable_count

    def refusal_of(self, row: int) -> tuple[str, Status] | None:
        """Return the name and the status of the Filter plugin that refused the node, if any did."""
        for result in self._results:
            rows = result.rows.data
            if (at := bisect_left(rows, row)) == len(rows) or rows[at] != row:
                return None
            if status := merged([status for status, mask, _ in result.reasons if mask.item(at)]):
                return result.plugin, status
        return None

    def by_row(self) -> dict[int, tuple[str, Status]]:
        """Return the name and the status of the refusing plugin, for each refused node."""
        found: dict[int, tuple[str, Status]] = {}
        for plugin, status, rows in self.refusals:
            for row in rows.tolist():
                found[row] = plugin, (merged([found[row][1], status]) or status) if row in found else status
        return found


@lru_cache(maxsize=1024)
def _sum_up(
    node_count: int, at_pre_filter: bool, rejections: tuple[tuple[str, Status, int], ...]
) -> tuple[list[str], bool, Mapping[str, int], str]:
    """Return the refusing plugins, whether any said Pending, the number of nodes for each reason, and the message."""
    counts: dict[str, int] = {}
    plugins: dict[str, None] = {}
    is_pending = False
    for plugin, status, count in rejections:
        plugins[plugin], is_pending = None, is_pending or status.code is Code.PENDING
        for reason in status.reasons:
            counts[reason] = counts.get(reason, 0) + count
    if not node_count:
        return list(plugins), is_pending, counts, NO_NODES
    if at_pre_filter:
        return list(plugins), is_pending, counts, f"0/{node_count} nodes are available: {rejections[-1][1].message}."
    return list(plugins), is_pending, counts, summary(node_count, counts)


def summary(node_count: int, counts: Mapping[str, int]) -> str:
    """Return upstream's FitError message for these numbers of nodes by reason."""
    reasons = ", ".join(sorted([f"{count} {reason}" for reason, count in counts.items() if count]))
    return f"0/{node_count} nodes are available:" + (f" {reasons}." if reasons else "")
