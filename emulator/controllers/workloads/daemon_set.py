"""The DaemonSet controller: one pod on each node that suits it."""

from collections import defaultdict
from dataclasses import dataclass, field

from apiserver.client.context import Context
from apiserver.model.core.node import Node
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import DAEMON_SETS
from apiserver.model.objects import EMPTY, Obj, key_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import is_deleted
from emulator.controllers.base.retries import doubling
from emulator.controllers.workloads.daemon_pods import DaemonTemplate, target_of
from emulator.controllers.workloads.pod_owner import BURST_REPLICAS, STATUS_BATCH_SECONDS, OwnedPods, PodOwner, pod_from
from emulator.controllers.workloads.revisions import REVISION_HASH, History
from emulator.controllers.workloads.templates import scaled

FIRST_BACKOFF_SECONDS = 1.0  # between deletions of failed pods on one node
LONGEST_BACKOFF_SECONDS = 900.0


@dataclass(slots=True)
class _NodePods:
    """One DaemonSet's pods on one node, and whether the node should have one."""

    node: str
    wanted: bool = False
    allowed: bool = False  # a pod that is there may stay
    new: list[Pod] = field(default_factory=list)  # active pods of the current template, oldest first
    old: list[Pod] = field(default_factory=list)
    ended: list[Pod] = field(default_factory=list)  # finished or terminating


@dataclass(slots=True)
class _Plan:
    create: list[str] = field(default_factory=list)  # nodes
    delete: list[Pod] = field(default_factory=list)


class DaemonSetController(PodOwner):
    """Keeps one pod of each DaemonSet on each eligible node, and rolls out new templates."""

    resource, kind, source = DAEMON_SETS, "DaemonSet", "daemonset-controller"
    workers, burst_replicas = 2, 250

    def __init__(self, context: Context, caches: Caches) -> None:
        super().__init__(context, caches)
        self._history = History(self, self.kind)
        # By key, then node: how many pods have failed there, and when the next failed pod may be deleted.
        self._failures: dict[str, dict[str, tuple[int, float]]] = defaultdict(dict)
        caches.node_handlers.append(self._node_changed)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if old is not None and (new is None or old["spec"] != new["spec"]):
            self._failures.pop(key_of(old), None)

    async def sync(self, obj: Obj) -> None:
        if is_deleted(obj) or (owned := await self.claim(obj)) is None:
            return
        revisions = await self._history.update(obj, owned.pods.values())
        template, hash_ = DaemonTemplate(obj["spec"]["template"]), revisions[-1].hash
        entries, available = self._pods_by_node(template, owned, hash_), self.available(obj, owned)
        plan, status = self._manage(obj, entries), _status(obj, entries, owned, available)
        if not plan.create and not plan.delete:
            plan = _roll(obj, entries, available)
        await self.report(obj, status)
        await self.delete_pods(obj, plan.delete)
        pods = [
            pod_from(template.for_node(node), obj, self.new_name(obj, owned), {REVISION_HASH: hash_})
            for node in plan.create[:BURST_REPLICAS]
        ]
        await self.create_pods(obj, pods)
        in_use = {pod.labels.get(REVISION_HASH) for pod in owned.pods.values()}
        await self._history.trim(obj, revisions, lambda revision: revision.hash in in_use)

    def _pods_by_node(self, template: DaemonTemplate, owned: OwnedPods, hash_: str) -> list[_NodePods]:
        cached = self.caches.nodes
        entries = {name: _NodePods(name, template.may_start_on(node)) for name, node in cached.items()}
        for pod in sorted(
            owned.pods.values(), key=lambda pod: (not pod.node, pod.raw["metadata"]["creationTimestamp"])
        ):
            if (name := target_of(pod)) not in entries:
                entries[name] = _NodePods(name)
            entry = entries[name]
            # A bound pod whose node is gone is left to the pod garbage collector.
            entry.allowed = entry.wanted or (template.may_stay_on(cached[name]) if name in cached else bool(pod.node))
            if pod.name not in owned.active:
                entry.ended.append(pod)
            else:
                (entry.new if pod.labels.get(REVISION_HASH) == hash_ else entry.old).append(pod)
        return [entry for entry in entries.values() if entry.wanted or entry.new or entry.old or entry.ended]

    def _manage(self, daemon_set: Obj, entries: list[_NodePods]) -> _Plan:
        """Plan to create the missing pods, and to delete misplaced, duplicate and finished pods."""
        plan = _Plan()
        for entry in entries:
            if not entry.allowed and (entry.new or entry.old or entry.ended):
                plan.delete += [*entry.new, *entry.old, *(pod for pod in entry.ended if not pod.terminating)]
            elif not (entry.new or entry.old or entry.ended):
                plan.create.append(entry.node)
            else:
                plan.delete += [*entry.new[1:], *entry.old[1:]]
                plan.delete += [
                    pod for pod in entry.ended if not pod.terminating and self._may_delete_finished(daemon_set, pod)
                ]
        return plan

    def _may_delete_finished(self, daemon_set: Obj, pod: Pod) -> bool:
        """Return whether the node's backoff is over. Until then a finished pod stays, and blocks its replacement."""
        key, now = key_of(daemon_set), self.clock.now()
        failures, due = self._failures[key].get(pod.node, (0, now))
        if due > now + 1e-6:
            self.enqueue(key, due - now)
            return False
        failures = 1 if now - due > LONGEST_BACKOFF_SECONDS else failures + 1
        self._failures[key][pod.node] = (
            failures,
            now + doubling(FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS, failures),
        )
        if pod.phase == "Failed":
            message = f"Found failed daemon pod {pod.key} on node {pod.node}, will try to kill it"
            self.event(daemon_set, "FailedDaemonPod", message, "Warning")
        return True

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if self.objects and (old is None or new is None or (old.labels, old.taints) != (new.labels, new.taints)):
            for key in self.objects:
                self.enqueue(key, STATUS_BATCH_SECONDS)


