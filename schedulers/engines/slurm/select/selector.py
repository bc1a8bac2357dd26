"""Finds a job's nodes in a given room: how many tasks fit on each node, and then which nodes to take."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apiserver.model.values.quantity import GPU
from schedulers.cell import Mask, Rows
from schedulers.columns import Column
from schedulers.engines.batch.free_resources import Allocation, FreeResources
from schedulers.engines.batch.jobs import Ask, Job, Part, total_of
from schedulers.engines.slurm.partitions import FORCE
from schedulers.engines.slurm.select.best_fit import Candidates, Need, choose, deal
from schedulers.engines.slurm.select.demand import ALL_MEMORY, Demand, task_of
from schedulers.engines.slurm.select.holdings import OWNED, SHARING, TENANT, UNSHARED, WHOLE, partition_mark, user_mark
from schedulers.engines.slurm.select.node_table import NodeTable

Layout = list[Rows]  # for each of a job's parts, the row of each pod's node
Ranks = Callable[[Job], NDArray[np.float64] | None]

_MOST_NEAR_GPUS = 255
_CPUS_ONLY = {"cpu", "pods"}


class Found(NamedTuple):
    """A job's nodes."""

    layout: Layout
    cpus: dict[int, int] | None = None  # by row, where the job gets less than its tasks there request
    avoided: dict[int, int] | None = None  # by row, if the job shares CPUs: a bit for each that it is not to get

    @property
    def rows(self) -> set[int]:
        return {row for rows in self.layout for row in rows.tolist()}


