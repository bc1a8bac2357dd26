"""Plain pods and pod groups, which wait behind a gate, and the gates of pods that a topology has room for."""

from collections import Counter, defaultdict

from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.kinds import PODS
from apiserver.model.kueue import names
from apiserver.model.kueue.status import Domain
from apiserver.model.objects import Obj, controller_reference
from apiserver.model.pod import Pod
from emulator.controllers.caches import Caches
from emulator.controllers.conditions import holds
from emulator.controllers.kueue import framework
from emulator.controllers.kueue.lifecycle import Lifecycle
from emulator.controllers.kueue.terrain import PLACED
from emulator.controllers.kueue.workload import Workload
from emulator.controllers.retries import send_once


class PodFramework:
    def __init__(self, context: Context, caches: Caches, lifecycle: Lifecycle) -> None:
        self._context, self._caches, self._lifecycle, self._office = context, caches, lifecycle, lifecycle.office
        self._members: dict[str, dict[str, Pod]] = defaultdict(dict)  # by the Workload's key and the pod's UID
        self._domains: dict[str, Domain] = {}  # given to pods, by UID
        self._due: dict[str, None] = {}
        lifecycle.owners["Pod"] = lambda workload: self._plan(workload.key)
        caches.pod_handlers.append(self._pod_changed)
        caches.watch(names.WORKLOAD_PRIORITY_CLASSES, lambda old, new: self._plan(*self._members))
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        assert pod
        if names.MANAGED in pod.labels:
            name = pod.labels.get(names.POD_GROUP) or framework.workload_name(pod.raw)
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

    def _sync_all(self) -> None:
        due, self._due = self._due, {}
        for key in due:
            pods, workload = list(self._members[key].values()), self._office.workloads.get(key)
            live = [pod for pod in pods if not (pod.finished or pod.terminating)]
            if not pods:
                del self._members[key]
            if workload and workload.raw["metadata"].get("ownerReferences", [{}])[0].get("kind") == "Pod":
                self._follow(workload, pods, live)
            elif workload is None and live and all(_has(pod, names.ADMISSION_GATE) for pod in live):
                self._create_workload(key, live)
            if workload and workload.is_admitted:
                self._place(workload, live)

    def _create_workload(self, key: str, pods: list[Pod]) -> None:
        first = pods[0]
        size = int(first.annotations.get(names.POD_GROUP_SIZE, 1)) if names.POD_GROUP in first.labels else 1
        if len(pods) < size:
            return
        roles = Counter(pod.shape for pod in pods[:size])
        templates = [next(_template(pod) for pod in pods if pod.shape is shape) for shape in roles]
        pod_sets = [
            framework.pod_set(f"role-{index}" if size > 1 else names.MAIN_POD_SET, template, count)
            for index, (template, count) in enumerate(zip(templates, roles.values(), strict=True))
        ]
        owners = [controller_reference(pod.raw) | {"controller": size == 1} for pod in pods[:size]]
        try:
            workload = framework.workload_for(first.raw, key.partition("/")[2], pod_sets, owners, self._caches)
        except framework.MissingClassError as error:
            self._context.emit_event(
                first.raw, "Warning", "FailedCreate", f"Cannot create a Workload: {error}", "kueue"
            )
        else:
            send_once(self._context.client, requests.create(names.WORKLOADS, workload))

    def _follow(self, workload: Workload, pods: list[Pod], live: list[Pod]) -> None:
        if all(pod.finished for pod in pods):
            self._lifecycle.finish(workload, all(pod.phase == "Succeeded" for pod in pods), "The pods have ended")
        elif workload.is_admitted:
            self._open_gates(workload, live)
            ready = sum(pod.phase == "Succeeded" or holds(pod.raw, "Ready") for pod in pods)
            self._lifecycle.report_pods(workload, ready >= sum(each.size for each in workload.pod_sets), [])
        elif workload.reservation:  # a pod cannot be suspended
            for pod in live:
                send_once(self._context.client, requests.delete(PODS, pod.raw))

    def _open_gates(self, workload: Workload, live: list[Pod]) -> None:
        room = Counter({each["name"]: each["count"] for each in workload.spec["podSets"]})
        for pod in sorted(live, key=lambda pod: _has(pod, names.ADMISSION_GATE)):
            template = _template(pod)
            alike = [
                each["name"] for each in workload.spec["podSets"] if _demands(each["template"]) == _demands(template)
            ]
            if not (role := next((name for name in alike if room[name] > 0), None)):
                continue
            room[role] -= 1
            if _has(pod, names.ADMISSION_GATE):
                admitted = framework.admitted_template(template, workload, role, self._office.books.layout)
                changes = framework.difference(pod.raw["spec"], admitted["spec"])
                self._patch(pod, {"metadata": admitted["metadata"], "spec": changes})

    def _place(self, workload: Workload, live: list[Pod]) -> None:
        assert workload.reservation
        for pod_set, spread in workload.reservation.spreads:
            room, gated = Counter(spread), []
            for pod in (pod for pod in live if pod.annotations.get(PLACED) == pod_set.name):
                if not _has(pod, names.TOPOLOGY_GATE):
                    selector = pod.raw["spec"].get("nodeSelector", {})
                    room[tuple((label, selector.get(label, "")) for label, _ in next(iter(spread)))] -= 1
                elif pod.uid in self._domains:
                    room[self._domains[pod.uid]] -= 1
                else:
                    gated.append(pod)
            for pod, domain in zip(gated, room.elements(), strict=False):
                self._domains[pod.uid] = domain
                gates = [gate for gate in pod.raw["spec"]["schedulingGates"] if gate != names.TOPOLOGY_GATE]
                self._patch(pod, {"spec": {"nodeSelector": dict(domain), "schedulingGates": gates or None}})

    def _patch(self, pod: Pod, changes: Obj) -> None:
        send_once(self._context.client, requests.patch(PODS, pod.raw, changes))


def _has(pod: Pod, gate: Obj) -> bool:
    return gate in pod.raw["spec"].get("schedulingGates", ())


def _template(pod: Pod) -> Obj:
    spec = dict(pod.raw["spec"])
    if gates := [gate for gate in spec.pop("schedulingGates", ()) if gate != names.ADMISSION_GATE]:
        spec["schedulingGates"] = gates
    return {"metadata": {"annotations": pod.annotations}, "spec": spec}


def _demands(template: Obj) -> object:
    return [container.get("resources") for container in template["spec"]["containers"]]
