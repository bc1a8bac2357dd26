"""Free room by node, as a scratch copy to try jobs on."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from apiserver.model.core.node import UNSCHEDULABLE_TAINT, Node, tolerated
from apiserver.model.values.quantity import Resources
from schedulers.cell import Column, Mask, Rows
from schedulers.engines.batch.jobs import Ask, Job, Part, Pool, Run, Span, ask_of
from schedulers.view import View

_PASSING_TAINTS = "node.kubernetes.io/"  # cordons, pressure and outages


class Claim(NamedTuple):
    requests: Resources
    rows: Rows  # one for each pod


Plan = list[Claim]  # one for each of a job's parts


def claims_of(run: Run) -> Plan:
    if run.ask:
        return [Claim(run.ask.requests, np.fromiter(run.rows.values(), np.intp)), *reserved_beyond_requests(run)]
    rows: dict[Ask, list[int]] = defaultdict(list)
    for uid, pod in run.pods.items():
        rows[ask_of(pod.shape)].append(run.rows[uid])
    return [Claim(ask.requests, np.array(each, np.intp)) for ask, each in rows.items()] + reserved_beyond_requests(run)


def reserved_beyond_requests(run: Run) -> Plan:
    """What the job's `host_memory` adds to its pods' requests. The cell knows nothing of it."""
    if not run.job.host_memory:
        return []
    left = dict.fromkeys(run.rows.values(), run.job.host_memory)
    for uid, pod in run.pods.items():
        left[run.rows[uid]] -= pod.shape.requests.get("memory", 0)
    return [Claim({"memory": amount}, np.array([row], np.intp)) for row, amount in left.items() if amount > 0]


def cpu_of(plan: Plan) -> Plan:
    """What suspension frees."""
    return [Claim({"cpu": requests["cpu"]}, rows) for requests, rows in plan if "cpu" in requests]


class Room:
    def __init__(self, view: View, source: Callable[[str], Column], at_best: bool = False) -> None:
        self.view, self._source, self._at_best = view, source, at_best
        self._columns: dict[str, Column] = {}
        self._slots: dict[tuple[Ask, Pool | None], tuple[Column, int]] = {}

    @classmethod
    def free_in(cls, view: View) -> "Room":
        return cls(view, view.free)

    @classmethod
    def at_best(cls, view: View) -> "Room":
        """With every node empty and well."""
        return cls(view, lambda resource: view.cell.allocatable(resource).copy(), at_best=True)

    def copy(self) -> "Room":
        twin = Room(self.view, self._source, self._at_best)
        twin._columns = {name: column.copy() for name, column in self._columns.items()}
        return twin

    def free(self, resource: str) -> Column:
        column = self._columns.get(resource)
        if column is None:
            column = self._columns[resource] = self._source(resource)
        return column

    def take(self, plan: Plan, times: int = 1) -> None:
        for requests, rows in plan:
            self._slots.clear()
            for resource, amount in requests.items():
                np.subtract.at(self.free(resource), rows, amount * times)

    def give(self, plan: Plan) -> None:
        self.take(plan, -1)

    def close(self, nodes: Mask) -> None:
        """No more pods go there."""
        self._slots.clear()
        self.free("pods")[nodes] = 0

    def set_pod_slots(self, row: int, pods: int) -> None:
        """Sets how many more pods may go to one node."""
        self._slots.clear()
        self.free("pods")[row] = pods

    def has(self, plan: Plan) -> bool:
        self.take(plan)
        fits = all((self.free(resource)[rows] >= 0).all() for requests, rows in plan for resource in requests)
        self.give(plan)
        return fits

    def eligible(self, ask: Ask, pool: Pool | None) -> Mask:
        view = self.view
        key = ("batch", ask.node_affinity, ask.tolerations, self._at_best)
        mask: Mask = view.cell.per_node(key, partial(_accepts, ask, self._at_best))
        if view.allowed is not None:
            mask = mask & view.allowed
        return mask & pool.mask(self) if pool else mask

    def slots(self, ask: Ask, pool: Pool | None) -> tuple[Column, int]:
        """How many such pods fit on each node, and in all."""
        found = self._slots.get((ask, pool))
        if found is None:
            slots = self.free("pods") * self.eligible(ask, pool)
            for resource, amount in ask.requests.items():
                if resource != "pods":
                    np.minimum(slots, self.free(resource) // amount, out=slots)
            np.maximum(slots, 0, out=slots)
            found = self._slots[ask, pool] = slots, int(slots.sum())
        return found

    def may_fit(self, job: Job, parts: list[Part] | None = None) -> bool:
        """Quick, and exact if all its pods ask the same."""
        if isinstance(job.pool, Span):
            return self.fit(parts or job.parts, job.pool) is not None
        return all(self.slots(ask, job.pool)[1] >= len(pods) for ask, pods in parts or job.parts)

    def fit(self, parts: list[Part], pool: Pool | None, order: Rows | None = None, partly: bool = False) -> Plan | None:
        """Fills the nodes in `order`, and leaves the room as it was."""
        plan: Plan = []
        for ask, pods in parts:
            self.take(plan)
            slots, total = self.slots(ask, pool)
            self.give(plan)
            if total < len(pods) and not partly:
                return None
            if isinstance(pool, Span):
                counts = pool.counts(ask, len(pods))
                tiled = self._begin_tiles(ask, pool, slots, counts) if partly else _tile(slots, counts, order)
                if tiled is None:
                    return None
                plan.append(Claim(ask.requests, tiled))
                continue
            rows = (slots.nonzero()[0] if order is None else order[slots[order] > 0])[: len(pods)]
            plan.append(Claim(ask.requests, rows.repeat(np.minimum(slots[rows], len(pods)))[: len(pods)]))
        return plan

    def _begin_tiles(self, ask: Ask, pool: Span, slots: Column, counts: list[int]) -> Rows:
        """What is free of each node's count, on the freest nodes that are large enough."""
        rows = np.flatnonzero(Room.at_best(self.view).slots(ask, pool)[0] >= counts[0])
        rows = rows[np.argsort(-slots[rows], kind="stable")][: len(counts)]
        return rows.repeat(np.minimum(slots[rows], counts[: len(rows)]))


def _tile(slots: Column, counts: list[int], order: Rows | None) -> Rows | None:
    """A node of its own for each count. Only the last count may be smaller than the others."""
    rows = np.arange(len(slots)) if order is None else order
    whole = rows[slots[rows] >= counts[0]][: len(counts) - 1]
    last = rows[(slots[rows] >= counts[-1]) & ~np.isin(rows, whole)][:1]
    return np.concatenate((whole, last)).repeat(counts) if len(whole) + len(last) == len(counts) else None


def _accepts(ask: Ask, at_best: bool, node: Node) -> bool:
    taints = node.untolerated(ask.tolerations, "NoSchedule", "NoExecute")
    if at_best:
        taints = [taint for taint in taints if not taint.key.startswith(_PASSING_TAINTS)]
    elif node.unschedulable and not tolerated(UNSCHEDULABLE_TAINT, ask.tolerations):
        return False
    return not taints and ask.node_affinity.matches(node)