class Selector:
    """`has_marks` says whether rooms count the marks of jobs, and hold other amounts than pods request."""

    def __init__(self, table: NodeTable, has_marks: bool, ranks: Ranks) -> None:
        self._table, self._has_marks, self._ranks = table, has_marks, ranks

    def fits(self, room: FreeResources, job: Job, demand: Demand, nodes: Mask | None = None) -> bool:
        if len(job.parts) > 1:
            return self.select(room, job, demand, nodes) is not None
        return self._offer(room, job.parts[0], demand, nodes) is not None

    def select(self, room: FreeResources, job: Job, demand: Demand, nodes: Mask | None = None) -> Found | None:
        """Return the job's nodes among `nodes`, or None if it does not fit."""
        if len(parts := job.parts) > 1:
            layout = (self._in_bundles if demand.counts_nodes else self._part_by_part)(room, job, demand, nodes)
            return Found(layout) if layout else None
        offer = self._offer(room, parts[0], demand, nodes)
        return self._choose(room, job, demand, parts[0].ask, *offer) if offer else None

    def slots(self, room: FreeResources, ask: Ask, demand: Demand, nodes: Mask | None) -> Column:
        """Return how many of the job's tasks with this Ask each node may get."""
        task, node_memory = task_of(ask, demand.partition, demand.select)
        slots = room.slots(task, demand.partition.hosts)[0]
        for mask in (nodes, self._table.usable):
            slots = slots if mask is None else slots * mask
        if self._has_marks:
            slots = self._within_cpus(room, task, demand, slots) * _accepting(room, demand, node_memory)
            if not demand.select.counts_memory:
                slots *= room.view.cell.allocatable("memory") >= ask.requests.get("memory", 0)
        if demand.tasks_per_node:
            slots = (slots >= demand.tasks_per_node) * demand.tasks_per_node
        return slots

    def preference(self, job: Job, layout: Layout) -> Rows:
        """Return all rows: those of the layout, and then the others by weight."""
        order = self._table.order
        order = order[np.argsort(self._weights(job)[order], kind="stable")]
        return order[np.argsort(~np.isin(order, np.concatenate(layout)), kind="stable")]

    def _offer(self, room: FreeResources, part: Part, demand: Demand, nodes: Mask | None) -> tuple[Need, Column] | None:
        """Return what the pods need and what each node has, if that is enough."""
        task, tasks = task_of(part.ask, demand.partition, demand.select)[0], len(part.pods)
        cpus, fraction = divmod(task.requests.get("cpu", 0), 1000)
        pools = demand.pools_cpus and tasks > 1 and cpus > 1 and not fraction and task.requests.keys() <= _CPUS_ONLY
        if room.slots(task, demand.partition.hosts)[1] < (1 if pools else tasks):
            return None
        need, slots = _need(tasks, demand), self.slots(room, part.ask, demand, nodes)
        if pools and not demand.select.one_task_per_core:
            need, slots = (
                need._replace(slots=tasks * cpus, slots_per_task=cpus),
                (slots > 0) * _cpus(room, demand) // 1000,
            )
        return (need, slots) if need.fits(slots) else None

    def _within_cpus(self, room: FreeResources, task: Ask, demand: Demand, slots: Column) -> Column:
        """Lower the slots for MaxCPUsPerNode and CR_ONE_TASK_PER_CORE."""
        if not (cpus := task.requests.get("cpu")):
            return slots
        if demand.partition.max_cpus_per_node < inf:
            left = _cpus(room, demand)
            slots = np.clip(left // cpus, 0, slots)
            if demand.whole_nodes:
                slots *= room.view.cell.allocatable("cpu") <= left
        if demand.select.one_task_per_core:
            slots = np.clip(room.of("cpu") // (-(-cpus // self._table.core) * self._table.core), 0, slots)
        return slots

    def _choose(self, room: FreeResources, job: Job, demand: Demand, ask: Ask, need: Need, slots: Column) -> Found:
        order, weights = self._table.order, self._weights(job)
        task = task_of(ask, demand.partition, demand.select)[0].requests
        if need.max_nodes == 1:
            slots = slots * (slots >= need.slots)
        cpus = room.of("cpu")
        # Slurm counts a node's free CPUs, but only those of whole tasks if it has tested memory or GPUs for each task.
        by_tasks = GPU in task or ("memory" in task and demand.select.allocates_memory)
        sizes = slots * task.get("cpu", 1) if by_tasks else cpus
        if GPU in task:  # within a weight, the nodes with the most free GPUs that the job could use come first
            usable = task[GPU] * (1 if need.min_nodes == need.slots else need.slots)
            near = np.minimum(np.minimum(room.of(GPU), usable) // 1000, _MOST_NEAR_GPUS)
            sizes = np.minimum(sizes, need.slots * task.get("cpu", 1)) if need.max_nodes == 1 else sizes
            weights = weights * (_MOST_NEAR_GPUS + 1) - near
        nodes, tried = Candidates(slots[order], sizes[order], weights[order]), None
        if demand.partition.least_loaded:
            idle = cpus / np.maximum(room.view.cell.allocatable("cpu"), 1)
            tried = np.lexsort((-idle[order], nodes.weights))
        elif demand.select.serial_at_end and need.slots == 1 and task.get("cpu", 0) <= 1000:
            tried = np.lexsort((-np.arange(len(order)), nodes.weights))
        most = choose(need, nodes, tried)
        rows, counts = order[list(most)], deal(need, list(most.values()))
        if need.slots_per_task == 1:
            return Found([rows.repeat(counts)])
        each = zip(rows.tolist(), counts, most.values(), strict=True)
        short = {row: 1000 * cpus for row, count, cpus in each if cpus < count * need.slots_per_task}
        return Found([rows.repeat(counts)], short or None)

    def _weights(self, job: Job) -> Column:
        """Return the nodes' weights. Plugins' ranks come before them."""
        if (ranks := self._ranks(job)) is None:
            return self._table.weights
        return np.unique(-ranks, return_inverse=True)[1] * 2**32 + self._table.weights

    def _part_by_part(self, room: FreeResources, job: Job, demand: Demand, nodes: Mask | None) -> Layout | None:
        """Place a job whose pods differ: each kind of pod as if it were a job, in what the larger kinds leave."""
        room, layout = room.copy(), Layout()
        for ask, pods in job.parts:
            if not (need := _need(len(pods), demand)).fits(slots := self.slots(room, ask, demand, nodes)):
                return None
            layout += self._choose(room, job, demand, ask, need, slots).layout
            room.take([room.allocation(task_of(ask, demand.partition, demand.select)[0], layout[-1])])
        return layout

    def _in_bundles(self, room: FreeResources, job: Job, demand: Demand, nodes: Mask | None) -> Layout | None:
        """Place a job whose pods differ, and whose nodes are counted: its pods are dealt into a bundle for each."""
        need = _need(len(job.waiting), demand)
        counts = range(need.min_nodes, min(need.max_nodes, len(self._table.order)) + 1)
        for count in reversed(counts) if demand.prefers_max else counts:
            left = np.ones(len(room.view.cell.rows), bool) if nodes is None else nodes.copy()
            layout: list[list[Rows]] = [[] for _ in job.parts]
            for bundle, copies in Counter(_bundles(job.parts, count)).items():
                slots = self._bundle_slots(room, job.parts, bundle, demand, left)
                if not (each := Need(copies, copies, copies, copies)).fits(slots):
                    break
                rows = self._choose(room, job, demand, job.parts[0].ask, each, slots).layout[0]
                left[rows] = False
                for found, pods in zip(layout, bundle, strict=True):
                    found.append(rows.repeat(pods))
            else:
                return [np.concatenate(found) for found in layout]
        return None

    def _bundle_slots(
        self, room: FreeResources, parts: list[Part], bundle: tuple[int, ...], demand: Demand, nodes: Mask
    ) -> Column:
        tasks = []
        for (ask, pods), count in zip(parts, bundle, strict=True):
            if count:
                nodes = nodes & (self.slots(room, ask, demand, nodes) >= count)
                tasks.append(Part(task_of(ask, demand.partition, demand.select)[0], pods[:count]))
        for name, amount in total_of(tasks).items():
            nodes = nodes & (room.of(name) >= amount)
        return nodes.astype(np.int64)


def placement_of(free: FreeResources, job: Job, layout: Layout) -> list[Allocation]:
    """Return the layout with the pods' own requests, and with devices for them."""
    placement: list[Allocation] = []
    for (ask, _), rows in zip(job.parts, layout, strict=True):
        placement.append(free.after(placement, ask, rows))
    return placement


def _need(tasks: int, demand: Demand) -> Need:
    """Each node gets at least one task, so a job has no more nodes than tasks."""
    least, most = min(demand.min_nodes, tasks), int(min(demand.max_nodes, tasks))
    if demand.tasks_per_node:
        least = max(least, ceil(tasks / demand.tasks_per_node))
    return Need(tasks, least, most, most if demand.prefers_max else least, demand.whole_nodes)


def _cpus(room: FreeResources, demand: Demand) -> Column:
    """Return the free CPUs that the job's partition may use."""
    if (most := demand.partition.max_cpus_per_node) == inf:
        return room.of("cpu")
    return np.minimum(room.of("cpu"), int(most) * 1000 + room.of(partition_mark(demand.partition.name)))


def _accepting(room: FreeResources, demand: Demand, node_memory: int) -> Mask:
    """Return the nodes whose present jobs allow this one beside them."""
    nodes: Mask = room.of(WHOLE) >= 0
    if node_memory == ALL_MEMORY or (demand.whole_nodes and not demand.shares):
        nodes &= room.of(TENANT) >= 0
    if node_memory:
        nodes &= room.of("memory") >= (1 if node_memory == ALL_MEMORY else node_memory)
    if demand.shares:
        nodes &= room.of(UNSHARED) >= 0
    elif demand.partition.oversubscribe != FORCE:
        nodes &= room.of(SHARING) >= 0
    if demand.user:
        only_own = room.of(TENANT) == room.of(user_mark(demand.user))
        nodes &= only_own if demand.partition.exclusive_user else only_own | (room.of(OWNED) >= 0)
    return nodes


def _bundles(parts: list[Part], count: int) -> Iterator[tuple[int, ...]]:
    """Deal the pods out to `count` nodes in turn, and yield each node's number of pods of each part."""
    dealt = np.zeros((count, len(parts)), int)
    kinds = np.arange(len(parts)).repeat([len(pods) for _, pods in parts])
    np.add.at(dealt, (np.arange(len(kinds)) % count, kinds), 1)
    return map(tuple, dealt.tolist())
