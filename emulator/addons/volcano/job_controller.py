"""The controller of Volcano's Jobs."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from apiserver.client.client import Client
from apiserver.client.context import Context
from apiserver.model import requests
from apiserver.model.apis.volcano import phase_of
from apiserver.model.apis.volcano_kinds import VOLCANO_GROUPS
from apiserver.model.core.pod import Pod
from apiserver.model.errors import ApiError
from apiserver.model.kinds import PODS, PRIORITY_CLASSES
from apiserver.model.objects import EMPTY, Obj, controller_of, key_of, object_key, parse_timestamp
from apiserver.model.requests import Request
from apiserver.model.values.duration import parse_duration
from emulator.addons.volcano import policies
from emulator.addons.volcano.job import VOLCANO_JOBS, JobSpec, TaskSpec, job_spec
from emulator.addons.volcano.objects import VERSION, group_for, group_name, pod_for, pod_name
from emulator.addons.volcano.policies import Incident, task_of
from emulator.controllers.base.caches import Caches
from emulator.controllers.base.reconciler import Reconciler, is_deleted

_PHASE_AFTER = {
    "RestartJob": "Restarting",
    "AbortJob": "Aborting",
    "TerminateJob": "Terminating",
    "CompleteJob": "Completing",
}
_ONCE_EMPTY = {"Aborting": "Aborted", "Terminating": "Terminated", "Completing": "Completed"}
_FINISHED = ("Completed", "Failed", "Terminated")
_OWNER_VERSION = "batch.volcano.sh/v1alpha1"


@dataclass(slots=True)
class _Record:
    pods: dict[str, Pod] = field(default_factory=dict)  # by name
    evicted: dict[str, Incident] = field(default_factory=dict)  # by the pod's name, until it runs again
    dismissed: set[str] = field(default_factory=set)  # the UIDs of pods that this controller has deleted
    first_seen: dict[Incident, float] = field(default_factory=dict)  # for policies with a timeout


@dataclass(slots=True)
class _Status:
    phase: str
    version: int
    retries: int
    since: str


class VolcanoJobController(Reconciler):
    """Makes a Job's PodGroup, then its pods once the group is enqueued, and applies its lifecycle policies."""

    resource, source = VOLCANO_JOBS, "vc-controller-manager"
    workers = 3

    def __init__(self, context: Context, caches: Caches, volcano_client: Client) -> None:
        super().__init__(context, caches)
        self._volcano_client = volcano_client
        self._records: dict[str, _Record] = defaultdict(_Record)  # by the Job's UID
        self._groups = caches.watch(VOLCANO_GROUPS, self._group_changed)
        self._classes = caches.watch(PRIORITY_CLASSES)
        caches.pod_handlers.append(self._pod_changed)
        for pod in caches.pods.values():
            self._pod_changed(None, pod)

    def changed(self, old: Obj | None, new: Obj | None) -> None:
        super().changed(old, new)
        if old and new is None:
            self._records.pop(old["metadata"]["uid"], None)

    def client_for(self, owner: Obj, request: Request) -> Client:
        if request.resource != PODS and self.limit_on(owner):
            return self._volcano_client
        return super().client_for(owner, request)

    async def sync(self, obj: Obj) -> None:
        if is_deleted(obj):
            return
        spec, record, status = job_spec(obj), self._records[obj["metadata"]["uid"]], _status_of(obj)
        before = status.phase
        if status.phase in ("Pending", "Running"):
            await self._keep_going(obj, spec, record, status)
        else:
            await self._wind_down(obj, spec, record, status)
        if status.phase != before or not status.since:
            status.since = self.clock.timestamp()
        await self.report(obj, _written(spec, record, status))
        if status.phase in _FINISHED and spec.ttl_seconds_after_finished is not None:
            left = parse_timestamp(status.since) + spec.ttl_seconds_after_finished - self.clock.unix_time()
            if left > 1e-3:
                self.enqueue(key_of(obj), left)
            else:
                await self.change(obj, requests.delete(VOLCANO_JOBS, obj))

    async def _keep_going(self, job: Obj, spec: JobSpec, record: _Record, status: _Status) -> None:
        group = self._group_of(job)
        action, incident = self._due_action(job, spec, record, status, group)
        if action in _PHASE_AFTER:
            self.event(job, "ExecuteAction", f"Start to execute action {action} ")
            status.phase, status.version = _PHASE_AFTER[action], status.version + 1
            status.retries += action == "RestartJob"
            record.evicted.clear()
            return
        if action in ("RestartTask", "RestartPod"):
            doomed = [p for p in record.pods.values() if task_of(p) == incident.task]
            await self._delete(job, record, [p for p in doomed if action == "RestartTask" or p.name == incident.pod])
            record.evicted.pop(incident.pod, None)
            status.retries += 1
            status.phase = "Failed" if status.retries >= spec.max_retry else "Pending"
            return
        wanted = group_for(job, spec, self._priority_of)
        if group is None:
            await self.change(job, requests.create(VOLCANO_GROUPS, wanted))
        elif group["spec"] != wanted["spec"]:
            await self.change(job, requests.patch(VOLCANO_GROUPS, group, {"spec": wanted["spec"]}))
        if group and phase_of(group) != "Pending":
            await self._sync_pods(job, spec, record, status.version)
        status.phase = policies.next_phase(spec, status.phase, policies.phases_by_task(spec, record.pods.values()))

    async def _sync_pods(self, job: Obj, spec: JobSpec, record: _Record, version: int) -> None:
        phases = policies.phases_by_task(spec, record.pods.values())
        wanted = {pod_name(job, task, index): (task, index) for task in spec.tasks for index in range(task.replicas)}
        await self._delete(job, record, [pod for name, pod in record.pods.items() if name not in wanted])
        startable = {task.name for task in spec.tasks if policies.may_start(spec, task, phases)}
        missing = [each for name, each in wanted.items() if name not in record.pods and each[0].name in startable]
        pods = [pod_for(job, spec, task, index, version) for task, index in missing]
        for reply in await self.write(job, *(requests.create(PODS, pod) for pod in pods)):
            if not reply.ok:
                self.event(job, "FailedCreate", f"Error creating pods: {reply.body['message']}", "Warning")
                raise ApiError(403, "Forbidden", reply.body["message"])  # so that a name clash, too, backs off

    async def _wind_down(self, job: Obj, spec: JobSpec, record: _Record, status: _Status) -> None:
        restarts = status.phase == "Restarting"
        await self._delete(job, record, [pod for pod in record.pods.values() if restarts or not pod.finished])
        if group := self._group_of(job):
            await self.change(job, requests.delete(VOLCANO_GROUPS, group))
        if restarts and status.retries >= spec.max_retry:
            status.phase = "Failed"
        elif restarts and spec.replicas - len(record.pods) >= spec.min_available:
            status.phase = "Pending"
        elif status.phase in _ONCE_EMPTY and all(pod.finished and not pod.terminating for pod in record.pods.values()):
            status.phase = _ONCE_EMPTY[status.phase]

    def _due_action(
        self, job: Obj, spec: JobSpec, record: _Record, status: _Status, group: Obj | None
    ) -> tuple[str, Incident]:
        due = "", Incident("")
        if not (spec.policies or any(task.policies for task in spec.tasks)):
            return due
        current = [pod for pod in record.pods.values() if pod.annotations.get(VERSION) == str(status.version)]
        incidents = [*record.evicted.values(), *policies.incidents_among(spec, current)]
        incidents += [Incident("Unknown")] if group and phase_of(group) == "Unknown" else []
        now = self.clock.now()
        record.first_seen = {incident: record.first_seen.get(incident, now) for incident in incidents}
        for incident, since in record.first_seen.items():
            if (policy := policies.policy_for(spec, incident)) and policy.action != "ResumeJob":
                if (left := since + parse_duration(policy.timeout) - now) <= 1e-6:
                    return policy.action, incident
                self.enqueue(key_of(job), left)
        return due

    async def _delete(self, job: Obj, record: _Record, pods: list[Pod]) -> None:
        doomed = [pod for pod in pods if not pod.terminating]
        record.dismissed.update(pod.uid for pod in doomed)
        await self.change(job, *(requests.delete(PODS, pod.raw) for pod in doomed))

    def _group_of(self, job: Obj) -> Obj | None:
        return self._groups.get(object_key(job["metadata"]["namespace"], group_name(job)))

    def _priority_of(self, task: TaskSpec) -> int:
        return int(self._classes.get(task.template["spec"].get("priorityClassName", ""), EMPTY).get("value", 0))

    def _group_changed(self, old: Obj | None, new: Obj | None) -> None:
        group = new or old
        if group and (owner := controller_of(group)) and not (old and new and phase_of(old) == phase_of(new)):
            self.enqueue(object_key(group["metadata"]["namespace"], owner["name"]))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if not (pod and pod.owner and pod.owner["apiVersion"] == _OWNER_VERSION):
            return
        key, record = object_key(pod.namespace, pod.owner["name"]), self._records[pod.owner["uid"]]
        if new:
            record.pods[pod.name] = new
            if new.phase == "Running" and not new.terminating:
                record.evicted.pop(pod.name, None)
        else:
            record.pods.pop(pod.name, None)
            if pod.uid not in record.dismissed:
                record.evicted[pod.name] = Incident("PodEvicted", task_of(pod), pod.name)
            record.dismissed.discard(pod.uid)
            if not record.pods and key not in self.objects:
                del self._records[pod.owner["uid"]]
        self.enqueue(key)


def _status_of(job: Obj) -> _Status:
    """Parse a Job's status. A status that another client has garbled counts as a new Job's."""
    try:
        status = job["status"]
        state = status["state"]
        parse_timestamp(since := state["lastTransitionTime"])
        return _Status(str(state["phase"]), int(status.get("version", 0)), int(status.get("retryCount", 0)), since)
    except (KeyError, TypeError, ValueError):
        return _Status("Pending", 0, 0, "")


def _written(spec: JobSpec, record: _Record, status: _Status) -> Obj:
    counts = Counter("terminating" if pod.terminating else pod.phase.lower() for pod in record.pods.values())
    return {
        "state": {"phase": status.phase, "lastTransitionTime": status.since},
        "minAvailable": spec.min_available,
        "version": status.version or None,
        "retryCount": status.retries or None,
        **{name: counts[name] or None for name in ("pending", "running", "succeeded", "failed", "terminating")},
    }
