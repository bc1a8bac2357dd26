"""The free resources of each node, as a scratch copy on which jobs are tried."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from apiserver.model.core.gpu_allocation import choose
from apiserver.model.core.gpus.values import Shares
from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, tolerated
from apiserver.model.values.quantity import GPU, Resources
from schedulers.cell import Mask, Rows
from schedulers.columns import Column
from schedulers.engines.batch.jobs import Ask, Job, Part, Pool, Run, Span, ask_of
from schedulers.gpu_columns import ByDevice
from schedulers.view import View

_TRANSIENT_TAINTS = "node.kubernetes.io/"  # cordons, pressure and outages


class Allocation(NamedTuple):
    """The same requests for several pods, each on a node."""

    requests: Resources
    rows: Rows  # the node's row, for each pod
    gpus: Sequence[Shares] = ()  # the devices of each pod, if they have been chosen

    def total(self, resource: str) -> int:
        if resource == GPU and self.gpus:
            return sum(self.gpu_amounts())
        return self.requests.get(resource, 0) * len(self.rows)

    def gpu_amounts(self) -> list[int]:
        """Return each pod's thousandths, which for a request of GPU memory depend on its node."""
        return [max(self.requests[GPU], sum(milli for _, milli in shares)) for shares in self.gpus]


Placement = list[Allocation]  # an allocation for each of a job's parts


def allocations_of(run: Run) -> Placement:
    """Return what a run holds on its nodes."""
    if run.ask:
        rows = np.fromiter(run.rows.values(), np.intp)
        return [Allocation(run.ask.requests, rows, _gpus_of(run, run.ask, run.rows)), *reserved_beyond_requests(run)]
    by_ask: dict[Ask, list[str]] = defaultdict(list)
    for uid, pod in run.pods.items():
        by_ask[ask_of(pod.shape)].append(uid)
    held = [
        Allocation(ask.requests, np.array([run.rows[uid] for uid in uids], np.intp), _gpus_of(run, ask, uids))
        for ask, uids in by_ask.items()
    ]
    return held + reserved_beyond_requests(run)


def _gpus_of(run: Run, ask: Ask, uids: Iterable[str]) -> Sequence[Shares]:
    return [run.pods[uid].gpus or run.gpus.get(uid, ()) for uid in uids] if ask.gpu else ()


def reserved_beyond_requests(run: Run) -> Placement:
    """Return the memory that the job's `host_memory` adds to its pods' requests. The cell does not count it."""
    if not run.job.host_memory:
        return []
    left = dict.fromkeys(run.rows.values(), run.job.host_memory)
    for uid, pod in run.pods.items():
        left[run.rows[uid]] -= pod.shape.requests.get("memory", 0)
    return [Allocation({"memory": amount}, np.array([row], np.intp)) for row, amount in left.items() if amount > 0]


def cpu_of(placement: Placement) -> Placement:
    """Return only the CPUs of a placement, which are what suspension frees."""
    return [Allocation({"cpu": requests["cpu"]}, rows) for requests, rows, _ in placement if "cpu" in requests]


