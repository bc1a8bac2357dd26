"""Runs admission cycles for as long as they make progress."""

from collections.abc import Callable

from apiserver.client.context import Context
from apiserver.model.kinds import CLUSTER_SETTINGS, NAMESPACES
from apiserver.model.objects import Obj
from apiserver.model.values.selectors import matches
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.configuration import stored_configuration
from emulator.addons.kueue.quota.queues import ClusterQueue, Hierarchy
from emulator.addons.kueue.quota.topology_capacity import TopologyCapacity
from emulator.addons.kueue.quota.tree import QuotaNode
from emulator.addons.kueue.quota.usage_cache import UsageCache
from emulator.addons.kueue.quota.workload import Workload
from emulator.addons.kueue.scheduler.cycle import Cycle, Outcomes, Searches
from emulator.addons.kueue.scheduler.queue_status import QueueStatus
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds

Obstacle = tuple[str, str]  # the reason and the message of a workload that is in no queue

_HIERARCHY_KINDS = (
    names.CLUSTER_QUEUES,
    names.COHORTS,
    names.RESOURCE_FLAVORS,
    names.TOPOLOGIES,
    names.ADMISSION_CHECKS,
)


class AdmissionLoop:
    """Keeps each Workload either in a queue or in the usage cache, and starts a cycle when either changes."""

    def __init__(
        self, context: Context, caches: Caches, outcomes: Outcomes, review: Callable[[Workload], None]
    ) -> None:
        """`review` is called for each workload when the queues have changed."""
        self._clock, self._outcomes, self._review = context.clock, outcomes, review
        self._inputs = [caches.watch(resource, self._input_changed) for resource in _HIERARCHY_KINDS]
        self._settings = caches.watch(CLUSTER_SETTINGS, self._input_changed)
        self._namespaces = caches.watch(NAMESPACES, self._input_changed)
        self.local_queues = caches.watch(names.LOCAL_QUEUES, self._input_changed)
        self._topology = TopologyCapacity(caches, self._room_on_nodes)
        self.workloads: dict[str, Workload] = {}
        self.unplaced: dict[Workload, None] = {}  # those that have quota, and wait for room in a topology
        self._waiting_in: dict[Workload, ClusterQueue] = {}
        self._due: dict[QuotaNode, Searches] = {}  # the roots of the trees that need a cycle
        self._is_stale = self._is_running = False
        self.status = QueueStatus(context, caches, lambda: self.cache)
        self._rebuild()

    def enter(self, workload: Workload, is_eligible: bool, obstacle: Obstacle | None = None) -> Obstacle | None:
        """Count the workload, and queue it if it is eligible. Return why it cannot be queued, or None.

        `obstacle` is such a cause that the caller has found.
        """
        name = workload.spec.get("queueName", "")
        workload.local_queue = f"{workload.namespace}/{name}"
        workload.is_pending = is_eligible and not workload.reservation
        self.status.count(workload, 1)
        if workload.reservation:
            self.cache.add(workload)
        if obstacle or not workload.is_pending:
            return obstacle
        if (local := self.local_queues.get(workload.local_queue)) is None:
            return "Misconfigured", f"LocalQueue {name} doesn't exist"
        if local["spec"]["stopPolicy"] != "None":
            return "Suspended", f"LocalQueue {name} is inactive"
        if (queue := self.cache.hierarchy.queues.get(name := local["spec"]["clusterQueue"])) is None:
            return "Misconfigured", f"ClusterQueue {name} doesn't exist"
        if queue.inactive:
            return "Suspended", f"ClusterQueue {name} is inactive"
        namespace = self._namespaces.get(workload.namespace)
        if not (namespace and matches(queue.namespaces, namespace["metadata"]["labels"])):
            return "Misconfigured", "Workload namespace doesn't match ClusterQueue selector"
        queue.waiting.add(workload)
        self._waiting_in[workload] = queue
        self._plan(queue.root)
        return None

    def queue_for(self, workload: Workload) -> ClusterQueue | None:
        """Return the ClusterQueue in which the workload has quota, or else the one that its LocalQueue names."""
        if workload.reservation:
            return self.cache.hierarchy.queues.get(workload.reservation.queue)
        local = self.local_queues.get(f"{workload.namespace}/{workload.spec.get('queueName', '')}")
        return self.cache.hierarchy.queues.get(local["spec"]["clusterQueue"]) if local else None

    def leave(self, workload: Workload) -> None:
        if not workload.local_queue:
            return
        self.status.count(workload, -1)
        workload.local_queue = ""
        self.unplaced.pop(workload, None)
        if workload.reservation:
            self.cache.remove(workload)
        elif queue := self._waiting_in.pop(workload, None):
            queue.waiting.remove(workload)
            self._plan(queue.root)

    def freed(self, workload: Workload) -> None:
        """Try the parked workloads again, because this one is about to give back some or all of its quota."""
        if workload.reservation and (queue := self.cache.hierarchy.queues.get(workload.reservation.queue)):
            self._reopen(queue.root)
        if workload.reservation and workload.reservation.spreads:
            self._room_on_nodes()

    def plan_all(self) -> None:
        for root in self.cache.hierarchy.members:
            self._plan(root)

    def _reopen(self, root: QuotaNode) -> None:
        for queue in self.cache.hierarchy.members[root]:
            queue.waiting.reopen()
        self._plan(root)

    def _room_on_nodes(self) -> None:
        for queue in self.cache.hierarchy.queues.values():
            if queue.has_topology:
                queue.waiting.reopen()
                self._plan(queue.root)
        if self.unplaced:
            self._clock.call_later(0, self._review_unplaced)

    def _review_unplaced(self) -> None:
        for workload in list(self.unplaced):
            self._review(workload)

    def _input_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old is None or new is None or _relevant_fields(old) != _relevant_fields(new):
            self._is_stale = True
            self._plan(None)

    def _plan(self, root: QuotaNode | None) -> None:
        if root and root not in self._due:
            self._due[root] = Searches()
        if not self._is_running:
            self._is_running = True
            self._clock.spawn(self._work())

    async def _work(self) -> None:
        while self._due or self._is_stale:
            await self._clock.settle()
            if self._is_stale:
                self._rebuild()
            for root, searches in list(self._due.items()):
                if not Cycle(self.cache, self._outcomes, searches).run(root):
                    del self._due[root]
        self._is_running = False

    def _rebuild(self) -> None:
        for workload in self.workloads.values():
            self.leave(workload)
        self._is_stale = False
        self._due.clear()
        self._topology.forget_flavors()
        self.configuration = stored_configuration(self._settings)
        self.cache = UsageCache(Hierarchy(*self._inputs), self._topology, self.configuration)
        # A review may place pods, and so must find the room of every other workload taken.
        for workload in self.workloads.values():
            if workload.reservation and workload.reservation.spreads:
                self.enter(workload, is_eligible=False)
        for workload in list(self.workloads.values()):
            self._review(workload)
        self.status.touch_all()


def _relevant_fields(obj: Obj) -> object:
    return obj.get("spec"), obj["metadata"].get("labels"), obj["kind"] == "AdmissionCheck" and holds(obj, "Active")
