"""What admitted workloads hold: quota in the tree, and room in topologies."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from emulator.addons.kueue.api.configuration import Configuration
from emulator.addons.kueue.api.status import Spread, Usage
from emulator.addons.kueue.quota.packing import DomainPath
from emulator.addons.kueue.quota.queues import ClusterQueue, Flavor, Hierarchy
from emulator.addons.kueue.quota.topology_capacity import TopologyCapacity
from emulator.addons.kueue.quota.workload import PodSet, Workload


class Claim(NamedTuple):
    """What a workload would take, in the flavors chosen for it."""

    workload: Workload
    queue: ClusterQueue
    usage: Usage
    placed: list[tuple[PodSet, Flavor]]  # the pod sets that need room in a topology


class Misfit(NamedTuple):
    """A pod set that finds no room in its topology."""

    pod_set: str
    cause: str


class UsageCache:
    """The usage that admission decides from. A trial charges it, and then undoes the charge."""

    def __init__(self, hierarchy: Hierarchy, topology: TopologyCapacity, configuration: Configuration) -> None:
        self.hierarchy, self.topology = hierarchy, topology
        self.fair_strategies, self.accounting = configuration.fair_strategies, configuration.accounting

    def queue_of(self, workload: Workload) -> ClusterQueue:
        assert workload.reservation
        return self.hierarchy.queues[workload.reservation.queue]

    def add(self, workload: Workload) -> None:
        self.charge(workload, 1)
        if workload.reservation and (queue := self.hierarchy.queues.get(workload.reservation.queue)):
            queue.reserving[workload] = None
            queue.priorities[workload.priority] += 1

    def remove(self, workload: Workload) -> None:
        self.charge(workload, -1)
        if workload.reservation and (queue := self.hierarchy.queues.get(workload.reservation.queue)):
            del queue.reserving[workload]
            queue.priorities[workload.priority] -= 1
            if not queue.priorities[workload.priority]:
                del queue.priorities[workload.priority]

    def charge(self, workload: Workload, times: int) -> None:
        assert workload.reservation
        name, usage, spreads = workload.reservation
        if name in self.hierarchy.queues:
            self.hierarchy.queues[name].charge(usage, times)
        self.topology.charge(spreads, times)

    @contextmanager
    def without(self, workloads: Iterable[Workload]) -> Iterator[None]:
        """Leave the workloads' usage out for the length of the block."""
        for workload in (absent := list(workloads)):
            self.charge(workload, -1)
        yield
        for workload in absent:
            self.charge(workload, 1)

    @contextmanager
    def removed(self, workloads: Iterable[Workload]) -> Iterator[None]:
        """Leave the workloads out altogether for the length of the block, so that they cannot be victims either."""
        for workload in (absent := list(workloads)):
            self.remove(workload)
        yield
        for workload in absent:
            self.add(workload)

    def fits(self, claim: Claim, may_borrow: bool = True) -> bool:
        queue = claim.queue
        for key, amount in claim.usage.items():
            if amount > queue.available(key) or (not may_borrow and queue.borrows(key, amount)):
                return False
        return not claim.placed or not isinstance(self.place(claim.placed), Misfit)

    def place(self, placed: list[tuple[PodSet, Flavor]]) -> list[tuple[PodSet, Spread]] | Misfit:
        """Place each pod set in the room that the earlier ones leave, or return why one does not fit."""
        spreads: list[tuple[PodSet, Spread]] = []
        if not placed:
            return spreads
        fault = ""
        shared: dict[str | None, DomainPath] = {None: ()}  # by `podSetGroupName`
        for pod_set, flavor in sorted(placed, key=_larger_first) if any(each.group for each, _ in placed) else placed:
            if (group := pod_set.group) not in shared:
                members = [each for each, _ in sorted(placed, key=_larger_first) if each.group == group]
                if (domain := self.topology.domain_for(flavor, members)) is None:
                    fault = f'topology "{flavor.topology}" has no domain that fits all the pod sets of group {group}'
                    break
                shared[group] = domain
            if isinstance(found := self.topology.place(flavor, pod_set, shared[group]), str):
                fault = found
                break
            spreads.append((pod_set, found))
            self.topology.charge(spreads[-1:], 1)
        self.topology.charge(spreads, -1)
        return Misfit(pod_set.name, fault) if fault else spreads


def _larger_first(placed: tuple[PodSet, Flavor]) -> int:
    return -placed[0].size