class FreeResources:
    """A column of free amounts for each resource, with a row for each node. Columns are copied on first use."""

    def __init__(self, view: View, source: Callable[[str], Column], when_empty: bool = False) -> None:
        self.view, self._source, self._when_empty = view, source, when_empty
        self._columns: dict[str, Column] = {}
        self._gpus: ByDevice | None = None
        self._slots: dict[tuple[Ask, Pool | None], tuple[Column, int]] = {}

    @classmethod
    def in_view(cls, view: View) -> "FreeResources":
        return cls(view, view.free)

    @classmethod
    def when_empty(cls, view: View) -> "FreeResources":
        """Return what would be free if every node were empty and healthy."""
        return cls(view, lambda resource: view.cell.allocatable(resource).copy(), when_empty=True)

    def copy(self) -> "FreeResources":
        return self.with_source(self._source, keeps_columns=True)

    def with_source(self, source: Callable[[str], Column], keeps_columns: bool = False) -> "FreeResources":
        """Return the same free devices, with other columns."""
        copy = FreeResources(self.view, source, self._when_empty)
        copy._columns = {name: column.copy() for name, column in self._columns.items() if keeps_columns}
        copy._gpus = None if self._gpus is None else self._gpus.copy()
        return copy

    def of(self, resource: str) -> Column:
        column = self._columns.get(resource)
        if column is None:
            column = self._columns[resource] = self._source(resource)
        return column

    def gpus(self) -> ByDevice:
        """Return the free thousandths of each device."""
        if self._gpus is None:
            self._gpus = self.view.cell.gpus.when_empty() if self._when_empty else self.view.free_gpus().copy()
        return self._gpus

    def allocation(self, ask: Ask, rows: Rows) -> Allocation:
        """Return an allocation on these rows, which gives each pod in turn the fullest devices that fit it."""
        if ask.gpu is None:
            return Allocation(ask.requests, rows)
        left, chosen = {row: self.gpus()[row].tolist() for row in set(rows.tolist())}, []
        for row in rows.tolist():
            node = self.view.cell.rows[row].node
            chosen.append(shares := choose(ask.gpu, node.gpus, left[row]) if node and node.gpus else ())
            for device, milli in shares:
                left[row][device] -= milli
        return Allocation(ask.requests, rows, chosen)

    def take(self, placement: Placement, times: int = 1) -> None:
        for allocation in placement:
            self._slots.clear()
            requests, rows, gpus = allocation
            for resource, amount in requests.items():
                if not (gpus and resource == GPU):
                    np.subtract.at(self.of(resource), rows, amount * times)
            if gpus:
                self._take_devices(allocation, times)

    def _take_devices(self, allocation: Allocation, times: int) -> None:
        np.subtract.at(self.of(GPU), allocation.rows, np.array(allocation.gpu_amounts()) * times)
        free = self.gpus()
        for row, shares in zip(allocation.rows.tolist(), allocation.gpus, strict=True):
            for device, milli in shares:
                if device < free.shape[1]:  # a node that shrinks may lose the devices of its pods
                    free[row, device] -= milli * times

    def give(self, placement: Placement) -> None:
        self.take(placement, -1)

    def close(self, nodes: Mask) -> None:
        """Let no more pods go to these nodes."""
        self._slots.clear()
        self.of("pods")[nodes] = 0

    def set_pod_slots(self, row: int, pods: int) -> None:
        """Set how many more pods may go to one node."""
        self._slots.clear()
        self.of("pods")[row] = pods

    def has(self, placement: Placement) -> bool:
        self.take(placement)
        fits = all((self.of(resource)[rows] >= 0).all() for requests, rows, _ in placement for resource in requests)
        self.give(placement)
        return fits

    def eligible(self, ask: Ask, pool: Pool | None) -> Mask:
        view = self.view
        key = ("batch", ask.node_affinity, ask.tolerations, self._when_empty)
        mask: Mask = view.cell.per_node(key, partial(_accepts, ask, self._when_empty))
        if view.allowed is not None:
            mask = mask & view.allowed
        return mask & pool.mask(self) if pool else mask

    def slots(self, ask: Ask, pool: Pool | None) -> tuple[Column, int]:
        """Return how many pods with this Ask fit on each node, and in all."""
        found = self._slots.get((ask, pool))
        if found is None:
            slots = self.of("pods") * self.eligible(ask, pool)
            for resource, amount in ask.requests.items():
                if resource != "pods":
                    np.minimum(slots, self.of(resource) // amount, out=slots)
            if ask.gpu:
                np.minimum(slots, self.view.cell.gpus.slots(ask.gpu, self.gpus()), out=slots)
            np.maximum(slots, 0, out=slots)
            found = self._slots[ask, pool] = slots, int(slots.sum())
        return found

    def may_fit(self, job: Job, parts: list[Part] | None = None) -> bool:
        """Return whether the job may fit. The check is quick, and exact if all the job's pods ask the same."""
        if isinstance(job.pool, Span):
            return self.fit(parts or job.parts, job.pool) is not None
        return all(self.slots(ask, job.pool)[1] >= len(pods) for ask, pods in parts or job.parts)

    def fit(
        self, parts: list[Part], pool: Pool | None, order: Rows | None = None, partly: bool = False
    ) -> Placement | None:
        """Return a placement that fills the nodes in `order`, or None.

        The free resources are left as they were. With `partly`, as many pods are placed as fit.
        """
        placement: Placement = []
        for ask, pods in parts:
            self.take(placement)
            slots, total = self.slots(ask, pool)
            self.give(placement)
            if total < len(pods) and not partly:
                return None
            if isinstance(pool, Span):
                counts = pool.counts(ask, len(pods))
                tiled = self._begin_tiles(ask, pool, slots, counts) if partly else _tile(slots, counts, order)
                if tiled is None:
                    return None
                placement.append(self.after(placement, ask, tiled))
                continue
            rows = (slots.nonzero()[0] if order is None else order[slots[order] > 0])[: len(pods)]
            placement.append(self.after(placement, ask, rows.repeat(np.minimum(slots[rows], len(pods)))[: len(pods)]))
        return placement

    def after(self, earlier: Placement, ask: Ask, rows: Rows) -> Allocation:
        """Return an allocation on these rows, of devices that the job's earlier parts leave free."""
        if ask.gpu is None:
            return Allocation(ask.requests, rows)
        self.take(earlier)
        allocation = self.allocation(ask, rows)
        self.give(earlier)
        return allocation

    def _begin_tiles(self, ask: Ask, pool: Span, slots: Column, counts: list[int]) -> Rows:
        """Return the free part of each node's count, on the freest nodes that are large enough for a whole count."""
        rows = np.flatnonzero(FreeResources.when_empty(self.view).slots(ask, pool)[0] >= counts[0])
        rows = rows[np.argsort(-slots[rows], kind="stable")][: len(counts)]
        return rows.repeat(np.minimum(slots[rows], counts[: len(rows)]))


def _tile(slots: Column, counts: list[int], order: Rows | None) -> Rows | None:
    """Give each count a node of its own, or return None. Only the last count may be smaller than the others."""
    rows = np.arange(len(slots)) if order is None else order
    whole = rows[slots[rows] >= counts[0]][: len(counts) - 1]
    last = rows[(slots[rows] >= counts[-1]) & ~np.isin(rows, whole)][:1]
    return np.concatenate((whole, last)).repeat(counts) if len(whole) + len(last) == len(counts) else None


def _accepts(ask: Ask, when_empty: bool, node: Node) -> bool:
    taints = node.untolerated(ask.tolerations, "NoSchedule", "NoExecute")
    if when_empty:
        taints = [taint for taint in taints if not taint.key.startswith(_TRANSIENT_TAINTS)]
    elif node.unschedulable and not tolerated(UNSCHEDULABLE_TAINT, ask.tolerations):
        return False
    return not taints and ask.node_affinity.matches(node)
