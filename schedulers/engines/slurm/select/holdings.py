"""What Slurm allocates to each running job, where that is not what the job's pods request.

A job may hold more than its pods: whole nodes, whole cores, or default memory. Its pods may also hold less on their
nodes than the job does, while they are suspended or oversubscribed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from apiserver.model.core.pod import oversubscribed
from apiserver.model.values.quantity import GPU, Resources, add_resources
from schedulers.cell import Cell
from schedulers.columns import Column
from schedulers.engines.batch.free_resources import Allocation, FreeResources, Placement, allocations_of
from schedulers.engines.batch.jobs import Ask, Job, Run, ask_of
from schedulers.engines.slurm.partitions import FORCE, Partition
from schedulers.engines.slurm.select.demand import ALL_MEMORY, Demand, task_of
from schedulers.engines.slurm.select.node_table import NodeTable

# Marks are counted like resources of which nodes have none, so a node's amount is minus the number of its marks.
MARK = "slurm:"
TENANT = f"{MARK}tenant"  # every job
WHOLE = f"{MARK}whole"  # a job that has the whole node
UNSHARED, SHARING = f"{MARK}unshared", f"{MARK}sharing"  # a job that never shares CPUs, and one that is forced to
OWNED = f"{MARK}owned"  # a job that keeps other users off the node

Tasks = Iterable[tuple[Ask, int]]  # each task, with its node's row
ByNode = dict[int, Resources]


def user_mark(user: str) -> str:
    return f"{MARK}user {user}"


def partition_mark(name: str) -> str:
    """Return the mark that counts a partition's CPUs."""
    return f"{MARK}partition {name}"


def tasks_of(run: Run) -> Tasks:
    return ((run.ask or ask_of(pod.shape), run.rows[uid]) for uid, pod in run.pods.items())


def allocate(tasks: Tasks, demand: Demand, table: NodeTable, cell: Cell, cpus: dict[int, int] | None) -> ByNode:
    """Return what Slurm allocates for these tasks on each of their nodes, where `cpus` does not say less."""
    found: ByNode = defaultdict(dict)
    node_memory: dict[int, int] = {}
    counts = Counter(tasks)
    fills_nodes = counts.total() > 1 and len({ask for ask, _ in counts}) == 1
    for (ask, row), count in counts.items():
        task, memory = task_of(ask, demand.partition, demand.select)
        requests = task.requests
        if demand.select.one_task_per_core:
            requests = requests | {"cpu": _round_up(requests.get("cpu", 0), table.core.item(row))}
        # The last node gets room for --ntasks-per-node too, though it has fewer tasks.
        add_resources(found[row], requests, max(count, demand.tasks_per_node if fills_nodes else 0))
        if memory:
            node_memory[row] = cell.allocatable("memory").item(row) if memory == ALL_MEMORY else memory
    for row, amounts in found.items():
        asked = amounts.get("cpu", 0)
        amounts["cpu"] = _round_up(min(asked, (cpus or {}).get(row, asked)), table.grain.item(row))
        if demand.whole_nodes:
            has = cell.rows[row].allocatable
            amounts |= {name: has[name] for name in ("cpu", GPU) if name in has}
        if row in node_memory:
            amounts["memory"] = max(amounts.get("memory", 0), node_memory[row])
    return found


class Holding(NamedTuple):
    """What one run holds, and by how much that exceeds what its pods hold."""

    state: tuple[object, ...]  # of the run, when this was computed
    by_node: ByNode
    surplus: Placement
    whole: Placement
    cpus: Placement  # the part of `whole` that a suspended job lends to others


