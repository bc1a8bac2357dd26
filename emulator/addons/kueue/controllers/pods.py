"""Kueue's integration of plain pods and pod groups."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.core.pod import Pod
from apiserver.model.kinds import PODS, Kind
from apiserver.model.objects import Obj, controller_reference, key_of, merge_patch
from apiserver.model.requests import Reply
from emulator.addons.kueue.api import names
from emulator.addons.kueue.api.status import Domain
from emulator.addons.kueue.controllers import framework, groups
from emulator.addons.kueue.controllers.groups import has_gate
from emulator.addons.kueue.controllers.lifecycle import Lifecycle
from emulator.addons.kueue.quota.topology_capacity import PLACED
from emulator.addons.kueue.quota.workload import Workload
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.conditions import holds
from emulator.controllers.base.retries import send_once

_NOT_COMPOSED = "ErrWorkloadCompose"


class PodFramework:
    """Gives gated pods a Workload, opens their gates once it is admitted, and sends pods to their topology domains."""

    def __init__(self, context: Context, caches: Caches, lifecycle: Lifecycle) -> None:
        self._context, self._caches, self._lifecycle, self._admission = context, caches, lifecycle, lifecycle.admission
        self._members: dict[str, dict[str, Pod]] = defaultdict(dict)  # by the Workload's key and the pod's UID
        self._domains: dict[str, Domain] = {}  # the domain that each pod was given, by UID
        self._due: dict[str, None] = {}
        self._succeeded: dict[str, dict[str, str]] = defaultdict(dict)  # their pod sets, keyed as _members is
        self._last_warning: dict[str, str] = {}  # by the Workload's key
        self._served: dict[tuple[str, str], Callable[[str], None]] = {}  # by the apiVersion and kind of the owner
        lifecycle.owners["v1", "Pod"] = self.workload_changed
        caches.watch(names.WORKLOADS, self._owners_changed)
        caches.pod_handlers.append(self._pod_changed)
        caches.watch(names.WORKLOAD_PRIORITY_CLASSES, lambda old, new: self._plan(*self._members))
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    def serve(self, kind: Kind, on_empty: Callable[[str], None]) -> None:
        """Take on the groups whose Workloads a kind owns. `on_empty` gets the owner's key when a group has no pods."""
        self._served[kind.api_version, kind.name] = on_empty

    def has_pods(self, workload: Workload) -> bool:
        return bool(self._members.get(workload.key))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if names.MANAGED in pod.labels:
            name = (
                pod.labels.get(names.POD_GROUP)
                or pod.annotations.get(names.POD_GROUP)
                or framework.workload_name(pod.raw)
            )
        elif PLACED in pod.annotations:
            name = pod.annotations.get(names.WORKLOAD, "")
        else:
            return
        members = self._members[key := f"{pod.namespace}/{name}"]
        members[pod.uid] = pod
        if new is None:
            del members[pod.uid]
            self._domains.pop(pod.uid, None)
        self._plan(key)

    def _plan(self, *keys: str) -> None:
        if keys and not self._due:
            self._context.clock.call_later(0, self._sync_all)
        self._due.update(dict.fromkeys(keys))

    def workload_changed(self, workload: Workload) -> None:
        if self._admission.workloads.get(workload.key) is not workload:  # deleted: its pods would run on no quota
            self._succeeded.pop(workload.key, None)
            for pod in _live(self._members.get(workload.key, {}).values()):
                if not has_gate(pod, names.ADMISSION_GATE):
                    self._delete(pod, "Stopped", "Workload is deleted")
        self._plan(workload.key)

    def _owners_changed(self, old: Obj | None, new: Obj | None) -> None:
        if old and new and old["metadata"].get("ownerReferences") != new["metadata"].get("ownerReferences"):
            self._plan(key_of(new))

    def _sync_all(self) -> None:
        due, self._due = self._due, {}
        for key in due:
            pods, workload = list(self._members[key].values()), self._admission.workloads.get(key)
            live = _live(pods)
            if not pods:
                del self._members[key]
                self._last_warning.pop(key, None)
            if workload is None:
                if live and all(has_gate(pod, names.ADMISSION_GATE) and not _is_serving(pod) for pod in live):
                    self._create_workload(key, live)
            elif any(owner["kind"] == "Pod" for owner in _owners(workload)[:1]):
                self._follow(workload, pods, live)
            elif on_empty := self._served.get(framework.owner_type(workload)):
                self._follow_serving(workload, pods, live)
                if not pods:
                    on_empty(f"{workload.namespace}/{_owners(workload)[0]['name']}")
            elif workload.is_admitted:
                self._open_topology_gates(workload, live)

    def _create_workload(self, key: str, live: list[Pod]) -> None:
        first = live[0]
        if fault := groups.why_no_workload(live):
            return self._warn(key, first, _NOT_COMPOSED, fault)
        pods = live[: groups.total_count(first)]
        pod_sets = [
            framework.pod_set(f"role-{index}" if len(pods) > 1 else names.MAIN_POD_SET, _template(alike[0]), len(alike))
            for index, alike in enumerate(groups.by_role(pods))
        ]
        try:
            workload = framework.workload_for(
                first.raw, key.partition("/")[2], pod_sets, _references(pods), self._caches
            )
        except framework.MissingClassError as error:
            return self._warn(key, first, "FailedCreate", f"Cannot create a Workload: {error}")

        def answered(reply: Reply) -> None:
            if not reply.ok and reply.code != 409 and key in self._members:
                self._warn(key, first, _NOT_COMPOSED, f"Cannot create a Workload: {reply.body['message']}")

        request = requests.create(names.WORKLOADS, workload)
        request.quiet = True
        self._context.client.submit(request, answered)

    def _follow(self, workload: Workload, pods: list[Pod], live: list[Pod]) -> None:
        if workload.holds("Finished"):
            if pod := next((pod for pod in live if has_gate(pod, names.ADMISSION_GATE)), None):
                self._warn(
                    workload.key, pod, _NOT_COMPOSED, f"Workload {workload.key} has finished. Delete it, or its pods"
                )
            return
        pod_sets, owners = workload.spec["podSets"], {owner["uid"] for owner in _owners(workload)}
        done = self._count_succeeded(workload, [pod for pod in pods if pod.uid in owners])
        left = sum(each["count"] for each in pod_sets) - done.total()
        if all(pod.finished for pod in pods) and not (left > 0 and groups.awaits_replacements(pods)):
            return self._lifecycle.finish(workload, "Succeeded" if left <= 0 else "Failed", "The pods have ended")
        if workload.reservation and workload.holds("Evicted") and not self._stop(workload, pods):
            return
        self._lifecycle.report_missing_pods(workload, len(live) < left and groups.awaits_replacements(pods))
        self._pass_on_gates(workload, live)
        assigned, excess = groups.assign_pod_sets(live, pod_sets, done)
        for pod in excess:
            self._delete(pod, "ExcessPodDeleted", "Excess pod deleted")
        if joining := {pod.uid for pod, _ in assigned} - owners:
            # A replacement pod must own the Workload before it starts. Otherwise the garbage collector would
            # delete the Workload with the last original pod.
            references = _references([pod for pod in pods if pod.uid in owners or pod.uid in joining])
            change = requests.patch(names.WORKLOADS, workload.raw, {"metadata": {"ownerReferences": references}})
            send_once(self._context.client, change)
        if workload.is_admitted:
            self._open_gates(workload, [(pod, name) for pod, name in assigned if pod.uid in owners])
            reclaimable = [{"name": name, "count": count} for name, count in sorted(done.items())]
            self._lifecycle.report_pods(workload, sum(holds(pod.raw, "Ready") for pod in live) >= left, reclaimable)

    def _follow_serving(self, workload: Workload, pods: list[Pod], live: list[Pod]) -> None:
        """Follow a group that never ends. Its Workload outlives its pods, whose owner replaces them."""
        pod_sets = workload.spec["podSets"]
        if workload.is_admitted:
            self._open_gates(workload, [(pod, groups.pod_set_of(pod, pod_sets)) for pod in live])
            ready = sum(holds(pod.raw, "Ready") for pod in live)
            self._lifecycle.report_pods(workload, ready >= sum(each["count"] for each in pod_sets), [])
        else:
            self._stop(workload, pods)

    def _stop(self, workload: Workload, pods: list[Pod]) -> bool:
        """Delete the pods that have started, as a pod cannot be suspended. Once they are gone, release the quota."""
        running = [pod for pod in pods if not (pod.finished or has_gate(pod, names.ADMISSION_GATE))]
        evicted = workload.conditions.get("Evicted") or {"message": "Not admitted by cluster queue"}
        for pod in _live(running):
            self._delete(pod, "Stopped", evicted["message"])
        if not running:
            self._lifecycle.release(workload)
        return not running

    def _pass_on_gates(self, workload: Workload, live: list[Pod]) -> None:
        """Open the Workload's `admission-gated-by` once its pods have lost theirs."""
        is_gated = names.GATED_BY in workload.raw["metadata"].get("annotations", ())
        if is_gated and live and not any(pod.annotations.get(names.GATED_BY) for pod in live):
            change = {"metadata": {"annotations": {names.GATED_BY: None}}}
            send_once(self._context.client, requests.patch(names.WORKLOADS, workload.raw, change))

    def _count_succeeded(self, workload: Workload, pods: list[Pod]) -> Counter[str]:
        """Count the pods that have succeeded in each pod set, including those that have been deleted since."""
        seen = self._succeeded[workload.key]
        seen |= {pod.uid: groups.pod_set_of(pod, workload.spec["podSets"]) for pod in pods if pod.phase == "Succeeded"}
        stored = {each["name"]: each["count"] for each in workload.status.get("reclaimablePods") or ()}
        return Counter(seen.values()) | Counter[str](stored)

    def _open_gates(self, workload: Workload, assigned: list[tuple[Pod, str]]) -> None:
        """Open the admission gates. A pod that exists cannot gain a topology gate, so it gets its domain at once."""
        self._give_domains(workload, assigned, names.ADMISSION_GATE)
        hierarchy = self._admission.cache.hierarchy
        for pod, name in assigned:
            if has_gate(pod, names.ADMISSION_GATE):
                try:
                    admitted = framework.admitted_template(_template(pod), workload, name, hierarchy)
                except framework.ConflictingUpdateError as error:
                    return self._lifecycle.finish(workload, "FailedToStart", str(error))
                if pod.uid in self._domains:
                    admitted = merge_patch(admitted, {"spec": _sent_to(self._domains[pod.uid], admitted["spec"])})
                if len(workload.pod_sets) > 1:
                    admitted = merge_patch(admitted, {"metadata": {"annotations": {groups.POD_SET: name}}})
                changes = framework.difference(pod.raw["spec"], admitted["spec"])
                self._patch(pod, {"metadata": admitted["metadata"], "spec": changes})

    def _open_topology_gates(self, workload: Workload, live: list[Pod]) -> None:
        assigned = [(pod, pod.annotations.get(PLACED, "")) for pod in live]
        for pod in self._give_domains(workload, assigned, names.TOPOLOGY_GATE):
            self._patch(pod, {"spec": _sent_to(self._domains[pod.uid], pod.raw["spec"])})

    def _give_domains(self, workload: Workload, assigned: list[tuple[Pod, str]], gate: Obj) -> list[Pod]:
        """Give domains to the pods behind the gate while the assignment has room, and return the pods that got one."""
        assert workload.reservation
        given = []
        for pod_set, spread in workload.reservation.spreads:
            room, gated = Counter(spread), []
            for pod in (pod for pod, name in assigned if name == pod_set.name):
                if not has_gate(pod, gate):
                    selector = pod.raw["spec"].get("nodeSelector", {})
                    room[tuple((label, selector.get(label, "")) for label, _ in next(iter(spread)))] -= 1
                elif pod.uid in self._domains:
                    room[self._domains[pod.uid]] -= 1
                else:
                    gated.append(pod)
            by_rank, unranked = list(Counter(spread).elements()), []
            for pod in gated:  # neighbours in rank get neighbouring domains
                rank = groups.rank_of(pod, pod_set.topology, len(by_rank))
                if rank is not None and room[by_rank[rank]] > 0:
                    room[by_rank[rank]] -= 1
                    self._domains[pod.uid] = by_rank[rank]
                    given.append(pod)
                else:
                    unranked.append(pod)
            for pod, domain in zip(unranked, room.elements(), strict=False):
                self._domains[pod.uid] = domain
                given.append(pod)
        return given

    def _patch(self, pod: Pod, changes: Obj) -> None:
        send_once(self._context.client, requests.patch(PODS, pod.raw, changes))

    def _delete(self, pod: Pod, reason: str, message: str) -> None:
        send_once(self._context.client, requests.delete(PODS, pod.raw))
        self._context.emit_event(pod.raw, "Normal", reason, message, "kueue")

    def _warn(self, key: str, pod: Pod, reason: str, message: str) -> None:
        if self._last_warning.get(key) != message:
            self._last_warning[key] = message
            self._context.emit_event(pod.raw, "Warning", reason, message, "kueue")


