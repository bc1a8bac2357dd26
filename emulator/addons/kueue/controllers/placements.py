"""Places the pods of a Workload that has its quota already: once nodes are provisioned, and after a node has failed."""

from collections import Counter

from apiserver.model.core.node import HOSTNAME_LABEL, Node
from apiserver.model.core.pod import Pod
from apiserver.model.objects import EMPTY
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.specs import SliceLayer, TopologyRequest
from emulator.addons.kueue.api.status import Domain, Spread, format_spread
from emulator.addons.kueue.controllers.outcomes import Controller
from emulator.addons.kueue.controllers.status_writer import StatusWriter
from emulator.addons.kueue.quota.queues import Flavor
from emulator.addons.kueue.quota.usage_cache import Misfit
from emulator.addons.kueue.quota.workload import PodSet, Workload
from emulator.addons.kueue.scheduler.cycle import Spreads
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds


class Placements:
    """Upstream's second pass of scheduling, which changes topology assignments and never flavors."""

    def __init__(self, caches: Caches, writer: StatusWriter, controller: Controller) -> None:
        self._caches, self._writer, self._controller = caches, writer, controller
        self._unready: dict[str, Node] = {}
        caches.node_handlers.append(self._node_changed)
        caches.ending_handlers.append(self._pod_ending)

    def place_delayed(self, workload: Workload) -> bool:
        """Return whether all the pod sets that waited for provisioned nodes have their domains."""
        admission, placed = self._controller.admission, []
        for pod_set in workload.pod_sets:
            assignment = workload.assignment(pod_set.name)
            if assignment.get("delayedTopologyRequest") == "Pending" and (flavor := self._flavor(workload, pod_set)):
                placed.append((pod_set._replace(size=assignment.get("count") or pod_set.size), flavor))
        if isinstance(spreads := admission.cache.place(placed), Misfit):
            self._writer.event(workload.raw, "SecondPassFailed", spreads.cause, "Warning")
            admission.unplaced[workload] = None
            return False
        if spreads:
            self._store(workload, spreads, delayedTopologyRequest="Ready")
        return True

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if new and holds(new.raw, "Ready"):
            self._unready.pop(new.name, None)
        elif old and new is None:
            self._unready.pop(old.name, None)
            self._replace(old, has_gone=True)
        elif old and new and holds(old.raw, "Ready"):
            self._unready[new.name] = new
            self._replace(new, has_gone=False)

    def _pod_ending(self, pod: Pod) -> None:
        if pod.node in self._unready and names.WORKLOAD in pod.annotations:
            self._replace(self._unready[pod.node], has_gone=False)

    def _replace(self, node: Node, has_gone: bool) -> None:
        """Find other hosts for each admitted workload that has no pod left on the node, or else evict it."""
        host: Domain = ((HOSTNAME_LABEL, node.labels.get(HOSTNAME_LABEL, "")),)
        queues = self._controller.admission.cache.hierarchy.queues.values()
        for workload in [each for queue in queues if queue.has_topology for each in queue.reserving]:
            assert workload.reservation
            hit = [(pod_set, spread) for pod_set, spread in workload.reservation.spreads if host in spread]
            if not (hit and workload.is_admitted) or (not has_gone and self._has_pods(workload, node)):
                continue
            for pod_set, spread in hit:
                if (repaired := self._without(workload, pod_set, spread, host, node)) is None:
                    message = f"Workload was evicted as there was no replacement for unhealthy node(s): {node.name}"
                    self._controller.evict(workload, "NodeFailures", message)
                    break
                self._store(workload, [(pod_set, repaired)])
                self._controller.review(workload)

    def _has_pods(self, workload: Workload, node: Node) -> bool:
        live = (pod for pod in self._caches.pods_on(node.name) if not (pod.finished or pod.terminating))
        return any(f"{pod.namespace}/{pod.annotations.get(names.WORKLOAD)}" == workload.key for pod in live)

    def _without(self, workload: Workload, pod_set: PodSet, spread: Spread, host: Domain, node: Node) -> Spread | None:
        """Move the host's pods. They stay in the required domain of the others, and with the rest of their slice."""
        if (flavor := self._flavor(workload, pod_set)) is None:
            return None
        rest, request = Counter(spread), pod_set.topology or TopologyRequest()
        pods, level = rest.pop(host), request.required if rest else None
        if broken := [name for name, size in request.slices if pods % size]:
            whole = tuple(SliceLayer(name, size) for name, size in request.slices if not pods % size)
            level, request = broken[-1], TopologyRequest(podset_slice_required_topology_constraints=whole)
        depth = flavor.levels.index(level) + 1 if level in flavor.levels else 0
        within = tuple(node.labels.get(each, "") for each in flavor.levels[:depth])
        topology = self._controller.admission.cache.topology
        topology.forget_flavors()
        found = topology.place(flavor, pod_set._replace(size=pods, topology=request), within)
        return None if isinstance(found, str) else dict(rest + Counter(found))

    def _flavor(self, workload: Workload, pod_set: PodSet) -> Flavor | None:
        known = self._controller.admission.cache.hierarchy.flavors
        assigned = (known.get(name) for name in workload.assignment(pod_set.name).get("flavors", EMPTY).values())
        return next((each for each in assigned if each and each.levels), None)

    def _store(self, workload: Workload, spreads: Spreads, **more: str) -> None:
        changes = {pod_set.name: {"topologyAssignment": format_spread(spread), **more} for pod_set, spread in spreads}
        admission = workload.status["admission"]
        assignments = [each | changes.get(each.get("name"), {}) for each in admission["podSetAssignments"]]
        self._controller.admission.leave(workload)
        self._writer.store(workload, admission=admission | {"podSetAssignments": assignments})
        workload.reservation = workload.read_reservation()