def _roll(daemon_set: Obj, entries: list[_NodePods], available: dict[str, float]) -> _Plan:
    """Plan one step of a rolling update. An unavailable old pod is replaced regardless of the limits."""
    strategy = daemon_set["spec"].get("updateStrategy") or EMPTY
    limits, desired = strategy.get("rollingUpdate") or EMPTY, sum(entry.wanted for entry in entries)
    surge = scaled(limits.get("maxSurge", 0), desired, round_up=True)
    if strategy.get("type") == "OnDelete":
        return _Plan(delete=[entry.old[0] for entry in entries if entry.old and entry.new])
    outdated = [entry for entry in entries if entry.old and not entry.new and entry.allowed]
    broken = [entry for entry in outdated if entry.old[0].name not in available]
    working = [entry for entry in outdated if entry.old[0].name in available]
    if surge:
        doubled = [entry for entry in entries if entry.old and entry.new]
        done = [entry for entry in doubled if entry.new[0].name in available or entry.old[0].name not in available]
        room = max(0, surge - len(doubled))
        starts = [entry for entry in broken if entry.wanted] + [entry for entry in working if entry.wanted][:room]
        return _Plan([entry.node for entry in starts], [entry.old[0] for entry in done])
    unavailable = sum(
        not any(pod.name in available for pod in (*entry.new, *entry.old)) for entry in entries if entry.wanted
    )
    room = max(0, max(1, scaled(limits.get("maxUnavailable", 1), desired, round_up=True)) - unavailable)
    doubled = [entry for entry in entries if entry.old and entry.new]
    return _Plan(delete=[entry.old[0] for entry in (*doubled, *broken, *working[:room])])


def _status(daemon_set: Obj, entries: list[_NodePods], owned: OwnedPods, available: dict[str, float]) -> Obj:
    wanted = [entry for entry in entries if entry.wanted]
    first = [pods[0].name for entry in wanted if (pods := entry.old or entry.new or entry.ended)]
    serving = sum(name in available for name in first)
    return {
        "desiredNumberScheduled": len(wanted),
        "currentNumberScheduled": len(first),
        "numberMisscheduled": len(entries) - len(wanted),
        "numberReady": sum(name in owned.ready for name in first),
        "updatedNumberScheduled": sum(bool(entry.new) and not entry.old for entry in wanted) or None,
        "numberAvailable": serving or None,
        "numberUnavailable": len(wanted) - serving or None,
        "observedGeneration": daemon_set["metadata"].get("generation"),
    }