def _live(pods: Iterable[Pod]) -> list[Pod]:
    """Return the pods that have not ended and are not terminating, oldest first."""
    live = (pod for pod in pods if not (pod.finished or pod.terminating))
    return sorted(live, key=lambda pod: pod.raw["metadata"]["creationTimestamp"])


def _is_serving(pod: Pod) -> bool:
    return names.SERVING in pod.annotations and names.POD_GROUP not in pod.labels


def _owners(workload: Workload) -> list[Obj]:
    return list(workload.raw["metadata"].get("ownerReferences", ()))


def _references(pods: list[Pod]) -> list[Obj]:
    return [controller_reference(pod.raw) | {"controller": len(pods) == 1} for pod in pods]


def _sent_to(domain: Domain, spec: Obj) -> Obj:
    """Return the merge patch for a pod's spec that selects the domain and opens the topology gate."""
    gates = [gate for gate in spec["schedulingGates"] if gate != names.TOPOLOGY_GATE]
    return {"nodeSelector": dict(domain), "schedulingGates": gates or None}


def _template(pod: Pod) -> Obj:
    spec = dict(pod.raw["spec"])
    if gates := [gate for gate in spec.pop("schedulingGates", ()) if gate != names.ADMISSION_GATE]:
        spec["schedulingGates"] = gates
    return {"metadata": {"annotations": pod.annotations}, "spec": spec}