class Ledger:
    """Keeps the holdings of all runs, once some job has held other than its pods' requests."""

    def __init__(self, cell: Cell, table: Callable[[], NodeTable], demand_of: Callable[[Job], Demand]) -> None:
        self._cell, self._table, self._demand_of = cell, table, demand_of
        self.is_needed = False
        self._holdings: dict[Run, Holding] = {}
        self._surplus: dict[str, Column] = {}
        self.oversubscribed: dict[Run, dict[str, list[str]]] = {}  # by the pod's UID: the requests that it shares
        self.short_of_cpus: dict[Run, dict[int, int]] = {}  # by row, where a run has less than its pods request

    def update(self, runs: Collection[Run]) -> None:
        """Bring the holdings up to date with these runs, which must be all that there are."""
        for run in [run for run in self._holdings if not run.pods]:
            self._count(self._holdings.pop(run).surplus, -1)
            self.oversubscribed.pop(run, None)
            self.short_of_cpus.pop(run, None)
        for run in runs if self.is_needed else ():
            self.holding(run)

    def holding(self, run: Run) -> Holding:
        known = self._holdings.get(run)
        if known is None and run not in self.oversubscribed:
            self._adopt(run)
        state = len(run.pods), run.suspended, len(self.oversubscribed.get(run, ()))
        if known is None or known.state != state:
            self._count(known.surplus if known else [], -1)
            known = self._holdings[run] = self._compute(run, state)
            self._count(known.surplus, 1)
        return known

    def whole(self, run: Run) -> Placement:
        """Return all that the end of the run gives back to a room."""
        return self.holding(run).whole if self.is_needed else allocations_of(run)

    def shares_in(self, run: Run, partition: Partition) -> bool:
        demand = self._demand_of(run.job)
        return demand.shares and demand.partition is partition

    def room(self, free: FreeResources) -> FreeResources:
        """Return what Slurm sees as free, given what the pods leave free. It holds until `free` next changes."""
        if not self.is_needed:
            return free
        return free.with_source(lambda name: bare_column(free, name) - self._column(name))

    def _adopt(self, run: Run) -> None:
        if shared := {uid: names for uid, pod in run.pods.items() if (names := oversubscribed(pod))}:
            self.oversubscribed[run] = shared

    def _compute(self, run: Run, state: tuple[object, ...]) -> Holding:
        demand = self._demand_of(run.job)
        by_node = allocate(tasks_of(run), demand, self._table(), self._cell, self.short_of_cpus.get(run))
        marked = {row: amounts | _marks(demand, amounts["cpu"]) for row, amounts in by_node.items()}
        beyond = {row: dict(amounts) for row, amounts in marked.items()}
        unheld: ByNode = defaultdict(dict)
        for uid, pod in run.pods.items():
            row, requests = run.rows[uid], pod.shape.requests
            add_resources(beyond[row], requests, -1)
            names = {*self.oversubscribed.get(run, {}).get(uid, ()), *["cpu"] * run.suspended}
            add_resources(unheld[row], {name: requests.get(name, 0) for name in names})
        extra = _as_placement(beyond)
        lent = {row: {"cpu": each["cpu"]} | _marks(demand, each["cpu"]) for row, each in by_node.items()}
        return Holding(state, by_node, extra + _as_placement(unheld), allocations_of(run) + extra, _as_placement(lent))

    def _count(self, placement: Placement, times: int) -> None:
        for requests, rows, _ in placement:
            for name, amount in requests.items():
                self._column(name)[rows] += amount * times

    def _column(self, name: str) -> Column:
        column = self._surplus.get(name, _NO_ROWS)
        if missing := len(self._cell.rows) - len(column):
            column = self._surplus[name] = np.concatenate((column, np.zeros(missing, np.int64)))
        return column


_NO_ROWS: Column = np.zeros(0, np.int64)


def bare_column(free: FreeResources, name: str) -> Column:
    """Return a new column of a free resource, or of a mark that no node has."""
    return np.zeros(len(free.view.cell.rows), np.int64) if name.startswith(MARK) else free.of(name).copy()


def _marks(demand: Demand, cpus: int) -> Resources:
    partition, is_forced = demand.partition, demand.partition.oversubscribe == FORCE
    marks = {
        TENANT: 1,
        WHOLE: int(demand.whole_nodes and not demand.shares),
        UNSHARED: int(not demand.shares),
        SHARING: int(is_forced and partition.depth > 1),
        OWNED: int(partition.exclusive_user),
        user_mark(demand.user): int(bool(demand.user)),
        partition_mark(partition.name): cpus if partition.max_cpus_per_node < np.inf else 0,
    }
    return {name: amount for name, amount in marks.items() if amount}


def _as_placement(by_node: ByNode) -> Placement:
    alike: dict[tuple[tuple[str, int], ...], list[int]] = defaultdict(list)
    for row, amounts in by_node.items():
        alike[tuple(item for item in amounts.items() if item[1])].append(row)
    return [Allocation(dict(amounts), np.array(rows, np.intp)) for amounts, rows in alike.items() if amounts]


def _round_up(amount: int, grain: int) -> int:
    return -(-amount // grain) * grain
